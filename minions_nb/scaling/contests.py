"""Tune every policy alike, score each on traffic that was held back, and name the cheapest."""

from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import NoReturn

import pandas as pd

from ..basics import human
from ..basics.errors import InputError, listed
from .holdback import hold_back
from .pipeline import Limits, Stage, as_stages
from .policies.base import Policy
from .policies.fixed import Fixed
from .policies.hpa import HPA
from .policies.nv_ingest import NvIngestPID
from .policies.pid import PID
from .spaces import Space
from .trials import Goal, Judge
from .tuning import Tuning, as_policy_class, by_cost, search_settings
from .workload import Summary, Workload


@dataclass(frozen=True, repr=False, eq=False)
class Contest:
    """Every policy, tuned on one part of a load and scored on the other.

    Attributes:
        table: A row per policy, as `compare` gives, with `holds`, `runs_on` and `reason`. Those that hold
            come first, cheapest first, and then the others, nearest first. Where no setting held, the figures
            are of the nearest miss.
        tunings: Each policy's result of `tune`, by name.
        winner: The cheapest that holds, or None.
        deployable: The cheapest that holds and that some system runs today, or None.
        seen: The traffic that was tuned on.
        held_back: The traffic that was scored on, or None if no part would do and `seen` was used.
        reason: The finding, in words.
    """

    table: pd.DataFrame
    tunings: dict[str, Tuning]
    winner: Tuning | None
    deployable: Tuning | None
    seen: "pd.Series[float]"
    held_back: "pd.Series[float] | None"
    reason: str

    @staticmethod
    def unanswered() -> "Contest":
        """A notebook's contest until `tune_all` answers: any use of it raises an InputError.

        Later cells then meet neither a NameError nor the contest of an earlier Run All.
        """
        return object.__new__(_Unanswered)

    @property
    def nearest(self) -> Policy:
        """The winner with its settings or, if no policy holds, the nearest miss."""
        return self.tunings[self.table.index[0]].nearest

    @property
    def settings(self) -> str:
        """YAML for the cheapest policy that holds and can be deployed, or failing that for the winner."""
        chosen = self.deployable or self.winner
        if chosen is None:
            raise InputError("No policy holds, so there are no settings to deploy.")
        return f"# {chosen.policy_name}. {self.table['reason'][chosen.policy_name]}.\n{chosen.settings}"

    def __repr__(self) -> str:
        return self.reason


class _Unanswered(Contest):
    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):  # IPython and copy probe for hooks
            raise AttributeError(name)
        raise InputError(repr(self))

    def __repr__(self) -> str:
        return (
            "No policy was tuned. The message under tune_all, above, says what to change in the first cell."
        )


def tune_all(
    load: "pd.Series[float]",
    stages: Stage | Iterable[Stage],
    p95_wait_seconds: float | str,
    limits: Limits | None = None,
    executor: Executor | None = None,
    *,
    policies: Iterable[type[Policy]] = (PID, NvIngestPID, HPA, Fixed),
    max_reversals_per_hour: float | None = 6,
    margin: float | str = 0.2,
    trials: int = 384,
    seed: int = 0,
) -> Contest:
    """Find the policy with the fewest replica-hours that holds a p95 wait on traffic that it has not seen.

    Each of `policies` is tuned as `tune` does it, and `HPA` once for each of its two targets.
    """
    chain, goal = as_stages(stages), Goal.read(p95_wait_seconds, margin, max_reversals_per_hour)
    settle_seconds = goal.wait_seconds + max(stage.startup_seconds for stage in chain)
    split = hold_back(load, settle_seconds, scheduled=any(stage.presence for stage in chain))
    judge = Judge(split.seen, chain, limits, goal)
    tuned_on = f"the {human.duration(judge.workload.seconds)} of traffic used for tuning"
    tunings: dict[str, Tuning] = {}
    for kind, fixed in _entrants(policies):
        tuning = search_settings(judge, Space(kind, chain, fixed), trials, seed, executor)
        if tuning.interrupted:
            raise KeyboardInterrupt  # a policy with fewer trials than the others would be judged unfairly
        tuning.trials.attrs["traffic"] = tuned_on  # charts name it in their titles
        tunings[tuning.policy_name] = tuning

    scored, traffic = judge.workload, f"{tuned_on}, and no other"
    if split.held_back is not None:
        scored = Workload(split.held_back, chain, limits)
        traffic = f"the {human.duration(scored.seconds)} of traffic held back"
    table = _scores(tunings, scored, traffic, goal)
    holding = [tunings[name] for name in table.index[table["holds"]]]
    winner = next(iter(holding), None)
    deployable = next((tuning for tuning in holding if tuning.runs_on), None)
    if winner is None:
        cause = Workload(load, chain, limits).obstacle() or _nearest_miss(
            tunings[table.index[0]], scored, traffic, goal
        )
        within = " within the limits" if table["limit_breaches"].all() else ""
        finding = f"No policy holds {goal.words}{within}. {cause}"
    else:
        finding = _victory(table, traffic, goal) + _deployment(table, winner, deployable)
    reason = f"{finding} {split.how}{_coarse_steps(scored, goal)}"
    return Contest(table, tunings, winner, deployable, split.seen, split.held_back, reason)


