"""The plan explorer: change one job at a time, or the order, and see who stays on the Macs."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

import pandas as pd

from .. import plot
from ..basics.errors import InputError, expect, listed, located, refuse, unknown
from ..plot.chart import Chart
from ..read.files import PathLike
from ..scenario.scenario import Scenario, ScenarioLike, as_scenario
from .controls import Choice, Control, Entry
from .drafts import Draft, blank_words, entry_for, lacking, slider_span, value_in
from .savable import SavableExplorer
from .scenarios import PREVIEW_RUNS

if TYPE_CHECKING:  # importing it would load Numba for every explorer
    from ..deadline.plans import Plan

_FIELDS = ("records", "deadline_seconds", "throughput_scale")


def _entries(jobs: Sequence[Scenario]) -> dict[str, Entry]:
    """One slider serves every job, so its range holds them all. What any job lacks has one too."""
    entries = {}
    for name in _FIELDS:
        ends = [end for s in jobs for end in slider_span(s, name) or ()]
        entries[name] = entry_for(jobs[0], name, (min(ends), max(ends)))
    return entries | {name: entry_for(s, name) for s in jobs for name in lacking(s)}


def _drafts(jobs: Mapping[str, ScenarioLike], save_to: Mapping[str, PathLike] | None) -> dict[str, Draft]:
    expect(jobs, Mapping, "the jobs by name, such as {'backfill': s}")
    if not jobs:
        raise InputError("a plan needs at least one job")
    with located("save_to"):
        expect(save_to, Mapping | None, "each job's file by name, such as {'backfill': 'backfill.toml'}")
        refuse([unknown(name, map(str, jobs), "job") for name in save_to or () if name not in jobs])
    drafts = {}
    for name, job in jobs.items():
        with located(name):
            drafts[name] = Draft(as_scenario(job), path := (save_to or {}).get(name))
        if path is None:
            drafts[name].file.name = f"{name}.toml"
    return drafts


class PlanExplorer(SavableExplorer):
    """`.plan` is the plan of `.scenarios` in `.order`. `.scenario` is the chosen job, which Save writes."""

    def __init__(self, drafts: dict[str, Draft], order: Sequence[str] | None, runs: int) -> None:
        from ..deadline.plans import plan

        # Choosing another job changes no input, so it should not wait for a new plan.
        self._planned = lru_cache(maxsize=8)(lambda jobs, order, runs: plan(dict(jobs), order, runs))
        with located("order"):
            expect(order, list | tuple | pd.Index | None, "a list of the jobs' names")
            self.order = [] if order is None else list(order)
            refuse([unknown(name, map(str, drafts), "job") for name in self.order if name not in drafts])
        self._drafts, self._runs, self._first_order = drafts, runs, self.order
        self._job = next(iter(drafts))
        self.draft, self.has_preview = drafts[self._job], runs > PREVIEW_RUNS
        firsts = {"by deadline": None} | {f"{name} first": name for name in drafts}
        self._entries = _entries([draft.base for draft in drafts.values()])
        controls: dict[str, Control] = {
            "job": Choice("Job", {str(name): name for name in drafts}, self._job),
            "order": Choice("Order", firsts, next(iter(self.order), None)),
        }
        super().__init__({**controls, **self._entries})
        self._choose(self._job)

    @property
    def scenarios(self) -> dict[str, Scenario]:
        scenarios = {}
        for name, draft in self._drafts.items():
            with located(name):
                scenarios[name] = draft.scenario
        return scenarios

    @property
    def plan(self) -> "Plan":
        return self._plan(self._runs)

    def _plan(self, runs: int) -> "Plan":
        return self._planned(tuple(self.scenarios.items()), tuple(self.order), runs)

    def changed(self, name: str, value: object) -> None:
        if name == "job":
            self._choose(self.controls["job"].value)
        elif name == "order":
            first = self.controls["order"].value
            self.order = [] if first is None else list(dict.fromkeys([first, *self.order]))
        else:
            self.draft.change(name, value)

    def _choose(self, job: str) -> None:
        if job not in self._drafts:
            raise InputError(unknown(job, map(str, self._drafts), "job"))
        self._job, self.draft = job, self._drafts[job]
        self.changes, self.file_name.value = self.draft.changes, self.draft.file.name
        self.follow_draft()
        self.put_first(
            ["job", "order", *(name for name in lacking(self.draft.base) if name in self.controls)]
        )

    def follow_draft(self) -> None:
        for name, entry in self._entries.items():
            entry.text.placeholder = blank_words(self.draft.base, name)
        self.show_values({name: value_in(self.draft.base, name) for name in self._entries} | self.changes)

    def note_on_saving(self) -> str:
        note = ""
        unsaved = [name for name, draft in self._drafts.items() if draft.has_unsaved_changes]
        if unsaved:
            note += f" Not saved yet: {listed(unsaved)}. Choose each under Job, and save it."
        if self.order != self._first_order:
            note += f" No file holds the order; put order = {self.order!r} in the notebook."
        return note

    def make_chart(self) -> Chart:
        return plot.plan(self.plan)

    def make_preview(self) -> Chart:
        return plot.plan(self._plan(PREVIEW_RUNS))

    def note_on(self, name: str) -> str:
        return f"{self._job}: {self.plan.rows[self._job].reason}" if name == "job" else ""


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

    return PlanExplorer(_drafts(scenarios, save_to), order, checked_runs(RUNS if runs is None else runs))
