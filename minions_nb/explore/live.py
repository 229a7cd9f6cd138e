"""The one live figure: controls above, and a chart that is redrawn as they move."""

import asyncio
import threading
import time
from base64 import b64encode
from collections.abc import Mapping
from functools import lru_cache
from html import escape
from typing import Any

import ipywidgets as w
from matplotlib.figure import Figure

from ..basics.errors import InputError
from ..basics.progress import status_line
from ..plot.canvas import SCREEN_DPI, WIDTH_INCHES
from ..plot.chart import Chart
from ..plot.redrawing import LiveCanvas
from ..plot.style import RED, styled
from .controls import Control, Entry

_WIDTH_PIXELS = WIDTH_INCHES * SCREEN_DPI
_SLOW_SECONDS = 0.25  # past this, say "Working…" and follow a slider only when it is let go
_REST_SECONDS = 0.4  # a drag that pauses for so long gets its answer


def _running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


class Explorer(w.VBox):  # type: ignore[misc]
    """Controls, and the chart that a subclass's `make_chart` makes of them.

    Attributes:
        controls: A control for each input, by name.
        changes: Only the inputs that the user has set, so that the rest stay derived.
        chart: The chart of the current inputs, never a preview; or None when they are impossible.
        figure: Its live matplotlib figure, which later charts may reuse.
        error: The message that stands in the chart's place when the inputs are impossible.
        image: The widget that holds the whole picture, as SVG.
    """

    has_preview = False  # whether `make_preview` is worth showing during a drag

    def __init__(self, controls: Mapping[str, Control]) -> None:
        self.controls = dict(controls)
        self.changes: dict[str, Any] = {}
        self._shown: Chart | None = None
        self._figure: Figure | None = None
        self._error: str | None = None
        self._settling: asyncio.TimerHandle | None = None  # set while a preview is on show
        self._note = ""
        self._lock = threading.RLock()  # a kernel may run cells and widgets on different threads
        self.image = w.Image(format="svg+xml", layout={"max_width": "100%", "width": f"{_WIDTH_PIXELS}px"})
        self.message, self.status = w.HTML(), w.Label(layout={"height": "20px"})
        self._canvas = lru_cache(maxsize=16)(LiveCanvas)
        self._following = self._slow = False
        panel = w.Box(list(controls.values()), layout={"flex_flow": "row wrap", "max_width": "980px"})
        super().__init__([panel, self.status, self.message, self.image])
        for name, control in controls.items():
            control.observe(lambda change, name=name: self._moved(name, change["new"]), "value")
        self._update()
        self._pace(slow=False)  # the first picture pays for imports

    def make_chart(self) -> Chart:
        raise NotImplementedError

    def make_preview(self) -> Chart:
        return self.make_chart()

    def note_on(self, name: str) -> str:
        """What to say under the controls about the one that has just moved."""
        return ""

    @property
    def chart(self) -> Chart | None:
        self._settle()
        return self._shown

    @property
    def figure(self) -> Figure | None:
        self._settle()
        return self._figure

    @property
    def error(self) -> str | None:
        self._settle()
        return self._error

    def follow(self, values: Mapping[str, object]) -> None:
        """Show derived values in the controls that the user has not set."""
        self._following = True
        try:
            for name, value in values.items():
                if self.changes.get(name) is None:
                    self.controls[name].value = value
        finally:
            self._following = False

    def changed(self, name: str, value: object) -> None:
        self.changes[name] = value

    def _moved(self, name: str, value: object) -> None:
        with self._lock:
            if self._following:
                return
            self.changed(name, value)
            control, loop = self.controls[name], _running_loop()
            is_dragged = isinstance(control, Entry) and control.slider.is_dragged
            if self.has_preview and is_dragged and loop:
                self._update(name, preview=True)
                self._settling = loop.call_later(_REST_SECONDS, self._settle)
            else:
                self._update(name)

    def _settle(self) -> None:
        with self._lock:
            if self._settling:
                self._update()

    def _update(self, moved: str | None = None, preview: bool = False) -> None:
        if self._settling:
            self._settling.cancel()
            self._settling = None
        if self._slow or (self.has_preview and not preview):
            self.status.value = "Working…"
        token = status_line.set(lambda text: setattr(self.status, "value", text))
        self._shown = self._figure = self._error = None
        try:
            self._draw(preview)
            if moved:
                self._note = self.note_on(moved)
        except InputError as error:
            self._error = str(error)
        except BaseException as error:
            self._error = f"Stopped by {type(error).__name__}: {error}"
            raise
        finally:
            status_line.reset(token)
            self._show_error()

    def _draw(self, preview: bool) -> None:
        started = time.monotonic()
        chart = self.make_preview() if preview else self.make_chart()
        # Only what each step of a drag must compute sets the pace. A new frame is slow only once.
        if preview or not self.has_preview:
            self._pace(slow=time.monotonic() - started > _SLOW_SECONDS)
        title = f"Preview. {chart.finding}" if preview else chart.finding
        with styled():
            canvas = self._canvas(tuple(part.panel for part in chart.parts))
            self.image.value = canvas.svg(chart.parts, title, chart.footer)
        self._shown, self._figure = chart, canvas.figure

    def _show_error(self) -> None:
        style = f"color:{RED};white-space:pre-wrap;line-height:1.5;padding:2em 0"
        # Each dollar stands in its own element, so that no pair of them is typeset as maths.
        text = escape(self._error or "").replace("$", "<span>$</span>")
        self.message.value = (
            f"<div class='tex2jax_ignore mathjax_ignore' style='{style}'>{text}</div>" if text else ""
        )
        self.image.layout.display = "none" if text else None
        self.status.value = "" if text else self._note
        if text:
            self.image.value = b""

    def _pace(self, slow: bool) -> None:
        if slow != self._slow:
            self._slow = slow
            for control in self.controls.values():
                if isinstance(control, Entry):
                    control.slider.continuous_update = not slow

    def __repr__(self) -> str:
        return f"Explorer: {self.error or repr(self.chart)}"

    def _repr_mimebundle_(self, **options: object) -> tuple[dict[str, object], dict[str, object]]:
        """The widget, with a picture for readers who have no kernel and a text for nbval.

        The picture is a PNG because nbval compares SVG, which depends on a machine's fonts.
        """
        data = {**super()._repr_mimebundle_(**options), "text/plain": repr(self)}
        if self.chart is None:
            return data, {}
        picture = b64encode(self.chart.render("png")).decode()
        return data | {"image/png": picture}, {"image/png": {"width": _WIDTH_PIXELS}}
