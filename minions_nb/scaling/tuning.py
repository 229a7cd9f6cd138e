"""Search a policy's settings for the cheapest that holds a wait target, with a margin."""

from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial

import pandas as pd

from ..basics import human, units
from ..basics.errors import InputError
from ..basics.fields import argument
from ..basics.running import Work
from .pipeline import Limits, Stage
from .policies.base import Policy
from .search import Search
from .trials import Grade, Trial, heavier_twins, run_trial
from .workload import Workload


@dataclass(frozen=True, repr=False, eq=False)
class Tuning:
    """The cheapest policy that held the wait, and every trial.

    Attributes:
        best: That policy, or None if no setting held the wait within the limits.
        trials: A row per setting tried, best first: its fields, its summary, `stressed_p95_wait_seconds`
            (its worst wait under the margin's tests) and `holds` (whether it kept the margin).
        p95_wait_seconds: The wait that was to be held.
        policy_name: The name of the class that was tuned.
        reason: The finding, in a sentence.
    """

    best: Policy | None
    trials: pd.DataFrame
    p95_wait_seconds: float
    policy_name: str
    reason: str

    @property
    def config(self) -> dict[str, float]:
        """The best settings by name: for NvIngestPID, by the names of nv-ingest's configuration."""
        if self.best is None:
            raise InputError(self.reason)
        return self.best.exported()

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
    margin: float | str = 0.2,
    trials: int = 384,
    fixed: Mapping[str, object] | None = None,
    seed: int = 0,
) -> Tuning:
    """Find the setting with the fewest idle replica-hours that holds a p95 wait and breaches no limit.

    So that it holds on traffic that it has not seen, a setting must keep `margin` of the wait in hand,
    in each half of the load, and again with the load `margin` heavier, played forwards and backwards.
    `fixed` holds fields out of the search. Interrupting returns the best so far.
    """
    if not (isinstance(policy_class, type) and issubclass(policy_class, Policy)):
        raise InputError(f"policy_class: expected a class such as PID, not {policy_class!r}")
    target_seconds = argument("p95_wait_seconds", p95_wait_seconds, units.DURATION)
    spare = argument("margin", margin, units.FRACTION, most=0.9)
    trials = argument("trials", trials, units.COUNT, positive=True, most=100_000)
    seed = argument("seed", seed, units.COUNT)
    workload = Workload(load, stages, limits)
    search = Search(policy_class, workload.stages, fixed or {}, trials, seed)
    run = partial(run_trial, workload, heavier_twins(load, workload, spare), target_seconds, spare)

    name, interrupted = policy_class.__name__, False
    with Work(f"Tuning {name}", trials, executor) as work:
        try:
            for batch in search.batches():
                policies = [workload.prepare(candidate.policy) for candidate in batch]
                for candidate, trial in zip(batch, work.map(run, policies), strict=True):
                    search.record(candidate, trial)
        except KeyboardInterrupt:
            if not search.count:
                raise
            interrupted = True

    best, trial = search.best
    table = search.table()
    table.attrs["setting"] = workload.setting
    reason = _reason(name, trial, target_seconds, spare, search.count)
    if interrupted:
        reason += f" (interrupted after {search.count:,} trials)"
    return Tuning(
        best=best.policy if trial.grade < Grade.MISSES else None,
        trials=table,
        p95_wait_seconds=target_seconds,
        policy_name=name,
        reason=reason,
    )


def _reason(name: str, best: Trial, target_seconds: float, spare: float, count: int) -> str:
    wait, totals = f"a p95 wait of {human.duration(target_seconds)}", best.summary
    if best.grade == Grade.BREACHES:
        return f"No {name} setting stays within the limits, in {count:,} trials"
    if best.grade == Grade.MISSES:
        least = human.duration(totals.p95_wait_seconds)
        return f"No {name} setting holds {wait}: the best of {count:,} waits {least}"
    hours, idle_hours = human.number(totals.replica_hours), human.number(totals.idle_replica_hours)
    holds = f"{name} holds {wait} with {hours} replica-hours ({idle_hours} idle)"
    if best.grade == Grade.NO_MARGIN:
        return f"{holds}, but no setting keeps the {human.percent(spare)} margin"
    return holds
