"""Results of `simulate`, `compare`, `tune` and `tune_all`: as a section of a review, or as the whole page."""

from collections.abc import Iterator

import pandas as pd

from .. import plot
from ..basics import human
from ..basics.errors import InputError
from ..plot.chart import Chart
from ..scaling.contests import Contest
from ..scaling.pipeline import Stage
from ..scaling.runs import Simulation
from ..scaling.tuning import Tuning
from .decisions import NONE, Decision
from .pages import Page
from .sections import Section

_NOTE = "This is a simulation. It is only as good as the load and the rate per replica that were given."
_NONE_HOLDS = "Deploy none of these policies as they stand"


def _as_list(value: object) -> list[object]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _is_result(item: object) -> bool:
    if isinstance(item, pd.DataFrame):
        return "idle_replica_hours" in item
    return isinstance(item, Simulation | Tuning | Contest)


def are_results(value: object) -> bool:
    return any(map(_is_result, _as_list(value)))


class Results:
    """Everything that was given, by kind."""

    def __init__(self, *values: object) -> None:
        given = [item for value in values if value is not None for item in _as_list(value)]
        for item in given:
            if not _is_result(item):
                kind = type(item).__name__
                raise InputError(f"expected a result of simulate, compare, tune or tune_all, not {kind}")
        self.contests = [item for item in given if isinstance(item, Contest)]
        self.tunings = [item for item in given if isinstance(item, Tuning)]
        self.tables = [item for item in given if isinstance(item, pd.DataFrame)]
        self.runs = [item for item in given if isinstance(item, Simulation)]

    def _charts(self) -> Iterator[Chart]:
        for contest in self.contests:
            yield plot.policies(contest.table, next(iter(contest.tunings.values())).p95_wait_seconds)
        if self.tunings:
            yield plot.frontier(*self.tunings)
        for table in self.tables:
            yield plot.policies(table, self.tunings[0].p95_wait_seconds if self.tunings else None)
        yield from map(plot.trace, self.runs)

    def _searches(self) -> Iterator[Section]:
        """Apart from the scores, as a policy that held here may fail on the traffic that was held back."""
        for contest in self.contests:
            chart = plot.frontier(*contest.tunings.values())
            yield Section("The search, on the traffic that was tuned on", "Simulation", [chart])

    def sections(self) -> list[Section]:
        """For the review of a job."""
        text = " ".join(contest.reason for contest in self.contests)
        return [Section("Autoscaling", "Simulation", list(self._charts()), text), *self._searches()]

    def page(self) -> Page:
        """The review of an autoscaler alone. The most thorough result that was given decides."""
        charts = list(self._charts())
        chosen, table = None, None
        if self.contests:
            contest = self.contests[0]
            chosen, table = contest.deployable or contest.winner, _policies_table(contest)
            decision = _decide(chosen, [contest.reason.removesuffix(".")])
            if chosen and contest.held_back is None:
                headline = f"Deploy {chosen.policy_name} only after you have scored it on more traffic"
                decision = decision._replace(headline=headline, tone="warn")
        elif self.tunings:
            holding = [tuning for tuning in self.tunings if tuning.best is not None]
            chosen = min(holding, key=_deployable_then_cheapest, default=None)
            decision = _decide(chosen, [tuning.reason for tuning in self.tunings])
        else:
            findings = [chart.finding for chart in charts[: len(self.tables)]] + list(map(repr, self.runs))
            decision = Decision(findings[0], findings[1:], "open")
        shown = [Section("Autoscaling", "Simulation", charts)]
        if chosen:
            shown.append(Section(f"The settings for {chosen.policy_name}", "", code=chosen.settings))
        verdict = ". ".join([decision.headline, *decision.reasons[:1]])
        return Page(
            decision,
            verdict,
            {},
            table=table,
            note=_NOTE,
            shown=shown,
            folded=list(self._searches()),
            inputs=self._inputs(),
        )

    def _inputs(self) -> list[Section]:
        tunings = [*(tuning for c in self.contests for tuning in c.tunings.values()), *self.tunings]
        stages = [stage for tuning in tunings for stage in tuning.stages]
        stages += [stage for run in self.runs for stage in run.stages]
        fields = [field for name, field in Stage.fields.items() if any(name in s.given for s in stages)]
        rows = [
            {
                field.label: field.show(value)
                for field in fields
                if (value := getattr(stage, field.name)) is not None
            }
            for stage in dict.fromkeys(stages)
        ]
        return [Section("The stages", "", table=pd.DataFrame(rows).fillna(NONE))] if rows else []


def _deployable_then_cheapest(tuning: Tuning) -> tuple[bool, float]:
    return tuning.runs_on is None, tuning.trials["replica_hours"].iloc[0]


def _decide(chosen: Tuning | None, reasons: list[str]) -> Decision:
    if chosen is None:
        return Decision(_NONE_HOLDS, reasons, "bad")
    if chosen.runs_on is None:
        return Decision(f"Use {chosen.policy_name}, once someone has written its controller", reasons, "warn")
    return Decision(f"Deploy {chosen.policy_name}, with the settings below", reasons, "good")


def _policies_table(contest: Contest) -> pd.DataFrame:
    table = contest.table
    return pd.DataFrame(
        {
            "Policy": table.index.to_series(),
            "Holds": table["holds"].map({True: "Yes", False: "No"}),
            "Replica-hours": table["replica_hours"].map(human.number),
            "p95 wait": table["p95_wait_seconds"].map(human.duration),
            "Runs on": table["runs_on"].fillna(NONE),
            "Why": table["reason"] + ".",
        }
    )
