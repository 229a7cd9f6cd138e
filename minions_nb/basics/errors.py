"""The one error that bad input raises, and helpers that word it."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from types import UnionType


class InputError(ValueError):
    """Input that cannot be used. The message names the field, or the file and row."""

    def _render_traceback_(self) -> list[str]:
        # IPython's documented hook: it shows this in place of a traceback through the library.
        return [f"InputError: {self}"]


@contextmanager
def located(where: object) -> Iterator[None]:
    """Say where an InputError raised in the block comes from."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}") from None


def refuse(problems: Sequence[str], most: int = 30) -> None:
    """Raise one error for all the problems, if there are any."""
    if len(problems) == 1:
        raise InputError(problems[0])
    if problems:
        more = [f"and {len(problems) - most:,} more"] if len(problems) > most else []
        raise InputError("\n- ".join([f"{len(problems):,} problems:", *problems[:most], *more]))


def expect(value: object, kind: type | UnionType | tuple[type, ...], what: str) -> None:
    if not isinstance(value, kind):
        raise InputError(f"expected {what}, not {type(value).__name__}")


def unknown(name: object, known: Iterable[str], what: str = "field") -> str:
    nearest = get_close_matches(str(name).lower(), list(known), n=1, cutoff=0.5)
    return f"unknown {what} {name!r}" + (f"; did you mean {nearest[0]!r}?" if nearest else "")


def listed(items: Iterable[object], most: int = 8, between: str = ", ") -> str:
    names = [str(item) for item in items]
    return between.join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")
