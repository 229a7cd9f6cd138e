"""Controls whose `.value` is a field's own value, while they show and take human units."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import ipywidgets as w
import numpy as np
import traitlets

from ..basics import units
from ..basics.errors import InputError, refuse
from ..basics.fields import Field
from .wording import unit_of, with_unit

_STOPS: dict[str, list[float]] = {
    "vector_dimensions": [32, 64, 128, 256, 384, 512, 768, 1024, 1536, 2048, 3072, 4096, 8192],
    "bytes_per_component": sorted(set(units.COMPONENT_BYTES.values())),
}
_HUGE = 1e300  # whole numbers far past this overflow when they are formatted
_STEPS = (1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10)


def refuse_unread(values: Mapping[str, object]) -> None:
    """A control holds an error where it could make nothing of what was typed."""
    refuse([f"{name}: {value}" for name, value in values.items() if isinstance(value, InputError)])


class Control(w.HBox):  # type: ignore[misc]
    """A labelled input. What was typed stays in `.value` even if it is wrong, so the explorer can say why."""

    value = traitlets.Any(allow_none=True)

    def __init__(self, label: str, value: object, inputs: Sequence[w.Widget]) -> None:
        self._showing = False
        self.label, self.note = label, ""  # the note is on how the last input was read
        caption = w.Label(label, tooltip=label).add_class("mn-caption")
        super().__init__([caption, *inputs])
        self.add_class("mn-control")
        self.value = value
        self.observe(lambda _: self._refresh(), "value")
        self._refresh()

    def _refresh(self) -> None:
        self._showing = True
        try:
            self.show()
        finally:
            self._showing = False

    def _entered(self, value: object) -> None:
        if not self._showing:
            self.value = value
            self._refresh()

    def show(self) -> None:
        """Make the inputs show `.value`."""


def _rounded_digits(number: float, coarsely: bool) -> str:
    """To two digits or, where a slider spans many decades, to one of ten steps in each."""
    if coarsely and number:
        decade = 10 ** math.floor(math.log10(number))
        number = min((step * decade for step in _STEPS), key=lambda near: abs(near - number))
    return f"{number:.2g}"


def stops(field: Field[Any], span: tuple[float, float]) -> list[float]:
    """Round values for a slider: every one, evenly spaced, or on a log scale where they span decades."""
    assert field.kind
    low, high = map(float, span)
    if field.name in _STOPS:
        return _STOPS[field.name]
    if field.kind.whole and high - low <= 200:
        return list(range(math.ceil(low), int(high) + 1))
    logarithmic = high >= 20 * low > 0 or (field.kind.whole and not low)
    rough = np.geomspace(low or 1, high, 80) if logarithmic else np.linspace(low, high, 51)
    rounded: set[float] = set()
    if low == 0 or (logarithmic and not field.positive):
        rounded.add(0)  # which a log scale never reaches
    for value in rough.tolist():
        # Round in the unit that is shown: 1.5 GiB, 40 min.
        text = field.kind.show(round(value) if field.kind.whole else value)
        text = re.sub(
            r"^[\d.,e-]+",
            lambda digits: _rounded_digits(float(digits[0].replace(",", "")), high > 1000 * low > 0),
            text,
        )
        rounded.add(field.kind.parse(text) if not field.kind.whole else math.ceil(field.kind.exact(text)))
    return sorted(value for value in rounded if field.allows(value))


class _Slider(w.IntSlider):  # type: ignore[misc]
    """Tells a move made in the browser from one made in Python."""

    is_dragged = False

    def set_state(self, sync_data: Mapping[str, object]) -> None:
        self.is_dragged = True
        try:
            super().set_state(sync_data)
        finally:
            self.is_dragged = False


class Entry(Control):
    """A box to type in, with a slider if the field has a span. Blank means "not given"."""

    def __init__(self, field: Field[Any], value: object, span: tuple[float, float] | None = None) -> None:
        self.field = field
        span = span or field.span
        self.stops = stops(field, span) if span else []
        self._unread = ""  # what was typed, while `.value` is an error
        self._unit = ""  # the one on show, which a bare number takes
        self.text = w.Text(continuous_update=False, placeholder="not set")
        self.slider = _Slider(max=max(0, len(self.stops) - 1), readout=False)
        self.text.observe(lambda change: self._typed(change["new"].strip()), "value")
        self.slider.observe(lambda change: self._entered(self.stops[change["new"]]), "value")
        super().__init__(field.label, value, [self.slider, self.text] if span else [self.text])

    def _typed(self, text: str) -> None:
        if self._showing:
            return
        value: object = text or None
        try:
            if self.field.kind:
                text, self.note = with_unit(text, self.field.kind, self._unit)
                value = text or None
        except InputError as error:
            value, self._unread = error, text
        self._entered(value)
        self.note = ""

    @traitlets.validate("value")
    def _parsed(self, proposal: Mapping[str, Any]) -> object:
        try:
            return self.field.number(proposal["value"]) if self.field.kind else proposal["value"]
        except InputError:
            return proposal["value"]

    def show(self) -> None:
        number = isinstance(self.value, int | float) and self.field.allows(self.value) and self.value < _HUGE
        if number:
            self.text.value = self.field.show(self.value)
            self._unit = unit_of(self.text.value)
        elif self.value is None:
            self.text.value = self._unit = ""
        else:
            self.text.value = self._unread if isinstance(self.value, InputError) else str(self.value)
        if number and self.stops:
            self.slider.value = min(range(len(self.stops)), key=lambda i: abs(self.stops[i] - self.value))


class Choice(Control):
    """A drop-down list of names, each of which stands for a value."""

    def __init__(self, label: str, options: Mapping[str, object], value: object) -> None:
        self.options = dict(options)
        self.dropdown = w.Dropdown(options=list(options))
        self.dropdown.observe(lambda change: self._entered(self.options.get(change["new"])), "value")
        super().__init__(label, value, [self.dropdown])

    def show(self) -> None:
        self.dropdown.value = next(
            (name for name, value in self.options.items() if value == self.value), None
        )
