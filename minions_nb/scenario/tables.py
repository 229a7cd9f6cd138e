"""Tables of scenarios: a row each, under the Scenario's own field names."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..basics.errors import InputError, listed, located, refuse
from ..read.files import PathLike, as_path
from ..read.table import key, read_table
from .files import with_paths_from
from .scenario import BUDGET_FIELDS, Scenario, is_many


@dataclass
class MemoryLists:
    """A list of memory sizes in each row, laid end to end."""

    sizes_bytes: NDArray[np.int64]
    lengths: NDArray[np.int64]


def read_scenarios(path: PathLike, *, sheet: str | None = None) -> pd.DataFrame:
    """Read a table of scenarios (CSV, TSV, xlsx, JSON or Parquet) for `budget`, indexed by row number."""
    file = as_path(path)
    with located(path):
        table = read_table(file, lambda heading: key(heading) in Scenario.fields, sheet=sheet)
        table.frame = table.frame.rename(columns=_field_name)
        if table.frame.empty:
            raise InputError("holds no scenarios")
        frame = table.frame.rename_axis("row")
        for name in frame.columns.intersection(list(BUDGET_FIELDS)):
            cells = table.unambiguous(name)
            if name in ("fleet", "model"):
                paths = {
                    cell: with_paths_from(file.parent, {name: cell})[name] for cell in cells.dropna().unique()
                }
                cells = cells.map({cell: str(value) for cell, value in paths.items()})
            frame[name] = cells
        return frame


def _field_name(heading: object) -> object:
    """`Cached Workers` is `cached_workers`. Any other heading stays as it is."""
    return key(str(heading)) if key(str(heading)) in Scenario.fields else heading


def _misspells(column: "pd.Series[Any]", name: str) -> bool:
    """Whether a column with a heading close to a field's also holds that field's values."""
    try:
        return Scenario.fields[name].parse(column.iloc[0]) is not None
    except InputError:
        return False


def _memory_cell(text: str) -> str | list[str]:
    sizes = [size.strip("'\"") for size in re.split(r"\s*[;|]\s*|,\s+", text.strip("[](), "))]
    return sizes if len(sizes) > 1 or text.startswith(("[", "(")) else text


def groups(frame: pd.DataFrame) -> Iterator[tuple[NDArray[np.intp], dict[str, Any]]]:
    """The rows that share a fleet, a model and their blanks, each with its given fields as arrays."""
    frame = frame.rename(columns=_field_name)
    if repeated := set(frame.columns[frame.columns.duplicated()]) & set(BUDGET_FIELDS):
        raise InputError(f"several columns are headed {listed(sorted(repeated))}")
    columns = {name: frame[name] for name in BUDGET_FIELDS if name in frame}
    if (memory := columns.get("available_memory_bytes")) is not None and memory.dtype == "str":
        cells = {text: _memory_cell(text) for text in memory.dropna().unique()}
        if any(isinstance(cell, list) for cell in cells.values()):
            columns["available_memory_bytes"] = memory.map(cells.get, na_action="ignore")
    others = [name for name in frame.columns if isinstance(name, str) and name not in Scenario.fields]
    refuse(
        [
            f"unknown column {near[0]!r}; did you mean {name!r}?"
            for name in BUDGET_FIELDS
            if name not in columns
            and (near := get_close_matches(name, others, n=1, cutoff=0.9))
            and _misspells(frame[near[0]], name)
        ]
    )
    codes = np.zeros(len(frame), np.int64)
    for name, column in columns.items():
        part: NDArray[Any] = column.isna().to_numpy()
        if name in ("fleet", "model"):
            identities = column.map(lambda cell: cell if isinstance(cell, str) else id(cell), "ignore")
            part = pd.factorize(identities)[0] + 1
        elif name == "available_memory_bytes" and column.dtype == object:
            part = part + 2 * np.array([is_many(cell) for cell in column])
        if part.any():
            codes = pd.factorize(codes * (len(frame) + 3) + part)[0]
    if not codes.any():
        yield np.arange(len(frame)), _given(columns, columns, others, frame.index)
        return
    for rows in map(np.asarray, pd.Series(codes).groupby(codes).indices.values()):
        part_of = {name: column.iloc[rows] for name, column in columns.items()}
        yield rows, _given(part_of, columns, others, frame.index[rows])


def _given(
    columns: dict[str, Any], headed: dict[str, Any], others: list[str], labels: pd.Index
) -> dict[str, Any]:
    given: dict[str, Any] = {}
    problems = []
    for name, column in columns.items():
        if column.iloc[:1].isna().all():
            continue
        try:
            given[name] = _values(name, column, labels)
        except InputError as error:
            given[name] = None
            problems.append(str(error))
    if (
        isinstance(lists := given.get("available_memory_bytes"), MemoryLists)
        and given.get("workers", 0) is not None
    ):
        over = given.setdefault("workers", lists.lengths) > lists.lengths
        problems += [f"row {row}, workers: more than the Macs listed" for row in labels[over]]
    for problem in Scenario.missing(Scenario.filled(given)):
        name = problem.partition(":")[0]
        near = get_close_matches(name, others, n=1, cutoff=0.7)
        where = f"row {listed(labels[:9])}, " if name in headed else "column "
        problems.append(where + problem + (f"; is {near[0]!r} meant to be it?" if near else ""))
    if "fleet" in given and "available_memory_bytes" in given:
        problems.append(f"row {labels[0]}: give available_memory_bytes or fleet, not both")
    refuse(problems)
    return given


def _values(name: str, column: Any, labels: pd.Index) -> Any:
    field = Scenario.fields[name]
    if field.kind is None:
        with located(f"row {labels[0]}, {name}"):
            return field.parse(column.iloc[0])
    if name == "available_memory_bytes" and is_many(column.iloc[0]):
        lengths = np.array([len(cell) for cell in column])
        refuse([f"row {label}, {name}: the list is empty" for label in labels[lengths == 0]])
        owner = np.repeat(np.arange(len(column)), lengths)
        sizes = [size for cell in column for size in cell]
        return MemoryLists(field.column(sizes, lambda i: f"row {labels[owner[i]]}, {name}"), lengths)
    if column.dtype == "str":
        codes, distinct = pd.factorize(column)
        numbers = field.column(distinct.tolist(), lambda i: f"row {labels[codes == i][0]}, {name}")
        return numbers[codes]
    return field.column(
        column.tolist() if column.dtype == object else column, lambda i: f"row {labels[i]}, {name}"
    )
