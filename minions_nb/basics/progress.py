"""Passing messages about long work: in an explorer, a notebook or a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from uuid import uuid4

from tqdm import tqdm

# An explorer points this at its own status line.
status_line: ContextVar[Callable[[str], None] | None] = ContextVar("status_line", default=None)


def in_a_kernel() -> bool:
    return "IPython" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")


@contextmanager
def passing_output() -> Iterator[Callable[..., None]]:
    """A notebook's output that shows each mime bundle in turn, and is empty afterwards.

    It starts empty too, and nbval reads no update, so an output that only some runs have fails nothing.
    """
    # IPython's `display` sends nothing for an empty bundle.
    publish = sys.modules["IPython"].get_ipython().display_pub.publish
    transient = {"display_id": uuid4().hex}
    publish({}, transient=transient)
    try:
        yield partial(publish, transient=transient, update=True)
    finally:
        publish({}, transient=transient, update=True)


@contextmanager
def status() -> Iterator[Callable[[str], None]]:
    """A line that is rewritten in place, and is gone afterwards."""
    if (show := status_line.get()) is not None:
        yield show
    elif in_a_kernel():
        with passing_output() as output:
            yield lambda text: output({"text/plain": text})
    else:
        with tqdm(bar_format="{desc}", leave=False, disable=None) as line:
            yield line.set_description_str
