"""Search a policy's settings for the cheapest that holds a wait target, with a margin."""

from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass

import pandas as pd

from ..basics import human
from ..basics.errors import InputError
from ..basics.running import Work
from . import deploying
from .pipeline import Limits, Stage
from .policies.base import Policy
from .policies.hpa import HPA
from .search import Search
from .spaces import HPA_TARGETS, Space
from .trials import Goal, Grade, Judge, Trial


@dataclass(frozen=True, repr=False, eq=False)
class Tuning:
    """The cheapest policy that held the wait, and every trial.

    Attributes:
        best: That policy, or None if no setting held the wait within the limits.
        trials: A row per setting tried, best first: its fields, its summary, `stressed_p95_wait_seconds`
            (its worst wait under the margin's tests) and `holds` (whether it kept the margin).
        p95_wait_seconds: The wait that was to be held.
        max_reversals_per_hour: The limit on turns between growing and shrinking, which may be infinite.
        policy_name: The name of the class that was tuned, and for HPA its target.
        reason: The finding, in a sentence.
        nearest: The best setting that was tried, whether or not it held.
        stages: The stages that it was tuned for.
        interrupted: Whether the search was cut short.
    """

    best: Policy | None
    trials: pd.DataFrame
    p95_wait_seconds: float
    max_reversals_per_hour: float
    policy_name: str
    reason: str
    nearest: Policy
    stages: list[Stage]
    interrupted: bool

    @property
    def config(self) -> dict[str, float]:
        """The best settings by name: for NvIngestPID, by the names of nv-ingest's configuration."""
        return {name: value for name, value in self._holding().exported().items() if value is not None}

    @property
    def settings(self) -> str:
        """The best settings as YAML, in the form that the system takes: for HPA, its manifests."""
        return deploying.settings_text(self._holding(), self.stages)

    @property
    def runs_on(self) -> str | None:
        """The system that runs this policy today, or None if someone has to write the controller."""
        return deploying.runs_on(type(self.nearest))

    def _holding(self) -> Policy:
        if self.best is None:
            raise InputError(self.reason)
        return self.best

    def __repr__(self) -> str:
        return self.reason


def tune(
    load: "pd.Series[float]",
    stages: Stage | Iterable[Stage],
    policy_class: type[Policy],
    p95_wait_seconds: float | str,
    limits: Limits | None = None,
    executor: Executor | None = None,
    *,
    max_reversals_per_hour: float | None = 6,
    margin: float | str = 0.2,
    trials: int = 384,
    fixed: Mapping[str, object] | None = None,
    seed: int = 0,
) -> Tuning:
    """Find the setting with the fewest replica-hours that holds a p95 wait and breaches no limit.

    Its backlog must not keep growing, and no stage may turn between growing and shrinking more than
    `max_reversals_per_hour` times (None for no limit).

    So that it holds on traffic that it has not seen, a setting must keep `margin` of the wait in hand,
    in each half of the load, and again with the load `margin` heavier, played forwards and backwards.
    `fixed` holds fields out of the search. Interrupting returns the best so far.
    """
    judge = Judge(load, stages, limits, Goal.read(p95_wait_seconds, margin, max_reversals_per_hour))
    judge.workload.check_minimums(as_policy_class(policy_class))
    return search_settings(
        judge, Space(policy_class, judge.workload.stages, fixed or {}), trials, seed, executor
    )


def search_settings(judge: Judge, space: Space, trials: int, seed: int, executor: Executor | None) -> Tuning:
    workload, goal, search = judge.workload, judge.goal, Search(space, trials, seed)
    interrupted = False
    with Work(f"Tuning {space.policy_class.__name__}", search.trials, executor) as work:
        try:
            for batch in search.batches():
                policies = [workload.prepare(candidate.policy) for candidate in batch]
                for candidate, trial in zip(batch, work.map(judge.trial, policies), strict=True):
                    search.record(candidate, trial)
        except KeyboardInterrupt:
            if not search.count:
                raise
            interrupted = True

    best, trial = search.best
    table = search.table()
    table.attrs["setting"] = workload.setting
    name = _name(best.policy)
    reason = _reason(name, trial, goal, search.count)
    if interrupted:
        reason += f" (interrupted after {search.count:,} trials)"
    return Tuning(
        best=best.policy if trial.grade < Grade.MISSES else None,
        trials=table,
        p95_wait_seconds=goal.wait_seconds,
        max_reversals_per_hour=goal.reversals_per_hour,
        policy_name=name,
        reason=reason,
        nearest=best.policy,
        stages=workload.stages,
        interrupted=interrupted,
    )


def by_cost(tuning: Tuning, replica_hours: float) -> tuple[float, bool, bool]:
    """A key that sorts the cheapest first, and among equals the one that is simplest to deploy."""
    return round(replica_hours, 6), tuning.runs_on is None, tuning.nearest.follows_load


def as_policy_class(value: object) -> type[Policy]:
    if not (isinstance(value, type) and issubclass(value, Policy)) or value.decide is Policy.decide:
        raise InputError(f"policy_class: expected a class such as PID, with its own decide, not {value!r}")
    return value


def _name(policy: Policy) -> str:
    name = type(policy).__name__
    if isinstance(policy, HPA):
        targets = [word for field, word in HPA_TARGETS.items() if getattr(policy, field) is not None]
        return f"{name} on {' and '.join(targets)}"
    return name


def _reason(name: str, best: Trial, goal: Goal, count: int) -> str:
    wait, totals = goal.words, best.summary
    if best.grade == Grade.BREACHES:
        return f"No {name} setting stays within the limits, in {count:,} trials"
    if best.grade == Grade.MISSES:
        return f"No {name} setting holds {wait}: the best of {count:,} {goal.fault(totals)}"
    hours, idle_hours = human.number(totals.replica_hours), human.number(totals.idle_replica_hours)
    holds = f"{name} holds {wait} with {hours} replica-hours ({idle_hours} idle)"
    if best.grade == Grade.NO_MARGIN:
        return f"{holds}, but no setting keeps the {human.percent(goal.spare)} margin"
    return holds
