"""Tables of scenarios: a row each, with a column per field."""

from collections.abc import Collection, Iterator
from datetime import date
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..basics import units
from ..basics.arrays import Array, Integers
from ..basics.errors import InputError, listed, located, refuse
from ..basics.fields import is_many
from ..read.files import PathLike, as_path
from ..read.readings import noted
from ..read.tables.cells import Table
from ..read.tables.table import read_table
from . import checks, derive
from .fields import BUDGET_FIELDS, EARLIEST_FIELDS, FIELDS
from .files import beside
from .headings import BETWEEN_SIZES, Place, in_units, place_of, places
from .resolved import Resolved, resolve

_READ = (*BUDGET_FIELDS, *EARLIEST_FIELDS, "records_per_task", "attendance")
_MEMORY = "available_memory_bytes"


def read_scenarios(path: PathLike, *, sheet: str | None = None) -> pd.DataFrame:
    """Read a table of scenarios (CSV, TSV, xlsx, JSON or Parquet) for `budget`, indexed by row number."""
    file = as_path(path)
    with located(path):
        table = read_table(file, lambda heading: place_of(heading) is not None, sheet=sheet)
        if table.frame.empty:
            raise InputError("the table holds no scenarios")
        frame = table.frame.rename_axis("row")
        found = {str(heading): place for heading, place in places(frame, _READ).items()}
        taken = {heading: place.field for heading, place in found.items() if place.field in _READ}
        for heading in taken:
            frame[heading] = _cells(table, heading, found[heading], file.parent)
        unused = [heading for heading in frame.columns if heading not in taken]
        names = {heading: place.field for heading, place in found.items() if place.unit == ""}
        return noted(frame.rename(columns=names | taken), taken, unused, table.notes)


def _cells(table: Table, heading: str, place: Place, folder: Path) -> pd.Series:
    """A column that means the same away from its file: each cell has its unit, and each path is whole."""
    is_count = FIELDS[place.field].kind is units.COUNT and not place.unit
    cells = in_units(table.unambiguous(heading, whole=is_count), place)
    if place.field not in ("fleet", "model"):
        return cells
    texts = [cell for cell in cells.dropna().unique() if isinstance(cell, str)]
    return cells.replace({text: str(beside(folder, place.field, text)) for text in texts})


def resolved_rows(frame: pd.DataFrame) -> Iterator[tuple[Integers, Resolved]]:
    """The table in groups of rows that can be worked out together: their positions, and what they are."""
    columns = _field_columns(frame)
    codes = _group_codes(columns, len(frame))
    if not codes.any():
        yield np.arange(len(frame)), _resolved(columns, frame)
        return
    for rows in map(np.asarray, pd.Series(codes).groupby(codes).indices.values()):
        yield rows, _resolved({name: column.iloc[rows] for name, column in columns.items()}, frame)


def _field_columns(frame: pd.DataFrame) -> dict[str, pd.Series]:
    found = {place.field: (heading, place) for heading, place in places(frame, _READ).items()}
    columns = {name: in_units(frame[found[name][0]], found[name][1]) for name in _READ if name in found}
    if (memory := columns.get(_MEMORY)) is not None and memory.dtype == "str":
        cells = {text: _memory_cell(text) for text in memory.dropna().unique()}
        if any(isinstance(cell, list) for cell in cells.values()):
            columns[_MEMORY] = memory.map(cells.get, na_action="ignore")
    return columns


def _memory_cell(text: str) -> str | list[str]:
    sizes = [size.strip("'\"") for size in BETWEEN_SIZES.split(text.strip("[](), "))]
    return sizes if len(sizes) > 1 or text.startswith(("[", "(")) else text


def _holds_numbers(name: str, column: pd.Series) -> bool:
    """Whether a column can be one array. A deadline may be a moment, and a rate may be one per chip."""
    field = FIELDS[name]
    if field.kind is None:
        return False
    if field.convert is None or name == _MEMORY or column.dtype.kind in "iufm":
        return True
    cells = column.dropna()
    return all(field.is_number(cell) for cell in (cells.unique() if cells.dtype == "str" else cells))


def _group_codes(columns: dict[str, pd.Series], rows: int) -> Array:
    """Rows go together if they have the same blanks, the same fleet and model, and lists of one length."""
    codes: Array = np.zeros(rows, np.int64)
    for name, column in columns.items():
        if (kinds := _kinds_of_cell(name, column)).any():
            codes = pd.factorize(codes * (int(kinds.max()) + 1) + kinds)[0]
    return codes


def _kinds_of_cell(name: str, column: pd.Series) -> Array:
    """A number from 0 for each cell, which is the same for cells that can share a group."""
    if not _holds_numbers(name, column):
        identities = column.map(
            lambda cell: cell if isinstance(cell, str | int | float | date) else id(cell), "ignore"
        )
        return np.asarray(pd.factorize(identities)[0] + 1)
    is_blank = column.isna().to_numpy()
    if name == _MEMORY and column.dtype == object:
        return np.where(is_blank, 1, [len(cell) + 2 if is_many(cell) else 0 for cell in column])
    return is_blank


def _resolved(columns: dict[str, pd.Series], frame: pd.DataFrame) -> Resolved:
    """One group of rows. Every problem names its row."""
    labels = next(iter(columns.values()), frame).index
    given: dict[str, Any] = {}
    problems = []
    for name, column in columns.items():
        if column.iloc[:1].notna().all():
            try:
                given[name] = _values(name, column)
            except InputError as error:
                given[name] = None
                problems.append(str(error))
    if (most := derive.listed_macs(given)) is not None and given.get("workers") is not None:
        problems += [
            f"row {row}, workers: more than the Macs listed; lower it, or list more Macs"
            for row in labels[given["workers"] > most]
        ]
    absent = checks.missing(derive.filled(given))
    refuse(problems + [_where_missing(problem, labels, columns, frame) for problem in absent])
    with located(f"row {labels[0]}"):
        checks.check(given)
        return resolve(given)


def _where_missing(problem: str, rows: pd.Index, fields: Collection[str], frame: pd.DataFrame) -> str:
    """A missing field's problem, with the rows that leave it blank and any heading that is like it."""
    name = problem.partition(":")[0]
    where = f"row {listed(rows[:9])}, " if name in fields else "column "
    others = [heading for heading in frame.columns if isinstance(heading, str) and place_of(heading) is None]
    near = get_close_matches(name, others, n=1, cutoff=0.7)
    return where + problem + (f"; is {near[0]!r} meant to be it?" if near else "")


def _values(name: str, column: pd.Series) -> object:
    """A field's value for a group of rows: an array, or the one value that they share."""
    field, labels = FIELDS[name], column.index
    if not _holds_numbers(name, column):
        with located(f"row {labels[0]}, {name}"):
            return field.parse(column.iloc[0])
    if name == _MEMORY and is_many(column.iloc[0]):
        if not (length := len(column.iloc[0])):
            raise InputError(f"row {listed(labels)}, {name}: the list is empty")
        sizes = [size for cell in column for size in cell]
        sizes_bytes = field.column(sizes, lambda i: f"row {labels[i // length]}, {name}")
        return derive.MemoryLists(sizes_bytes.reshape(-1, length))
    if column.dtype == "str":
        codes, distinct = pd.factorize(column)
        return field.column(distinct.tolist(), lambda i: f"row {labels[codes == i][0]}, {name}")[codes]
    cells = column.tolist() if column.dtype == object else column
    return field.column(cells, lambda i: f"row {labels[i]}, {name}")
