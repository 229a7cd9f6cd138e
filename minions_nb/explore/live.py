"""The one live figure: controls above, and a chart that is redrawn as they move."""

import asyncio
import threading
import time
from base64 import b64encode
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import ipywidgets as w
from matplotlib.figure import Figure

from ..basics.errors import InputError
from ..basics.progress import in_a_kernel, passing_output, status_line
from ..basics.stills import HAS_STILL, WIDGET_VIEW
from ..plot.canvas import SCREEN_DPI, WIDTH_INCHES
from ..plot.chart import Chart
from ..plot.redrawing import LiveCanvas
from ..plot.style import styled
from .controls import Control, Entry
from .wording import as_html, labelled

_WIDTH_PIXELS = WIDTH_INCHES * SCREEN_DPI
_LOOK = Path(__file__).with_name("look.css")
_MOST_ON_SHOW = 6  # controls: three rows leave room for the chart in a laptop's window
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
        buttons: Each button under the controls, by its words.
    """

    has_preview = False  # whether `make_preview` is worth showing during a drag

    def __init__(
        self,
        controls: Mapping[str, Control],
        changes: dict[str, Any] | None = None,
        tools: Sequence[w.Widget] = (),
        sheet: tuple[str, Callable[[], str]] | None = None,
    ) -> None:
        """`tools` go under the controls. `sheet` is a button's words, and the HTML that it shows."""
        self.controls = dict(controls)
        self.changes = {} if changes is None else changes
        self._shown: Chart | None = None
        self._figure: Figure | None = None
        self._error: str | None = None
        self._is_preview = self._following = self._slow = self._slow_in_full = False
        self._settling: asyncio.TimerHandle | None = None
        self._note, self._seconds = "", 0.0
        self._lock = threading.RLock()  # a kernel may run cells and widgets on different threads
        self._canvas = lru_cache(maxsize=16)(LiveCanvas)
        self._sheet_html = sheet[1] if sheet else str
        super().__init__(self._laid_out(tools, sheet[0] if sheet else None))
        self.add_class("mn-explorer")
        self.put_first(())
        for name, control in controls.items():
            control.observe(lambda change, name=name: self._moved(name, change["new"]), "value")
        self._update(preview=self.has_preview)
        self._slow_in_full = self._slow or self._seconds > _SLOW_SECONDS / 4
        self._pace(slow=False)  # the first picture pays for imports

    def _laid_out(self, tools: Sequence[w.Widget], sheet_words: str | None) -> list[w.Widget]:
        self.image = w.Image(format="svg+xml").add_class("mn-picture")
        self.message, self.status = w.HTML().add_class("mn-message"), w.HTML().add_class("mn-status")
        self.sheet = w.HTML().add_class("mn-sheet")
        self._panel = w.Box().add_class("mn-controls")
        self._more = w.ToggleButton(description="More controls")
        self._more.observe(lambda _: self._fold(), "value")
        self._sheet_button = w.ToggleButton(description=sheet_words or "")
        self._sheet_button.observe(lambda _: self._show_result(), "value")
        bar = [self._more] if len(self.controls) > _MOST_ON_SHOW else []
        bar += [self._sheet_button, *tools] if sheet_words else tools
        self.buttons = {one.description: one for one in bar if isinstance(one, w.Button | w.ToggleButton)}
        look = w.HTML(f"<style>{_LOOK.read_text('utf-8')}</style>", layout={"display": "none"})
        under = [self.status, self.message, self.sheet, self.image]
        return [look, self._panel, w.HBox(bar).add_class("mn-bar"), *under]

    def put_first(self, names: Iterable[str]) -> None:
        """Show these controls ahead of the others, of which the last are folded away."""
        self._order = list(dict.fromkeys([*names, *self.controls]))
        self._fold()

    def _fold(self) -> None:
        names = self._order if self._more.value else self._order[:_MOST_ON_SHOW]
        self._panel.children = [self.controls[name] for name in names]

    @property
    def on_show(self) -> list[str]:
        """The names of the controls that are not folded away."""
        return self._order[: len(self._panel.children)]

    def say(self, text: str) -> None:
        self.status.value = as_html(text)

    @property
    def labels(self) -> dict[str, str]:
        return {name: control.label for name, control in self.controls.items()}

    def in_screen_words(self, message: InputError | str) -> str:
        return labelled(str(message), self.labels)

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
        self.show_values({name: value for name, value in values.items() if self.changes.get(name) is None})

    def show_values(self, values: Mapping[str, object]) -> None:
        """Set controls, without taking that for the user's move."""
        self._following = True
        try:
            for name, value in values.items():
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
            self._update(name, preview=bool(self.has_preview and is_dragged and loop))

    def _settle(self) -> None:
        with self._lock:
            if self._is_preview:
                self._update()

    def _update(self, moved: str | None = None, preview: bool = False) -> None:
        if self._settling:
            self._settling.cancel()
        if self._slow or (self.has_preview and not preview):
            self.say("Working…")
        token = status_line.set(self.say)
        self._shown = self._figure = self._error = self._settling = None
        self._is_preview = False
        try:
            if self.has_preview and self._slow_in_full and moved and not preview:
                self._draw(preview=True)  # something to look at during the wait
            self._draw(preview)
            self._is_preview = preview
            if moved:
                self._note = self._note_after(moved)
        except InputError as error:
            self._shown = self._figure = None
            self._error = self.in_screen_words(error)
        except BaseException as error:
            self._shown = self._figure = None
            self._error = f"Stopped by {type(error).__name__}: {error}"
            raise
        finally:
            status_line.reset(token)
            self._show_result()
            self.say("" if self._error else self._note)
        if self._is_preview and (loop := _running_loop()):
            self._settling = loop.call_later(_REST_SECONDS, self._settle)

    def _note_after(self, moved: str) -> str:
        control = self.controls[moved]
        return " ".join(
            filter(None, [self.note_on(moved), control.note and f"{control.label}: {control.note}"])
        )

    def _draw(self, preview: bool) -> None:
        started = time.monotonic()
        chart = self.make_preview() if preview else self.make_chart()
        self._seconds = time.monotonic() - started
        # Only what each step of a drag must compute sets the pace. A new frame is slow only once.
        if preview or not self.has_preview:
            self._pace(slow=self._seconds > _SLOW_SECONDS)
        else:
            self._slow_in_full = self._seconds > 4 * _SLOW_SECONDS
        title = f"Preview. {chart.finding}" if preview else chart.finding
        with styled():
            canvas = self._canvas(tuple(part.panel for part in chart.parts))
            self.image.value = canvas.svg(chart.parts, title, chart.footer)
        self._shown, self._figure = chart, canvas.figure

    def _show_result(self) -> None:
        """The chart or, in its place, the message or the sheet."""
        self.message.value = as_html(self._error or "")
        self.sheet.value = self._sheet_html() if self._sheet_button.value and not self._error else ""
        self.image.layout.display = "none" if self._error or self.sheet.value else None
        if self._error:
            self.image.value = b""
            folded = self._order[_MOST_ON_SHOW:]
            if any(f"{self.controls[name].label}: " in self._error for name in folded):
                self._more.value = True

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
        view = {"version_major": 2, "version_minor": 0, "model_id": self.model_id}
        if self._is_preview and self._slow_in_full and in_a_kernel():
            # The cell's result must be the answer, so a passing output shows the explorer until it is known.
            with passing_output() as output:
                output({WIDGET_VIEW: view}, {HAS_STILL: True})
                self._settle()
        data: dict[str, object] = {WIDGET_VIEW: view, "text/plain": repr(self)}
        if self.chart is None:
            return data, {HAS_STILL: True}
        picture = b64encode(self.chart.render("png")).decode()
        return data | {"image/png": picture}, {HAS_STILL: True, "image/png": {"width": _WIDTH_PIXELS}}
