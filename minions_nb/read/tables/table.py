"""The one table reader. Fleets, load traces and tables of scenarios all come through it."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import islice, zip_longest
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from ...basics.errors import InputError, listed, refuse
from ..files import decode, parse_json, parse_json_documents, read_bytes
from .cells import Table
from .replies import IsHeading, rows_in
from .sheets import check_width, fill_merged, join_header, read_sheets
from .totals import without_totals

MOST_BYTES = 1_000_000_000
_UNREADABLE = "this is not a readable table; is a quote left open?"
_HEAD_ROWS = 60  # the header is looked for among these
# Headings that start with a digit: a percentile, a status, an address, `2FA` or `5 min load`.
_NUMBERED_HEADING = re.compile(
    r"(?i)[\d.]+ ?%.*|[1-5](?:\d\d|xx)|\d+(?:\.\d+){3}(?::\d+)?|\d+(?:st|nd|rd|th|xx|fa)\b.*"
    r"|\d+[- ]?[a-z]+ [a-z ]+"
)


class _Header(NamedTuple):
    """The row that reads best as a header.

    score: how well it does, or 0 if there is no such row.
    position: where it is, counted from 0.
    """

    score: int
    position: int


@lru_cache(maxsize=4096)
def key(heading: str) -> str:
    """`Total RAM (MB)`, `totalRamMB` and `total_ram_mb` are one heading."""
    text = re.sub(r"(?<=[a-z])(?=[A-Z][a-z]|[KMGT]B)", " ", unicodedata.normalize("NFKC", heading))
    return "_".join(re.findall(r"[^\W_]+", text.lower()))


def read_table(
    path: Path,
    is_heading: IsHeading,
    *,
    sheet: str | None = None,
    unwrap: Callable[[object], object] = lambda document: document,
    most_bytes: int = MOST_BYTES,
) -> Table:
    """Read CSV, TSV, a workbook, JSON, JSON Lines or Parquet, indexed by the row that a user sees.

    `is_heading` recognises the header row under a title. `unwrap` finds the rows in a JSON reply.
    """
    content, suffix = read_bytes(path, most_bytes), path.suffix.lower()
    if suffix in (".xlsx", ".xlsm", ".xls", ".ods"):
        return without_totals(_workbook(content, is_heading, sheet))
    if suffix == ".parquet":
        return _parquet(content)
    text = decode(content)
    if suffix in (".jsonl", ".ndjson"):
        lines = (line if line.strip() else "{}" for line in re.split(r"\r\n?|\n", text.rstrip()))
        return without_totals(_records([parse_json("[" + ",\n".join(lines) + "]")], is_heading))
    if suffix == ".json" or re.match(r'\s*(?:\[\s*)?\{\s*"', text):  # as servers write to a .log
        return without_totals(_records(parse_json_documents(text), is_heading, unwrap))
    return without_totals(_delimited(text, is_heading))


def from_frame(frame: pd.DataFrame) -> Table:
    """A user's own frame. A named index, such as host or time, counts as a column."""
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = (frame.reset_index(named) if named else frame).rename(columns=str)
    for position in np.flatnonzero(frame.dtypes == "category").tolist():
        frame.isetitem(position, frame.iloc[:, position].astype(object).infer_objects().array)
    return without_totals(Table(_trimmed(frame)))


def from_records(document: object) -> Table:
    """Rows that a program or a scenario file lists. Each is meant, so none is taken for a total."""
    return _records([document], lambda _: False)


def _records(
    documents: Sequence[object],
    is_heading: IsHeading,
    unwrap: Callable[[object], object] = lambda document: document,
) -> Table:
    """Nested records become columns such as `hardware.model`. A list stays one value."""
    rows, notes = rows_in(documents, is_heading, unwrap)
    frame = pd.DataFrame(rows, dtype=object).infer_objects()
    if any(dict in set(map(type, cells)) for _, cells in frame.items() if cells.dtype == object):
        frame = pd.json_normalize(list(map(dict, rows))).infer_objects()
    return Table(_trimmed(frame.set_axis(range(1, len(frame) + 1))), notes=notes)


