"""Frozen, validated records. A field is declared once; checks, sweeps, sliders and labels read that."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Generic, Self, TypeVar, overload

import numpy as np

from . import human
from .arrays import PAST_INT64, Array
from .errors import InputError, located, refuse, unknown
from .units import NUMBER, Kind

T = TypeVar("T")
REQUIRED = inspect.Parameter.empty
# Fields by name, as parsed. Each has the type that its Field declares, or is an array of that.
Values = Mapping[str, Any]


class HashableDict(dict[str, T]):
    """A field's value by name. It can be hashed, since a Record hands out only copies of it."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))


def is_many(value: object) -> bool:
    """Whether a value is a list of some kind, and not one item."""
    return isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) == 1


def _as_numbers(values: Any) -> Array | None:
    """The values as an array, if they are all integers or all floats and NumPy holds them exactly."""
    if isinstance(values, range) and max(abs(values.start), abs(values.stop)) < PAST_INT64:
        return np.arange(values.start, values.stop, values.step)
    if hasattr(values, "dtype"):
        array = np.asarray(values) if values.dtype.kind in "iuf" else None
        if array is not None and array.dtype == np.float32:  # widened as it stands, 1.1 would be 1.10000002
            return array.astype(str).astype(float)
        return array
    types = set(map(type, values))
    if types == {float} or (types == {int} and min(values) >= 0 and max(values) < PAST_INT64):
        return np.array(values)
    return None


@dataclass
class Field(Generic[T]):
    """A quantity of some `kind`, or whatever `convert` makes of the input."""

    label: str
    kind: Kind | None = NUMBER
    _: KW_ONLY
    default: object = REQUIRED
    positive: bool = False  # otherwise zero is allowed too
    most: float = float("inf")
    span: tuple[float, float] | None = None  # the usual range, which a slider covers
    convert: Callable[[Any], object] | None = None
    view: Callable[[Any], object] | None = None  # what the attribute gives for the stored value
    name: str = ""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    @overload
    def __get__(self, record: None, owner: type) -> Self: ...
    @overload
    def __get__(self, record: "Record", owner: type) -> T: ...
    def __get__(self, record: "Record | None", owner: type) -> Any:
        if record is None:
            return self
        value = record._values[self.name]
        return value if self.view is None or value is None else self.view(value)

    def parse(self, value: object) -> Any:
        return self.convert(value) if self.convert else self.number(value)

    def number(self, value: object) -> float:
        assert self.kind
        number = self.kind.parse(value)
        if not self.allows(number):
            least = "above 0" if self.positive else "0 or more"
            bound = f"at most {self.kind.show(self.most)}" if number > self.most else least
            raise InputError(f"must be {bound}, not {value}")
        return number

    def is_number(self, value: object) -> bool:
        """False for what `convert` makes something else of. What cannot be read is left to `column`."""
        try:
            return value is not None and isinstance(self.parse(value), int | float)
        except InputError:
            return True

    def allows(self, number: float) -> bool:
        return (number > 0 if self.positive else number >= 0) and number <= self.most

    def column(self, values: Any, where: Callable[[int], str]) -> Array:
        """Many values as one int64 or float64 array. `where` names a position for the error."""
        assert self.kind
        array = _as_numbers(values)
        edges = () if array is None else (array.min().item(), array.max().item())
        if array is not None and all(self.allows(edge) and edge < PAST_INT64 for edge in edges):
            if array.dtype.kind != "f" or (array == np.floor(array)).all():
                return array.astype(np.int64, copy=False)
            if not self.kind.whole:
                return array.astype(np.float64, copy=False)
        return self._each(values.tolist() if hasattr(values, "iloc") else values, where)

    def _each(self, values: Iterable[object], where: Callable[[int], str]) -> Array:
        """Text, and numbers that may be refused, are read one by one."""
        known: dict[object, float] = {}
        numbers, problems = [], []
        for position, value in enumerate(values):
            key = value if type(value) is str else repr(value)
            try:
                if key not in known:
                    known[key] = self.fixed_width(self.number(value))
                numbers.append(known[key])
            except InputError as error:
                problems.append(f"{where(position)}: {error}")
                if len(problems) == 5:
                    break
        refuse(problems)
        return np.array(numbers)

    def fixed_width(self, number: float) -> float:
        """The number as an array can hold it."""
        if number < PAST_INT64:
            return number
        if number > 1e300 or (self.kind and self.kind.whole):
            raise InputError(f"{number} is past int64, which tables hold; calculate() is exact at any size")
        return float(number)

    def show(self, value: Any) -> str:
        if isinstance(value, Mapping):
            between = ", " if self.kind else "; "
            return between.join(f"{key}: {self.show(item)}" for key, item in value.items())
        if isinstance(value, str):
            return value
        if isinstance(value, tuple):
            return f"{len(value):,} × {human.span(value, self.show)}"
        return self.kind.show(value) if self.kind else str(value)


