"""Tables of scenarios: a row each, with a column per field."""

import re
from collections.abc import Iterator
from datetime import date
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

from ..basics import units
from ..basics.arrays import Array, Integers
from ..basics.errors import InputError, listed, located, refuse
from ..basics.fields import is_many
from ..read.files import PathLike, as_path
from ..read.readings import noted
from ..read.table import read_table
from . import checks, derive
from .fields import BUDGET_FIELDS, EARLIEST_FIELDS, FIELDS
from .files import beside
from .headings import holds_values_of, in_units, place_of, places
from .resolved import Resolved, resolve

_READ = (*BUDGET_FIELDS, *EARLIEST_FIELDS, "records_per_task", "attendance")
_MEMORY = "available_memory_bytes"


def read_scenarios(path: PathLike, *, sheet: str | None = None) -> pd.DataFrame:
    """Read a table of scenarios (CSV, TSV, xlsx, JSON or Parquet) for `budget`, indexed by row number."""
    file = as_path(path)
    with located(path):
        table = read_table(file, lambda heading: place_of(heading) is not None, sheet=sheet)
        if table.frame.empty:
            raise InputError("holds no scenarios")
        frame = table.frame.rename_axis("row")
        found = {str(heading): place for heading, place in places(frame, _READ).items()}
        for heading, place in found.items():
            name = place.field
            whole = FIELDS[name].kind is units.COUNT and not place.unit
            cells = in_units(table.unambiguous(heading, whole=whole), place) if name in _READ else None
            if cells is not None and name in ("fleet", "model"):
                texts = [cell for cell in cells.dropna().unique() if isinstance(cell, str)]
                cells = cells.replace({text: str(beside(file.parent, name, text)) for text in texts})
            if cells is not None:
                frame[heading] = cells
        taken = {heading: place.field for heading, place in found.items() if place.field in _READ}
        unused = [heading for heading in frame.columns if heading not in taken]
        names = {heading: place.field for heading, place in found.items() if place.unit == ""}
        return noted(frame.rename(columns=names | taken), taken, unused, table.notes)


def resolved_rows(frame: pd.DataFrame) -> Iterator[tuple[Integers, Resolved]]:
    """The table in groups of rows that can be worked out together: their positions, and what they are."""
    columns = _field_columns(frame)
    codes = _group_codes(columns, len(frame))
    if not codes.any():
        yield np.arange(len(frame)), _resolved(columns, frame)
        return
    for rows in map(np.asarray, pd.Series(codes).groupby(codes).indices.values()):
        yield rows, _resolved({name: column.iloc[rows] for name, column in columns.items()}, frame)


def _other_headings(frame: pd.DataFrame) -> list[str]:
    return [name for name in frame.columns if isinstance(name, str) and place_of(name) is None]


def _field_columns(frame: pd.DataFrame) -> dict[str, pd.Series]:
    found = {place.field: (heading, place) for heading, place in places(frame, _READ).items()}
    columns = {name: in_units(frame[found[name][0]], found[name][1]) for name in _READ if name in found}
    if (memory := columns.get(_MEMORY)) is not None and memory.dtype == "str":
        cells = {text: _memory_cell(text) for text in memory.dropna().unique()}
        if any(isinstance(cell, list) for cell in cells.values()):
            columns[_MEMORY] = memory.map(cells.get, na_action="ignore")
    problems = []
    for name in _READ:
        near = [] if name in columns else get_close_matches(name, _other_headings(frame), n=1, cutoff=0.9)
        if near and holds_values_of(frame[near[0]], name):
            problems.append(f"unknown column {near[0]!r}; did you mean {name!r}?")
    refuse(problems)
    return columns


def _memory_cell(text: str) -> str | list[str]:
    sizes = [size.strip("'\"") for size in re.split(r"\s*[;|]\s*|,\s+", text.strip("[](), "))]
    return sizes if len(sizes) > 1 or text.startswith(("[", "(")) else text


def _holds_numbers(name: str, column: pd.Series) -> bool:
    """Whether a column can be one array. A deadline may be a moment, and a rate may be one per chip."""
    field = FIELDS[name]
    if field.kind is None or field.convert is None or name == _MEMORY or column.dtype.kind in "iufm":
        return field.kind is not None
    cells = column.dropna()
    return all(field.is_number(cell) for cell in (cells.unique() if cells.dtype == "str" else cells))


def _group_codes(columns: dict[str, pd.Series], rows: int) -> Array:
    """Rows go together if they have the same blanks, the same fleet and model, and lists of one length."""
    codes: Array = np.zeros(rows, np.int64)
    for name, column in columns.items():
        if not _holds_numbers(name, column):
            identities = column.map(
                lambda cell: cell if isinstance(cell, str | int | float | date) else id(cell), "ignore"
            )
            part: Array = pd.factorize(identities)[0] + 1
        elif name == _MEMORY and column.dtype == object:
            lengths = np.array([len(cell) + 1 if is_many(cell) else 0 for cell in column])
            part = np.where(column.isna(), 1, 2 * lengths)
        else:
            part = column.isna().to_numpy()
        if part.any():
            codes = pd.factorize(codes * (int(part.max()) + 1) + part)[0]
    return codes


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
    for problem in checks.missing(derive.filled(given)):
        name = problem.partition(":")[0]
        near = get_close_matches(name, _other_headings(frame), n=1, cutoff=0.7)
        where = f"row {listed(labels[:9])}, " if name in columns else "column "
        problems.append(where + problem + (f"; is {near[0]!r} meant to be it?" if near else ""))
    refuse(problems)
    with located(f"row {labels[0]}"):
        checks.check(given)
        return resolve(given)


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
