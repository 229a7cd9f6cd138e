"""The plan explorer: change one job at a time, or the order, and see who stays on the Macs."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

import pandas as pd

from .. import plot
from ..basics.errors import InputError, expect, located
from ..plot.chart import Chart
from ..read.files import PathLike
from ..scenario.scenario import Scenario, ScenarioLike, as_scenario
from .controls import Choice, Control, Entry
from .live import Explorer
from .scenarios import PREVIEW_RUNS, slider_span

if TYPE_CHECKING:  # importing it would load Numba for every explorer
    from ..deadline.plans import Plan

_FIELDS = ("records", "deadline_seconds", "throughput_scale")


def _entry(name: str, jobs: Sequence[Scenario]) -> Entry:
    """One slider serves every job, so its range holds them all."""
    ends = [end for s in jobs for end in slider_span(s, name) or ()]
    return Entry(Scenario.fields[name], getattr(jobs[0], name), (min(ends), max(ends)))


class PlanExplorer(Explorer):
    """`.plan` is the plan of `.scenarios` in `.order`, and `.scenario` is the chosen job."""

    def __init__(self, jobs: Mapping[str, ScenarioLike], order: Sequence[str] | None, runs: int) -> None:
        from ..deadline.plans import plan

        # Choosing another job changes no input, so it should not wait for a new plan.
        self._planned = lru_cache(maxsize=8)(lambda jobs, order, runs: plan(dict(jobs), order, runs))
        expect(jobs, Mapping, "the jobs by name, such as {'backfill': s}")
        if not jobs:
            raise InputError("a plan needs at least one job")
        with located("order"):
            expect(order, list | tuple | pd.Index | None, "a list of the jobs' names")
        self._base, self._runs = {}, runs
        for name, job in jobs.items():
            with located(name):
                self._base[name] = as_scenario(job)
        self._edits: dict[str, dict[str, object]] = {name: {} for name in jobs}
        self.order = [] if order is None else list(order)
        self.has_preview = runs > PREVIEW_RUNS
        names = list(jobs)
        firsts = {"by deadline": None} | {f"{name} first": name for name in names}
        controls: dict[str, Control] = {
            "job": Choice("Job", {str(name): name for name in names}, names[0]),
            **{name: _entry(name, list(self._base.values())) for name in _FIELDS},
            "order": Choice("Order", firsts, next(iter(self.order), None)),
        }
        super().__init__(controls)

    @property
    def scenarios(self) -> dict[str, Scenario]:
        scenarios = {}
        for name, s in self._base.items():
            with located(name):
                scenarios[name] = s.replace(**self._edits[name])
        return scenarios

    @property
    def scenario(self) -> Scenario:
        return self.scenarios[self.controls["job"].value]

    @property
    def plan(self) -> "Plan":
        return self._plan(self._runs)

    def _plan(self, runs: int) -> "Plan":
        return self._planned(tuple(self.scenarios.items()), tuple(self.order), runs)

    def changed(self, name: str, value: object) -> None:
        job, first = self.controls["job"].value, self.controls["order"].value
        if name == "job":
            self.follow({field: getattr(self._base[job], field) for field in _FIELDS} | self._edits[job])
        elif name == "order":
            self.order = [] if first is None else list(dict.fromkeys([first, *self.order]))
        else:
            self._edits[job][name] = value

    def make_chart(self) -> Chart:
        return plot.plan(self.plan)

    def make_preview(self) -> Chart:
        return plot.plan(self._plan(PREVIEW_RUNS))

    def note_on(self, name: str) -> str:
        job = self.controls["job"].value
        return f"{job}: {self.plan.rows[job].reason}" if name == "job" else ""


def plan(
    scenarios: Mapping[str, ScenarioLike],
    order: Sequence[str] | None = None,
    runs: int | None = None,
    *,
    save_to: Mapping[str, PathLike] | None = None,
) -> PlanExplorer:
    """The fleet's calendar as a job's records, deadline and rates change, or the order.

    Each job keeps its changes. The job that is put first goes ahead of those that were put first before.
    It shows what `plan` gives with these `runs` (200). During a drag it previews with fewer.
    """
    from ..deadline.forecasts import RUNS, checked_runs

    return PlanExplorer(scenarios, order, checked_runs(RUNS if runs is None else runs))