def _parquet(content: bytes) -> Table:
    try:
        frame = pd.read_parquet(io.BytesIO(content))
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"this is not a Parquet file: {error}") from None
    return from_frame(frame.rename_axis("time") if isinstance(frame.index, pd.DatetimeIndex) else frame)


def _header_row(rows: Sequence[Sequence[str]], is_heading: IsHeading) -> _Header:
    widest = max((sum(bool(cell.strip()) for cell in row) for row in rows), default=0)
    best = _Header(score=0, position=0)
    for position, row in enumerate(rows):
        cells = [cell for cell in row if cell.strip()]
        if cells and len(cells) >= min(2, widest):
            known = sum(map(is_heading, cells))
            # A row of headings holds no figures, which tells it from "Exported at, 2026-01-05".
            figures = [cell for cell in map(str.strip, cells) if cell[0].isdigit()]
            wordy = not figures or (known > 0 and all(map(_NUMBERED_HEADING.fullmatch, figures)))
            score = 2 + min(3, known) if wordy else 1
            if score > best.score:
                best = _Header(score, position)
    return best


def _workbook(content: bytes, is_heading: IsHeading, sheet: str | None) -> Table:
    sheets = read_sheets(content, sheet)
    found = {name: _header_row(each.rows[:_HEAD_ROWS], is_heading) for name, each in sheets.items()}
    top_score = max((header.score for header in found.values()), default=0)
    if not top_score:
        raise InputError("the workbook is empty")
    best = [name for name in found if found[name].score == top_score]
    if len(best) > 1:
        raise InputError(f"several sheets hold such a table; pass sheet= one of {listed(best)}")
    chosen = sheets[best[0]]
    header = join_header(chosen, found[best[0]].position, is_heading)
    notes = fill_merged(chosen, header)
    cells = pd.DataFrame(chosen.rows, range(1, len(chosen.rows) + 1), dtype="str")
    return Table(_body_under_header(chosen.rows[header], header, cells, ",").frame, notes=notes)


def _delimited(text: str, is_heading: IsHeading) -> Table:
    delimiter, rows = _first_rows(text[:1_000_000], is_heading)
    score, header = _header_row(rows, is_heading)
    if not score:
        raise InputError("the file is empty")
    width = Counter(len(row) for row in rows[header:] if row).most_common(1)[0][0]
    check_width(width)
    cells = _split_rows(text, delimiter, width)
    if '"' in text and text.count('"') % 2:
        for _, column in cells.loc[header + 2 :].items():
            if (spans_lines := column.str.contains("[\r\n]", na=False)).any():
                raise InputError(f"row {spans_lines.idxmax()}: a quote is left open")
    return _body_under_header(rows[header], header, cells, delimiter)


def _first_rows(head: str, is_heading: IsHeading) -> tuple[str, list[list[str]]]:
    """The delimiter that fits the start of a file best, and the first rows as it splits them."""
    stated = re.match(r'"?sep=(.)', head)  # as Excel allows
    lines = io.StringIO(head, newline="")
    samples = {}
    for delimiter in stated[1] if stated and stated[1].isascii() else ",;\t|":
        lines.seek(0)
        try:
            samples[delimiter] = list(islice(csv.reader(lines, delimiter=delimiter), _HEAD_ROWS))
        except csv.Error as error:
            raise InputError(f"{_UNREADABLE} ({error})") from None

    def fit(delimiter: str) -> tuple[int, int, int]:
        """The better header wins, then the more rows that fill it, then the more columns."""
        score, header = _header_row(rows := samples[delimiter], is_heading)
        width = len(rows[header]) if score else 0
        return score, sum(len(row) >= width > 1 for row in rows[header:]), width

    delimiter = max(samples, key=fit)
    return delimiter, samples[delimiter]


