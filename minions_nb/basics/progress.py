"""Passing messages about long work: in an explorer, a notebook or a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from tqdm import tqdm

WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"

# An explorer points this at its own status line.
status_line: ContextVar[Callable[[str], None] | None] = ContextVar("status_line", default=None)


@contextmanager
def status() -> Iterator[Callable[[str], None]]:
    """A line that is rewritten in place, and is gone afterwards."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if (show := status_line.get()) is not None:
        yield show
    elif hasattr(shell, "kernel"):
        from IPython.display import publish_display_data
        from ipywidgets import Label

        label = Label()
        # With no text form, nbval passes over it: it appears only on some runs.
        publish_display_data(
            {WIDGET_VIEW: {"version_major": 2, "version_minor": 0, "model_id": label.model_id}}
        )
        try:
            yield lambda text: setattr(label, "value", text)
        finally:
            label.layout.display = "none"
    else:
        with tqdm(bar_format="{desc}", leave=False, disable=None) as line:
            yield line.set_description_str
