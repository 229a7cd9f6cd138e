"""How answers are shown: tables in human units or as safe CSV, and a sentence where there is no answer."""

import numbers
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from .basics import human
from .basics.arrays import Array
from .basics.errors import InputError
from .scenario.fields import FIELDS

_BY_WORD: dict[str, Callable[[float], str]] = {
    "probability": human.odds,
    "share": human.percent,
    "bytes_per_second": human.link,
    "per_second": human.rate,
    "memory_bytes": human.memory,
    "headroom_bytes": human.memory,
    "limit_bytes": human.memory,
    "reserve_bytes": human.memory,
    "lacks_bytes": human.memory,
    "bytes": human.size,
    "seconds": human.duration,
}


def formatter(name: str) -> Callable[[float], str]:
    """How to show a quantity, which carries its unit in its name."""
    if name in FIELDS and (kind := FIELDS[name].kind):
        return kind.show
    if name in ("cost", "saving"):
        return lambda amount: human.money(amount, None)
    return next((show for word, show in _BY_WORD.items() if f"_{word}_" in f"_{name}_"), human.count)


def _cell(name: object, value: Any) -> str:
    if isinstance(value, tuple | list):
        return ", ".join(_cell(name, item) for item in value)
    if pd.isna(value):
        return ""
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    return formatter(str(name))(value) if is_number else str(value)


def _cells(name: object, column: pd.Series) -> Array | list[str]:
    if column.dtype == object:
        return [_cell(name, value) for value in column]
    codes, distinct = pd.factorize(column, use_na_sentinel=False)
    return np.array([_cell(name, value) for value in distinct], object)[codes]


def readable(table: pd.DataFrame | pd.Series) -> pd.DataFrame:
    """A result table, or a summary, as text in human units: for reading, not for more arithmetic."""
    if isinstance(table, pd.Series):
        return pd.DataFrame({"value": [_cell(name, value) for name, value in table.items()]}, table.index)
    return pd.DataFrame({name: _cells(name, column) for name, column in table.items()}, table.index)


def as_csv(table: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets the apostrophe that marks it as text."""

    def inert(cell: object) -> object:
        risky = isinstance(cell, str) and (
            cell.lstrip().startswith(tuple("=+-@")) or cell.startswith(("\t", "\r"))
        )
        return f"'{cell}" if risky else cell

    table = table.reset_index(drop=table.index.name is None or table.index.name in table)
    for name in table.select_dtypes(["str", "object", "category"]):
        table[name] = table[name].map({cell: inert(cell) for cell in table[name].dropna().unique()})
    return table.rename(columns=inert).to_csv(index=False, lineterminator="\n")


def as_html_text(text: str) -> str:
    """Each dollar stands in its own element, so that a notebook typesets no pair of them as maths."""
    return escape(text, quote=False).replace("$", "<span>$</span>")


@contextmanager
def if_answerable() -> Iterator[None]:
    """Around a notebook's question: if the inputs cannot answer it, say why, and let Run All go on.

    Only an InputError is caught. A failed gate, or any other error, still stops the notebook.
    """
    try:
        yield
    except InputError as error:
        print(f"Not answered: {error}")
