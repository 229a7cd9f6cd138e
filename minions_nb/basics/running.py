"""Long work: compiled once and cached, spread over an executor, with a sign of progress."""

import hashlib
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.extending import register_jitable
from tqdm import tqdm

from .arrays import Array
from .errors import expect
from .progress import status

T = TypeVar("T")
R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])

CORES = os.cpu_count() or 1
_CLUSTER_LANES = 64  # batches under way on an executor whose size is not known
_QUIET_SECONDS = 1.0  # work that ends sooner shows no bar
_BATCH_SECONDS = 0.1  # short enough that an interrupt is prompt
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy"}
# Counting references to the arrays that helpers pass on would take nine tenths of a run's time, and Numba
# has no public option that turns it off.
_UNCOUNTED: dict[str, Any] = {"_nrt": False, **_OPTIONS}
# Only compiled code needs a helper compiled. Entry points for Python and C would nearly double the wait.
_helper = partial(register_jitable, no_cfunc_wrapper=True, **_UNCOUNTED)


def inner(function: F) -> F:
    """A helper that compiled functions in the same folder call."""
    return cast(F, numba.njit(error_model="numpy")(function))


def inlined(function: F) -> F:
    """Such a helper that makes no array, and is called for nearly every event."""
    return cast(F, _helper(forceinline=True)(function))


def seldom(function: F) -> F:
    """Such a helper that makes no array, and is best kept out of the loop's way."""
    return cast(F, _helper(forceinline=False)(function))


def record_type(fields: type) -> np.dtype[np.void]:
    """The NumPy record that compiled code sees as an object with these annotated fields."""
    return np.dtype(list(fields.__annotations__.items()), align=True)


def copied(records: Array) -> Array:
    """A copy made as bytes: NumPy would copy records a field at a time."""
    return records.view(np.uint8).copy().view(records.dtype)


class _Notice(event.Listener):
    """Says why there is a wait, if Numba finds nothing in its cache."""

    def __init__(self, stack: ExitStack) -> None:
        self._stack: ExitStack | None = stack

    def on_start(self, event: object) -> None:
        if self._stack:
            say, self._stack = self._stack.enter_context(status()), None
            say("Compiling the simulator. This happens once; it is then cached on disk.")

    def on_end(self, event: object) -> None:
        pass


def _named_for_its_folder(function: Callable[..., Any]) -> Callable[..., Any]:
    """Numba's cache notices a change only in the function's own file, so its name stands for the others."""
    sources = sorted(Path(function.__code__.co_filename).parent.glob("*.py"))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]
    twin = FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
    twin.__qualname__ = f"{function.__qualname__}_{digest}"
    return twin


@cache
def compiled(function: Callable[..., Any], signature: object) -> Callable[..., Any]:
    """Compile on first use. The kit's own code is cached on disk, so only the first kernel waits."""
    if not function.__module__.startswith("minions_nb."):
        # A user's own policy is checked for reading past an array's end.
        return cast(Callable[..., Any], numba.njit(signature, boundscheck=True, **_OPTIONS)(function))
    with ExitStack() as stack:
        stack.enter_context(event.install_listener("numba:compile", _Notice(stack)))
        try:
            dispatcher = numba.njit(signature, cache=True, **_OPTIONS)(_named_for_its_folder(function))
        except (RuntimeError, OSError):  # no folder for the cache can be written
            dispatcher = numba.njit(signature, **_OPTIONS)(function)
        return cast(Callable[..., Any], dispatcher)


_thread = threading.local()


def stop_if_abandoned() -> None:
    """Long work on one of our threads calls this often, so that Ctrl-C does not wait for it."""
    if getattr(_thread, "abandoned", None) and _thread.abandoned.is_set():
        raise CancelledError


class Work:
    """Runs many small jobs in order of result, on threads or on the caller's executor."""

    def __init__(self, label: str, total: int, executor: Executor | None) -> None:
        expect(executor, Executor | None, "an Executor, such as a Dask client's get_executor()")
        self._label, self._total, self._done = label, total, 0
        self._stack = ExitStack()
        self._abandoned = threading.Event()
        threads = ThreadPoolExecutor(
            CORES, initializer=setattr, initargs=(_thread, "abandoned", self._abandoned)
        )
        self.has_callers_executor = executor is not None
        self._executor = executor or self._stack.enter_context(threads)
        self._lanes = 2 * CORES if executor is None else _CLUSTER_LANES
        self._started = time.monotonic()
        self._show: Callable[[str], None] | None = None

    def __enter__(self) -> "Work":
        return self

    def __exit__(self, *error: object) -> None:
        self._abandoned.set()
        self._stack.close()

    def map(self, function: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
        pending: deque[Future[tuple[list[R], float]]] = deque()
        position, size = 0, 1
        try:
            while pending or position < len(items):
                while position < len(items) and len(pending) < self._lanes:
                    batch = items[position : position + min(size, 1 + (len(items) - position) // self._lanes)]
                    pending.append(self._executor.submit(_timed, function, batch))
                    position += len(batch)
                results, seconds = pending.popleft().result()
                size = max(1, int(_BATCH_SECONDS * len(results) / max(seconds, 1e-6)))
                self._advance(len(results))
                yield from results
        finally:
            for future in pending:
                future.cancel()

    def _advance(self, count: int) -> None:
        self._done += count
        if (elapsed_seconds := time.monotonic() - self._started) > _QUIET_SECONDS:
            self._show = self._show or self._stack.enter_context(status())
            # A search can take more runs than it expected, and then only counts them.
            total = self._total if self._done <= self._total else 0
            self._show(tqdm.format_meter(self._done, total, elapsed_seconds, 80, self._label, unit=" runs"))


def _timed(function: Callable[[T], R], batch: Sequence[T]) -> tuple[list[R], float]:
    started = time.monotonic()
    return [function(item) for item in batch], time.monotonic() - started
