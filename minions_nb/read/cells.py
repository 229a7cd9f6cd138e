"""A table's cells as numbers, whichever locale wrote them."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from ..basics.errors import InputError, listed, refuse

_EITHER = r"^[1-9]\d{0,2}[.,]\d{3}(?:$|[^\d.,])"  # 1,500: one and a half, or fifteen hundred
# Numbers that can only be read with {0} as the decimal mark and {1} between thousands.
_DECIMAL = (
    r"^(?:\d+[{0}](?:\d\d?|\d{{4,}})|(?:0|\d{{4,}})[{0}]\d+|\d+(?:[{1}]\d{{3}})+(?:[{1}]\d{{3}}|[{0}]\d+))"
)
_DECIMAL += r"(?:$|[^\d.,:])"
NO_VALUE = re.compile(r"(?i)-+|–|—|n/?a|#n/a|nan|null|none|unknown|\?")


@dataclass
class Table:
    """Rows under their headings. The index holds the row numbers that messages cite."""

    frame: pd.DataFrame
    delimiter: str = ","

    def column(self, name: str) -> "pd.Series[Any]":
        if (self.frame.columns == name).sum() > 1:
            raise InputError(f"several columns are headed {name!r}")
        return self.frame[name]

    def unambiguous(self, name: str) -> "pd.Series[Any]":
        """The column, with any `1,500` or `1.500` rewritten as the numbers around it show it to be meant."""
        column = self.column(name)
        if column.dtype != "str" or not pd.Series(column.unique()).str.contains(_EITHER).any():
            return column
        either = column.str.contains(_EITHER)
        mark = _decimal_mark(column.to_frame())
        if mark is None and self.delimiter != ",":
            mark = _decimal_mark(self.frame)
        row: Any = either.idxmax()
        beside_whole = self.delimiter != "," and "." in column[row] and column.str.fullmatch(r"\d+").any()
        if mark is None and (self.delimiter == ";" or beside_whole):
            raise InputError(
                f"row {row}, {name}: {column[row]!r} is ambiguous; "
                "save the numbers with no thousands separator and other than three decimals"
            )
        mark, group = (",", ".") if mark == "," else (".", ",")
        # A leading zero tells the unit parser that the mark is a decimal point.
        fixed = column.str.replace(rf"^(\d+)[{group}]", r"\1", regex=True)
        fixed = fixed.str.replace(rf"^(\d+)[{mark}](\d+)", r"0\1.\2", regex=True)
        return column.mask(either, fixed)

    def plain_numbers(self, name: str) -> NDArray[np.float64] | None:
        """The column as floats, if each cell is blank or a bare number."""
        column = self.column(name)
        if column.dtype.kind in "iuf":
            return column.to_numpy(float, na_value=np.nan)
        if column.dtype != "str":
            return None
        try:
            text = pa.array(column if self.delimiter == "," else self.unambiguous(name))
            text[:100].cast(pa.float64())  # a column of words fails here, not after a million cells
            return np.asarray(text.cast(pa.float64()), dtype=float)
        except pa.ArrowInvalid:
            return None

    def parsed(self, name: str, parse: Callable[[Any], Any], *, numeric: bool = True) -> NDArray[Any]:
        """Each cell through `parse`, once per distinct value. A blank gives NaN, or None if not numeric."""
        column = self.unambiguous(name) if numeric else self.column(name)
        if column.dtype == object:
            column = column.map(
                lambda cell: tuple(cell) if isinstance(cell, list | set | np.ndarray) else cell
            )
        try:
            codes, distinct = pd.factorize(column)
        except TypeError:
            raise InputError(f"{name}: holds nested values") from None
        values = np.full(len(distinct) + 1, np.nan if numeric else None)
        problems = []
        for code, cell in enumerate(distinct.tolist()):
            try:
                if not (numeric and isinstance(cell, str) and NO_VALUE.fullmatch(cell)):
                    values[code] = parse(cell)
            except (InputError, OverflowError) as error:
                problems.append(f"{self.rows(codes == code)}, {name}: {error}")
                if len(problems) == 10:
                    break
        refuse(problems)
        return values[codes]

    def rows(self, chosen: Any) -> str:
        labels = self.frame.index[chosen]
        return f"row{'s' if len(labels) > 1 else ''} {listed(labels)}"


def _decimal_mark(frame: pd.DataFrame) -> str | None:
    columns = [cells for _, cells in frame.items() if cells.dtype == "str"]
    marks = [
        mark
        for mark, group in (".,", ",.")
        if any(cells.str.contains(_DECIMAL.format(mark, group)).any() for cells in columns)
    ]
    return marks[0] if len(marks) == 1 else None
