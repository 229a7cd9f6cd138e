"""A policy's settings in compiled code: an array of floats whose entries also have names.

The names are part of the array's Numba type, so `settings.kp` compiles to a plain index.
"""

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, Protocol, TypeAlias, cast

import numba
import numpy as np
from numba import extending

from ...basics.arrays import Floats
from ...basics.running import compiled
from .readings import DECIDE, Decide, Pipeline, Stages

Positions: TypeAlias = tuple[tuple[str, int], ...]  # each name, and its index in the array


class Settings(Protocol):
    """What `decide` is given: `settings.kp` and `settings[0]` both work."""

    def __getattr__(self, name: str) -> float: ...
    def __getitem__(self, index: int) -> float: ...


class _NamedArray(numba.types.Array):
    """Numba's type for Settings. A slice of it, or arithmetic on it, gives a plain array."""

    def __init__(self, positions: Positions) -> None:
        self.positions = positions
        super().__init__(numba.float64, 1, "C", name=f"settings({', '.join(dict(positions))})")

    @property
    def key(self) -> tuple[Any, ...]:
        return super().key, self.positions

    @property
    def mangling_args(self) -> tuple[str, tuple[str, ...]]:
        # Functions compiled for two orders of the same names must not share a symbol.
        return "Settings", tuple(f"{name}_{index}" for name, index in self.positions)


extending.register_model(_NamedArray)(extending.models.ArrayModel)


def _drop_names(context: object, builder: object, named: object, plain: object, array: object) -> object:
    """Numba's code for passing settings where a plain array is expected: the data is the same."""
    return array


extending.lower_cast(_NamedArray, numba.types.Array)(_drop_names)


def in_order(names: Iterable[str], first: int = 0) -> Positions:
    return tuple((name, index) for index, name in enumerate(names, first))


@cache
def by_name(positions: Positions) -> Callable[[Settings | Floats], Settings]:
    """A function for compiled code that gives an array these names.

    An array that already has them all keeps its own order: it comes from a subclass.
    """
    names = dict(positions).keys()
    for name in names:
        _add_attribute(name)

    def label(typing_context: object, array: numba.types.Array) -> object:
        has_names = isinstance(array, _NamedArray) and names <= dict(array.positions).keys()
        named = array if has_names else _NamedArray(positions)
        return named(array if has_names else numba.float64[::1]), _same_array

    return cast(Callable[[Settings | Floats], Settings], extending.intrinsic(label))


def _same_array(context: Any, builder: object, signature: Any, arguments: list[object]) -> object:
    """Numba's code for a change of type alone. The caller owns what is returned."""
    context.nrt.incref(builder, signature.return_type, arguments[0])
    return arguments[0]


@cache
def _add_attribute(name: str) -> None:
    if hasattr(np.ndarray, name):  # Numba's own array functions need `size`, `shape` and the like
        return

    def getter(settings):  # type: ignore[no-untyped-def]  # Numba wants it to match the lambda
        index = dict(settings.positions).get(name)
        if index is None:
            raise numba.TypingError(f"Unknown attribute {name!r} of type {settings}")
        return lambda settings: settings[index]

    extending.overload_attribute(_NamedArray, name)(getter)


def _copy(settings):  # type: ignore[no-untyped-def]
    """A copy keeps the names, so that a policy can change one and hand it to an inherited `decide`."""
    label = by_name(settings.positions)
    return lambda settings: label(settings[:].copy())


extending.overload_method(_NamedArray, "copy")(_copy)


@cache
def compiled_with_names(decide: Callable[..., None], positions: Positions) -> Decide:
    """A user's `decide`, behind the signature that the simulator calls."""
    label = by_name(positions)
    named_decide = compiled(decide, numba.void(_NamedArray(positions), *DECIDE.args[1:]))

    def call(settings: Floats, stages: Stages, pipeline: Pipeline, state: Floats) -> None:
        named_decide(label(settings), stages, pipeline, state)

    return cast(Decide, numba.njit(DECIDE, nogil=True)(call))
