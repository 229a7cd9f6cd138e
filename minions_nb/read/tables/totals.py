"""Rows that sum up other rows, told from real ones by their label, their gaps and their figures."""

import re
from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd

from ...basics import decimals
from ...basics.arrays import Flags, Floats, Integers
from ...basics.errors import listed
from .cells import NO_VALUE, Table, matches

_SUM = (
    "(?:sub|grand)?[- ]?tota(?:ls?|ux|le|li|les|al|lt|is)|subtotaal|sous-total|sum|summe|summa|suma|soma|"
    "somme|somma|(?:zwischen|gesamt|end)summe|(?:ins)?gesamt(?:ergebnis)?|razem|celkem|toplam|"
    "yhteensä|итого|всего|合计|总计|小计|汇总|总和|合計|總計|総計|小計|합계|총계|소계|σ|∑"
)
_MEAN = "average|avg|mean|durchschnitt|mittelwert|moyenne|promedio|média|gemiddelde|среднее|平均值?|평균"
_ALL = r"all|overall|summary|^\d+ (?:macs|hosts|devices|computers)$"
_OTHER = "count|media|median|min|minimum|max|maximum"  # these name people and plans too
_FILLER = (
    r"grand|all|of|the|fleet|macs?|hosts?|devices?|computers?|machines?|ram|memory|g[eé]n[eé]ral|geral|\d+"
)
_WORDS = f"{_SUM}|{_MEAN}|{_ALL}|{_OTHER}"
# A hyphen or an underscore joins the words of a name, such as total-recall.
_LABEL = rf"(?i)(?:^|[\s(*=])(?:{_WORDS})(?:$|[\s:：(（).,*=])"
_FIGURE = re.compile(r"[$€£¥]?(-?\d[\d.,' ]*?)\s*(?:[kmgt]i?b|[kmb%])?", re.IGNORECASE)
_MOMENT = re.compile(r"\d+[-/.]\d+[-/.]\d+|\d:\d\d|^1\d{9}(?:\d{3})?(?:\.|$)")
_SMALL_ROWS = 5000  # in a longer table, labels are sought at its ends and in rows with gaps


def without_totals(table: Table) -> Table:
    """The table less its totals, subtotals and averages, with a note that names them."""
    if len(table.frame) < 2 or table.frame.empty:
        return table
    totals = dict(_Search(table.frame).totals())
    if not totals or len(totals) == len(table.frame):
        return table
    rows = listed(f"row {table.frame.index[row]} ({label or 'no label'})" for row, label in totals.items())
    kept = np.delete(np.arange(len(table.frame)), list(totals))
    note = f"Left out as a summary of other rows: {rows}."
    return Table(table.frame.iloc[kept], table.delimiter, [*table.notes, note])


def _figure(cell: object) -> float:
    found = _FIGURE.fullmatch(str(cell))
    figure = decimals.read(found[1]) if found else None
    return np.nan if figure is None else float(figure)


def _is_only(words: str, label: str) -> bool:
    """Whether the label says no more than one of the words, as `Grand total (3 Macs):` does."""
    bare = re.sub(rf"[(（].*|[:：].*|[*=.,]|(?<!\S)(?:{_FILLER}|[-–])(?![\w-])", " ", label.lower())
    return bool(re.fullmatch(words, bare.strip()))