def _split_rows(text: str, delimiter: str, width: int) -> pd.DataFrame:
    """Every row as text. Arrow reads those of the usual width, and hands over the others."""
    ragged: dict[int, str] = {}

    def set_aside(row: pa.csv.InvalidRow) -> str:
        ragged[row.number] = row.text
        return "skip"

    names = [str(position) for position in range(width)]
    try:
        cells: pd.DataFrame = pa.csv.read_csv(
            pa.BufferReader(text.encode()),
            pa.csv.ReadOptions(column_names=names, use_threads=False, block_size=2**24),
            pa.csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values='"' in text,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pa.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False),
        ).to_pandas()
        others = [next(csv.reader([row], delimiter=delimiter)) for row in ragged.values()]
    except (pa.ArrowException, csv.Error) as error:
        raise InputError(f"{_UNREADABLE} ({error})") from None
    cells = cells.set_axis(range(width), axis=1).set_axis(range(1, len(cells) + 1))
    if not ragged:
        return cells
    cells.index = pd.Index(np.delete(np.arange(1, len(cells) + len(ragged) + 1), np.array(list(ragged)) - 1))
    padded = pd.DataFrame(dict(enumerate(zip_longest(*others))), list(ragged), dtype="str")
    return pd.concat([cells, padded]).sort_index()


def _body_under_header(headings: Sequence[str], header: int, cells: pd.DataFrame, delimiter: str) -> Table:
    """The body under its headings, less comments, rules and repeated headers."""
    names = [heading.strip() for heading in headings]
    if re.fullmatch(r"\d[\d\s.,:/TZ+-]*([AP]M|UTC)?", names[0]):  # data: the file has no header
        names, header = [""] * len(names), header - 1
    body = _trimmed(cells.loc[header + 2 :])
    if len(body) and _is_rule(body.iloc[0]):
        body = body.iloc[1:]
    if len(body.columns):
        skipped = _is_comment(body) | _repeats_header(body, names)
        body = body[~skipped] if skipped.any() else body
    if len(body) and body.iloc[-1, 0] == "```":  # the end of a block pasted from Markdown
        body = body.iloc[:-1]
    overlong = body.index[body.iloc[:, len(names) :].notna().any(axis=1)]
    refuse(
        [f"row {row}: has more cells than the header; is a {delimiter!r} not quoted?" for row in overlong[:5]]
    )
    body = body.reindex(columns=range(len(names)))
    kept = [position for position, name in enumerate(names) if name or body[position].notna().any()]
    frame = body[kept].set_axis([names[position] or f"column_{position + 1}" for position in kept], axis=1)
    return Table(frame, delimiter)


def _is_comment(body: pd.DataFrame) -> "pd.Series[bool]":
    first = body.iloc[:, 0]
    comment = first.str.startswith("#", na=False)
    if comment.any():
        alone = body.iloc[:, 1:].isna().all(axis=1)
        is_name = first.str.match(r"# ?\d")  # such as "#2"
        comment &= (alone | first.str.startswith("# ", na=False)) & ~is_name
    return comment


def _is_rule(row: pd.Series) -> bool:
    """A row of only dashes underlines the header, or says that its columns have no units."""
    return all(re.fullmatch("[-–—=:+ ]+", cell) for cell in row.dropna())


def _repeats_header(body: pd.DataFrame, names: list[str]) -> "pd.Series[bool]":
    repeats = body.iloc[:, 0] == names[0]
    if repeats.any():
        repeats &= (body.iloc[:, : len(names)].fillna("") == names[: body.shape[1]]).all(axis=1)
    return repeats


def _trimmed(frame: pd.DataFrame) -> pd.DataFrame:
    """Text is trimmed, blank cells are missing, and empty rows go."""
    frame = frame.copy(deep=False)
    for position, (_, column) in enumerate(frame.items()):
        if isinstance(column.dtype, pd.StringDtype):
            text = column.astype("str").str.strip()
            blank = text == ""
            frame.isetitem(position, (text.mask(blank) if blank.any() else text).array)
    has_full_column = any(not column.hasnans for _, column in frame.items())
    return frame if has_full_column else frame.dropna(how="all")
