"""A table's cells as numbers, whichever locale wrote them."""

import re
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray

from ...basics import decimals
from ...basics.errors import InputError, listed, refuse

NO_VALUE = re.compile(r"(?i)-+|–|—|n/?a|#n/a|nan|null|none|unknown|\?")
_MOST_PROBLEMS = 10
# A cell's numeral may follow a sign or a currency, and a unit may follow it. A clock or an exponent may not.
_BEFORE, _AFTER = r"^[-+$€£¥]*", r"(?:$|[^-+$€£¥\d.,:eE])"


@dataclass
class Table:
    """Rows under their headings.

    frame: the cells. Its index holds the row numbers that messages cite.
    delimiter: what separated the cells, or a comma if they did not come from delimited text.
    notes: whole sentences on what was left out or filled in, for a reader to pass into its reading.
    """

    frame: pd.DataFrame
    delimiter: str = ","
    notes: list[str] = field(default_factory=list)

    def column(self, name: str) -> pd.Series:
        column: pd.Series | pd.DataFrame = self.frame[name]
        if isinstance(column, pd.DataFrame):
            raise InputError(f"several columns are headed {name!r}; keep one, or rename the others")
        return column

    def unambiguous(self, name: str, *, whole: bool = False) -> pd.Series:
        """The column, with any `1,500` or `1.500` rewritten as the numbers around it show it to be meant.

        Pass `whole` for a column that counts things, where `1.500` is unlikely to be one and a half.
        """
        column = self.column(name)
        doubtful = _with_two_readings(column)
        if not doubtful.any():
            return column
        mark = self._decimal_mark(name, doubtful, whole)
        codes, distinct = pd.factorize(column[doubtful])
        numeral = re.compile(decimals.TWO_READINGS)
        respelled = [numeral.sub(lambda found: decimals.respell(found[0], mark), c, 1) for c in distinct]
        column = column.copy()
        column[doubtful] = np.array(respelled, object)[codes]
        return column

    def plain_numbers(self, name: str, *, whole: bool = False) -> NDArray[np.float64] | None:
        """The column as floats, if each cell is blank or a bare number with a decimal point."""
        column = self.column(name)
        if column.dtype.kind in "iuf":
            return column.to_numpy(float, na_value=np.nan)
        if column.dtype != "str":
            return None
        try:
            text = pa.array(column)
            text[:100].cast(pa.float64())  # a column of words fails here, not after a million cells
            numbers = np.asarray(text.cast(pa.float64()), dtype=float)
        except pa.ArrowInvalid:
            return None
        if not (abs(numbers) < 1000).any():  # a point that may group leaves a number below 1,000
            return numbers
        doubtful = _with_two_readings(column)
        if doubtful.any() and self._decimal_mark(name, doubtful, whole) != ".":
            return None
        return numbers

    def parsed(
        self, name: str, parse: Callable[[Hashable], object], *, numeric: bool = True, whole: bool = False
    ) -> NDArray[Any]:
        """Each cell through `parse`, once per distinct value. A blank gives NaN, or None if not numeric."""
        column = self.unambiguous(name, whole=whole) if numeric else self.column(name)
        if column.dtype == object:
            column = column.map(
                lambda cell: tuple(cell) if isinstance(cell, list | set | np.ndarray) else cell
            )
        try:
            codes, distinct = pd.factorize(column)
        except TypeError:
            raise InputError(f"{name}: holds nested values, where each row needs a single one") from None
        # A blank's code is -1, which picks the spare value at the end.
        values = np.full(len(distinct) + 1, np.nan if numeric else None)
        problems = []
        for code, cell in enumerate(distinct.tolist()):
            if numeric and isinstance(cell, str) and NO_VALUE.fullmatch(cell):
                continue
            try:
                values[code] = parse(cell)
            except (InputError, OverflowError) as error:
                problems.append(f"{self.rows(codes == code)}, {name}: {error}")
                if len(problems) == _MOST_PROBLEMS:
                    break
        refuse(problems)
        return values[codes]

    def rows(self, chosen: ArrayLike) -> str:
        """The chosen rows as a message cites them: `rows 2, 4`."""
        labels = self.frame.index[np.asarray(chosen)].unique()  # a row may stand for several Macs
        return f"{'rows' if len(labels) > 1 else 'row'} {listed(labels)}"

    def _decimal_mark(self, name: str, doubtful: NDArray[np.bool_], whole: bool) -> str:
        """The mark that the column shows, or else the other columns, or else the delimiter."""
        column = self.column(name)
        marks = _marks_shown(column) or {m for _, cells in self.frame.items() for m in _marks_shown(cells)}
        if len(marks) == 1:
            return marks.pop()
        # Where commas separate cells, the mark is a point. But among whole numbers, a point may group.
        has_points = column[doubtful].str.contains(".", regex=False).any()
        may_group = has_points and (whole or column.str.isdigit().any())
        if self.delimiter == "," and not may_group and not _marks_shown(column):
            return "."
        first = int(doubtful.argmax())
        numeral = re.findall(decimals.TWO_READINGS, column.iloc[first])[0]
        raise InputError(f"row {column.index[first]}, {name}: {decimals.ambiguous(numeral)}")


def matches(cells: pd.Series, pattern: str) -> NDArray[np.bool_]:
    """Which cells of text show the pattern. Arrow is asked directly, as pandas parses it anew each time."""
    return np.asarray(pc.match_substring_regex(pa.array(cells), pattern).fill_null(False))


def _holds(cells: pd.Series, numeral: str) -> NDArray[np.bool_]:
    return matches(cells, _BEFORE + numeral + _AFTER)


def _with_two_readings(cells: pd.Series) -> NDArray[np.bool_]:
    # Most columns have no such cell, which their distinct values show sooner.
    if cells.dtype == "str" and _holds(pd.Series(cells.unique()), decimals.TWO_READINGS).any():
        return _holds(cells, decimals.TWO_READINGS)
    return np.zeros(len(cells), bool)


def _marks_shown(cells: pd.Series) -> set[str]:
    """The decimal marks of the cells that can be read in only one way."""
    if cells.dtype != "str":
        return set()
    cells = cells[matches(cells, _BEFORE + r"\d+[.,]\d")]
    point, comma = (_holds(cells, decimals.WRITTEN_WITH[mark]) for mark in ".,")
    return {mark for mark, only in ((".", point & ~comma), (",", comma & ~point)) if only.any()}