def _entrants(policies: Iterable[type[Policy]]) -> list[tuple[type[Policy], Mapping[str, object]]]:
    """Each class, with the fields to hold out of its search."""
    kinds = [as_policy_class(kind) for kind in (policies if isinstance(policies, Iterable) else [policies])]
    names = [kind.__name__ for kind in kinds]
    if not kinds or len(set(names)) < len(names):
        raise InputError(f"policies: expected classes that each have their own name, not [{listed(names)}]")
    targets = [{"target_queue_per_replica": None}, {"target_utilization": None}]
    return [(kind, fixed) for kind in kinds for fixed in (targets if issubclass(kind, HPA) else [{}])]


def _scores(tunings: dict[str, Tuning], workload: Workload, traffic: str, goal: Goal) -> pd.DataFrame:
    """A row for each policy's best setting on this traffic, best first."""
    totals = {name: workload.run(tuning.nearest) for name, tuning in tunings.items()}
    holds = {name: tunings[name].best is not None and not goal.fault(totals[name]) for name in tunings}

    def rank(name: str) -> tuple[float, ...]:
        score, tuning = totals[name], tunings[name]
        if holds[name]:
            return 0, *by_cost(tuning, score.replica_hours)
        strain = goal.strain(score.p95_wait_seconds, score.reversals_per_hour)
        return 1, score.limit_breaches > 0, score.backlog_grows, strain, round(score.replica_hours, 6)

    names = sorted(tunings, key=rank)
    table = workload.table(names, [totals[name] for name in names])
    table.attrs["traffic"] = traffic
    return table.assign(
        holds=[holds[name] for name in names],
        runs_on=pd.Series({name: tunings[name].runs_on for name in names}, dtype=object),
        reason=[_verdict(tunings[name], totals[name], traffic, goal) for name in names],
    )


def _verdict(tuning: Tuning, totals: Summary, traffic: str, goal: Goal) -> str:
    if tuning.best is None:
        return tuning.reason
    if fault := goal.fault(totals):
        return f"On {traffic}, it {fault}"
    return f"It holds, with a p95 wait of {human.duration(totals.p95_wait_seconds)} on {traffic}"


def _nearest_miss(tuning: Tuning, workload: Workload, traffic: str, goal: Goal) -> str:
    if fault := goal.fault(workload.run(tuning.nearest)):
        return f"{tuning.policy_name} comes nearest: on {traffic}, it {fault}."
    return f"{tuning.policy_name} comes nearest, but it failed in tuning. {tuning.reason}."


def _victory(table: pd.DataFrame, traffic: str, goal: Goal) -> str:
    hours = table.loc[table["holds"], "replica_hours"].round(6)
    winner, *equals = hours.index[hours == hours.iloc[0]]
    finding = (
        f"On {traffic}, {winner} is the cheapest that holds {goal.words}: {human.number(hours.iloc[0])} "
        f"replica-hours, where the work itself needs {human.number(table['least_replica_hours'].iloc[0])}."
    )
    return f"{finding} It ties with {listed(equals)}." if equals else finding


def _deployment(table: pd.DataFrame, winner: Tuning, deployable: Tuning | None) -> str:
    """What to deploy, where that is not the winner."""
    if deployable is winner:
        return ""
    if deployable is None:
        return " No system runs it today, and no policy here that can be deployed holds the wait."
    least_hours = table["replica_hours"][winner.policy_name]
    more_hours = table["replica_hours"][deployable.policy_name] - least_hours
    share = human.percent(round(more_hours / (least_hours or 1), 3))
    return (
        f" No system runs it today. The best that can be deployed is {deployable.policy_name}, "
        f"for {human.number(more_hours)} replica-hours more ({share})."
    )


def _coarse_steps(workload: Workload, goal: Goal) -> str:
    """What to add where the steps are too long to show whether the target is met."""
    if not 0 < goal.wait_seconds < workload.step_seconds:
        return ""
    return (
        f" Waits are counted in steps of {human.duration(workload.step_seconds)}, which is longer than the "
        "target, so a shorter wait counts as none. Read the load with a smaller step_seconds."
    )