class _Search:
    """One pass down a table, which remembers the totals that it has found so far."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame = frame
        blanks = [column.isna().to_numpy() if column.hasnans else None for _, column in frame.items()]
        # The columns that a real row fills, and the rows that leave each of them blank.
        self.usual: Flags = np.array([blank is None or blank.mean() < 2 / 3 for blank in blanks])
        self.gaps = {
            position: np.flatnonzero(blank)
            for position, blank in enumerate(blanks)
            if blank is not None and self.usual[position]
        }
        self.is_total: Flags = np.zeros(len(frame), bool)

    def totals(self) -> Iterator[tuple[int, str]]:
        """Each such row's position, with its label."""
        labels = self._labels()
        unlabelled = self._unnamed_rows()
        if not labels and not unlabelled:
            return
        rows = sorted({*labels, *unlabelled})
        repeated = pd.Series(labels, dtype=object).duplicated(keep=False).to_dict()
        after = 0  # the row after the last total
        for row, cells in zip(rows, self.frame.iloc[rows].to_numpy(object, na_value=""), strict=True):
            label, texts = labels.get(row, ""), list(map(str, cells))
            others = [text for text in texts if text != label]
            if any(map(_MOMENT.search, others)) and (repeated.get(row) or not _is_only(_SUM, label)):
                continue  # a row of a log or a series, which may well be named Sum
            if self._is_summary(row, after, label, texts):
                self.is_total[row], after = True, row + 1
                yield row, label

    def _is_summary(self, row: int, after: int, label: str, texts: list[str]) -> bool:
        blank = np.array([not text or bool(NO_VALUE.fullmatch(text)) for text in texts])
        has_gap = (blank & self.usual).any()
        said = [text for text, is_blank in zip(texts, blank, strict=True) if not is_blank]
        has_words = any(text != label and np.isnan(_figure(text)) for text in said)
        is_bare = has_gap and not has_words
        if not label:
            return is_bare and self._adds_up(row, after)
        if _is_only(_SUM, label):
            in_front = said[0] == label or label in texts[:2]
            return (in_front and (has_gap or not has_words)) or self._adds_up(row, after, least=1)
        if _is_only(_MEAN, label):
            return is_bare or (not has_words and (after == row > 0 or self._adds_up(row, after, mean=True)))
        if re.search(rf"(?i)\b(?:{_SUM}|{_ALL})\b", label):  # London total, or Total Recall
            return is_bare or ((has_gap or not has_words) and self._adds_up(row, after))
        if re.search(rf"(?i)\b(?:{_MEAN})\b", label):
            return not has_words and self._adds_up(row, after, mean=True)
        # A Mac named Max may lack a chip, so such a row must follow a total.
        return not has_words and after == row > 0 and (has_gap or row == len(self.frame) - 1)

    @cached_property
    def worded(self) -> list[int]:
        """The usual columns that hold more than figures."""
        sample = self.frame.iloc[:20].to_numpy(object, na_value="0").T
        usual: list[int] = np.flatnonzero(self.usual).tolist()
        return [position for position in usual if any(np.isnan(_figure(cell)) for cell in sample[position])]

    def _labels(self) -> dict[int, str]:
        """The cells that speak of a total or an average, by the position of their row."""
        rows = len(self.frame)
        likely: Integers = np.arange(min(rows, _SMALL_ROWS))
        if rows > _SMALL_ROWS:
            likely = np.unique(np.concatenate([[0, 1], np.arange(rows - 5, rows), *self.gaps.values()]))
        # Among names and figures alone, a total leaves no gap to be found by, so every name is searched.
        has_only_names = rows > _SMALL_ROWS and self.worded == [0]
        searches_names = has_only_names and not any(_MOMENT.search(str(cell)) for cell in self.frame.iloc[1])
        labels: dict[int, str] = {}
        for position, (_, column) in enumerate(self.frame.items()):
            if column.dtype in ("str", object):
                among = np.arange(rows) if searches_names and position == 0 else likely
                cells = (column.iloc[among] if len(among) < rows else column).astype("str")
                for found in np.flatnonzero(matches(cells, _LABEL)).tolist():
                    labels.setdefault(int(among[found]), cells.iloc[found])  # a row's leftmost label wins
        return labels

    def _unnamed_rows(self) -> list[int]:
        """The rows that lack what names a row: the first column, or the first that holds words."""
        naming = {0, *self.worded[:1]} & self.gaps.keys() if self.gaps else ()
        return [row for position in naming for row in self.gaps[position].tolist()]

    @cached_property
    def figures(self) -> Floats:
        columns = []
        for _, column in self.frame.items():
            codes, distinct = pd.factorize(column.astype("str"))
            is_text = not any(_FIGURE.fullmatch(cell) for cell in distinct[:20])
            figures = [np.nan] * len(distinct) if is_text else list(map(_figure, distinct))
            columns.append(np.array([*figures, np.nan])[codes])
        return np.column_stack(columns)

    def _adds_up(self, row: int, after: int, mean: bool = False, least: int = 2) -> bool:
        """Whether a figure is the sum of those since the last total, of all above, or of all below.

        `least` is the fewest rows that make a sum.
        """
        own = self.figures[row]
        spans = [slice(max(after, row - _SMALL_ROWS), row)]
        if row < 2 or row >= len(self.frame) - 5:
            spans += [slice(0, row), slice(row + 1, None)]
        for span in spans:
            block = self.figures[span][~self.is_total[span]]
            counts, sums = np.isfinite(block).sum(axis=0), np.nansum(block, axis=0)
            expected = sums / np.maximum(counts, 1) if mean else sums
            agrees = (counts >= least) & (own > 0) & np.isclose(own, expected, rtol=0.03 if mean else 0.002)
            # One sum that agrees is no accident, but one mean may be.
            if agrees.any() and (not mean or agrees[own > 0].all()):
                return True
        return False