def argument(name: str, value: object, kind: Kind, **bounds: Any) -> Any:
    """A function's argument, read and checked as a field would be."""
    with located(name):
        return Field[Any](name, kind, **bounds).number(value)


class Record:
    """A value: it compares, hashes and never changes. `replace` makes another."""

    fields: ClassVar[dict[str, Field[Any]]] = {}
    _defaults: ClassVar[dict[str, object]]
    _given: dict[str, Any]  # as parsed
    _values: dict[str, Any]  # of every field

    def __init_subclass__(cls) -> None:
        own = {name: field for name, field in vars(cls).items() if isinstance(field, Field)}
        cls.fields = own | {name: field for name, field in cls.fields.items() if name not in own}
        cls._defaults = {name: field.default for name, field in cls.fields.items()}
        parameters = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=field.default)
            for name, field in cls.fields.items()
        ]
        cls.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]

    def __init__(self, /, *values: object, **fields: object) -> None:
        positional = dict(zip(self.fields, values, strict=False))
        if len(values) > len(self.fields) or positional.keys() & fields.keys():
            raise InputError(f"{type(self).__name__} takes {', '.join(self.fields)}, once each")
        self._fill(*self._parsed(positional | fields))

    def _fill(self, given: dict[str, Any], problems: Sequence[str]) -> None:
        """Take the parsed fields, or report all that is wrong with them at once."""
        filled = self.filled(given)
        refuse([*problems, *self.missing(filled)])
        self.__dict__.update(_given=given, _values=filled)
        refuse(self.conflicts())

    @classmethod
    def _parsed(cls, fields: Mapping[str, object]) -> tuple[dict[str, Any], list[str]]:
        """The fields that have a value, and every problem. One that cannot be read is None."""
        given, problems = {}, []
        for name, value in fields.items():
            if name not in cls.fields:
                problems.append(unknown(name, cls.fields))
            elif value is not None:
                try:
                    given[name] = cls.fields[name].parse(value)
                except InputError as error:
                    given[name] = None
                    problems.append(f"{name}: {error}")
        return given, problems

    @classmethod
    def filled(cls, given: Values) -> dict[str, Any]:
        """Every field's value: as given, or else its default."""
        return {**cls._defaults, **given}

    @classmethod
    def missing(cls, filled: Values) -> list[str]:
        return [f"{name}: is missing" for name, value in filled.items() if value is REQUIRED]

    def conflicts(self) -> list[str]:
        """What is wrong between fields that are each right alone."""
        return []

    @property
    def given(self) -> tuple[str, ...]:
        """The fields that were given, as opposed to defaulted or derived."""
        return tuple(name for name in self.fields if name in self._given)

    def replace(self, /, **changes: object) -> Self:
        """A copy with these fields changed. None returns a field to its default."""
        return type(self)(**(self._given | changes))

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"a {type(self).__name__} is frozen; use .replace({name}=...)")

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._values == other._values

    def __hash__(self) -> int:
        return hash(tuple(self._values.values()))

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={self._given[name]!r}" for name in self.given)
        return f"{type(self).__name__}({fields})"
