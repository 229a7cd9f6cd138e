"""The sweep explorer: a heat map over two fields, whose own sliders move the scenario's mark."""

from collections.abc import Collection
from contextlib import suppress
from typing import Any

import numpy as np

from .. import plot, sweeps
from ..basics import units
from ..basics.errors import InputError, unknown
from ..plot.chart import Chart
from ..read.files import PathLike
from ..scenario.scenario import Scenario, as_scenario
from ..sensitivity import sensitivity
from . import idle
from .controls import Choice, stops
from .drafts import Draft, slider_span
from .scenarios import ScenarioExplorer, budget_fields

_SCHEDULES = ("Sat-Sun", "Mon-Fri 19:00-07:00", "Mon-Fri 19:00-07:00; Sat-Sun", "always")


def _axis(s: Scenario, name: str) -> list[float]:
    """Up to about 30 of a slider's stops, with both its ends."""
    low, high = slider_span(s, name) or (0, 1)
    every = stops(Scenario.fields[name], (low, high))
    if (
        Scenario.fields[name].kind is units.TOKENS
    ):  # a rounded end could leave a record longer than its context
        every = sorted({min(max(stop, low), high) for stop in every})
    return sorted({*every[:: 1 + len(every) // 30], every[-1]})


def _schedule_axis(s: Scenario) -> dict[str, str | None]:
    """Some usual schedules, and the scenario's own."""
    return {schedule: schedule for schedule in _SCHEDULES} | {s.schedule or "as listed": s.schedule}


def _default_axes(s: Scenario, names: Collection[str], x: str | None, y: str | None) -> tuple[str, str]:
    """With a throughput, the quantities that move the earliest finish most."""
    ranked = ["shared_bytes_per_second"]
    if s.has_throughput:
        with suppress(InputError):  # the map will say what is wrong
            ranked = [
                name for name in sensitivity(s).index if name in names and name not in ("records", "schedule")
            ]
    x = x or next(name for name in ("records", *ranked) if name != y)
    return x, y or next(name for name in (*ranked, "records") if name != x)


class SweepExplorer(ScenarioExplorer):
    def __init__(self, draft: Draft, x: str | None, y: str | None) -> None:
        s = draft.base
        fields = list(dict.fromkeys([*budget_fields(s), "workers", "model_download_bytes"]))
        names = [name for name in fields if name != "deadline_seconds" and name in Scenario.fields]
        x, y = _default_axes(s, names, x, y)
        for name in (x, y):
            if name not in names:
                why = idle.in_budget(s, name, ()) if name in Scenario.fields else None
                raise InputError(f"{name}: {why}" if why else unknown(name, names))
        labels = {Scenario.fields[name].label: name for name in names}
        self._choices = {"x": Choice("Across", labels, x), "y": Choice("Up", labels, y)}
        self._numbers = {name: _axis(s, name) for name in names if name != "schedule"}
        self._axes = (x, y)
        super().__init__(draft, fields, self._map, idle.in_budget, self._choices)
        self.put_first(["x", "y", x, y])

    def changed(self, name: str, value: object) -> None:
        if name not in self._choices:
            super().changed(name, value)
            return
        self._axes = (self._choices["x"].value, self._choices["y"].value)
        self.put_first(["x", "y", *(axis for axis in self._axes if axis in self.controls)])

    def _axis_for(self, s: Scenario, name: str) -> Any:
        """An axis reaches as far as the scenario, so that its mark is always on the map."""
        if name == "schedule":
            return _schedule_axis(s)
        values, now = self._numbers[name], getattr(s, name)
        return np.array(values if now is None or values[0] <= now <= values[-1] else sorted([*values, now]))

    def _is_unmarked(self, s: Scenario) -> bool:
        """The chart places a scenario by its fields, and a fleet's own schedules are not one."""
        return "schedule" in self._axes and s.source("schedule") == "the fleet"

    def _map(self, s: Scenario) -> Chart:
        x, y = self._axes
        if x == y or not {x, y} <= set(self._choices["x"].options.values()):
            raise InputError("Choose two different fields for the axes")
        if "schedule" in self._axes and s.source("schedule") == "default":
            s = s.replace(schedule="always")
        grid = sweeps.sweep(s, **{name: self._axis_for(s, name) for name in self._axes})
        return plot.sweep(grid, x, y, current=None if self._is_unmarked(s) else s)

    def note_on(self, name: str) -> str:
        if name in self._axes and self._is_unmarked(self._on_show):
            label = self.controls[name].label
            return f"{label}: is an axis, so it moves only the scenario's mark; type a schedule to see that"
        if name == "model_resident_bytes" and name not in self._axes:
            return self.in_screen_words(
                f"{name}: moves the map only when it changes which Macs can take part"
            )
        return super().note_on(name)


def sweep(
    scenario: Scenario, x: str | None = None, y: str | None = None, *, save_to: PathLike | None = None
) -> SweepExplorer:
    """A heat map of the bound over any two fields. Their sliders move the mark, and the others the map.

    It starts with records against the link. With a throughput it maps the earliest finish, and starts
    with records against the input that moves it most.
    """
    return SweepExplorer(Draft(as_scenario(scenario), save_to), x, y)
