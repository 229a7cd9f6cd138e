"""The one live figure: controls above, and a chart that is redrawn as they move."""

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


class Explorer(w.VBox):  # type: ignore[misc]
    """Controls, and the chart that a subclass's `make_chart` makes of them.

    Attributes:
        controls: A control for each input, by name.
        changes: Only the inputs that the user has set, so that the rest stay derived.
        chart: The chart on show, or None when the inputs are impossible.
        figure: Its live matplotlib figure, which later charts may reuse.
        error: The message that stands in the chart's place when the inputs are impossible.
        image: The widget that holds the whole picture, as SVG.
    """

    def __init__(self, controls: Mapping[str, Control]) -> None:
        self.controls = dict(controls)
        self.changes: dict[str, Any] = {}
        self.chart: Chart | None = None
        self.figure: Figure | None = None
        self.error: str | None = None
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
        if not self._following:
            self.changed(name, value)
            self._update()

    def _update(self) -> None:
        if self._slow:
            self.status.value = "Working…"
        token = status_line.set(lambda text: setattr(self.status, "value", text))
        self.chart = self.figure = self.error = None
        try:
            started = time.monotonic()
            chart = self.make_chart()
            # Drawing does not count: a new frame is slow only once, and must not stop a drag.
            self._pace(slow=time.monotonic() - started > _SLOW_SECONDS)
            with styled():
                canvas = self._canvas(tuple(part.panel for part in chart.parts))
                self.image.value = canvas.svg(chart.parts, chart.finding, chart.footer)
            self.chart, self.figure = chart, canvas.figure
        except InputError as error:
            self.error = str(error)
        except BaseException as error:
            self.error = f"Stopped by {type(error).__name__}: {error}"
            raise
        finally:
            status_line.reset(token)
            self._show_error()

    def _show_error(self) -> None:
        style = f"color:{RED};white-space:pre-wrap;line-height:1.5;padding:2em 0"
        # Each dollar stands in its own element, so that no pair of them is typeset as maths.
        text = escape(self.error or "").replace("$", "<span>$</span>")
        self.message.value = (
            f"<div class='tex2jax_ignore mathjax_ignore' style='{style}'>{text}</div>" if text else ""
        )
        self.image.layout.display = "none" if text else None
        self.status.value = ""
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
