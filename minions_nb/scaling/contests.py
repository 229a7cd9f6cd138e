"""Tune every policy alike, score each on traffic that was held back, and name the cheapest."""

from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial

import pandas as pd

from ..basics import human, units
from ..basics.errors import InputError, listed
from ..basics.fields import argument
from .holdback import hold_back
from .pipeline import Limits, Stage, as_stages
from .policies.base import Policy
from .policies.fixed import Fixed
from .policies.hpa import HPA
from .policies.nv_ingest import NvIngestPID
from .policies.pid import PID
from .runs import compare
from .trials import Goal
from .tuning import Tuning, as_policy_class, tune
from .workload import Summary


@dataclass(frozen=True, repr=False, eq=False)
class Contest:
    """Every policy, tuned on one part of a load and scored on the other.

    Attributes:
        table: A row per policy, as `compare` gives, with `holds`, `runs_on` and `reason`. Those that hold
            come first, cheapest first. Where no setting held, the figures are of the nearest miss.
        tunings: Each policy's result of `tune`, by name.
        winner: The cheapest that holds, or None.
        deployable: The cheapest that holds and that some system runs today, or None.
        seen: The traffic that was tuned on.
        held_back: The traffic that was scored on, or None if there was too little and `seen` was used.
        reason: The finding, in words.
    """

    table: pd.DataFrame
    tunings: dict[str, Tuning]
    winner: Tuning | None
    deployable: Tuning | None
    seen: "pd.Series[float]"
    held_back: "pd.Series[float] | None"
    reason: str

    def __repr__(self) -> str:
        return self.reason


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
    trials = argument("trials", trials, units.COUNT, positive=True)
    settle_seconds = goal.wait_seconds + max(stage.startup_seconds for stage in chain)
    split = hold_back(load, settle_seconds, scheduled=any(stage.presence for stage in chain))
    tuned = partial(
        tune, max_reversals_per_hour=max_reversals_per_hour, margin=margin, trials=trials, seed=seed
    )
    tunings: dict[str, Tuning] = {}
    for kind, fixed in _entrants(policies):
        tuning = tuned(split.seen, chain, kind, goal.wait_seconds, limits, executor, fixed=fixed)
        tunings[tuning.policy_name] = tuning
        if tuning.interrupted:
            raise KeyboardInterrupt  # a policy with fewer trials than the others would be judged unfairly
    scored = split.seen if split.held_back is None else split.held_back
    table = compare(scored, chain, {name: t.nearest for name, t in tunings.items()}, limits, executor)
    table = _judged(table, tunings, goal)
    holding = [tunings[name] for name in table.index[table["holds"]]]
    winner = next(iter(holding), None)
    deployable = next((tuning for tuning in holding if tuning.runs_on), None)
    reason = f"{_finding(table, winner, deployable, goal)} {split.how}"
    return Contest(table, tunings, winner, deployable, split.seen, split.held_back, reason)


def _entrants(policies: Iterable[type[Policy]]) -> list[tuple[type[Policy], Mapping[str, object]]]:
    """Each class, with the fields to hold out of its search."""
    kinds = [as_policy_class(kind) for kind in (policies if isinstance(policies, Iterable) else [policies])]
    names = [kind.__name__ for kind in kinds]
    if not kinds or len(set(names)) < len(names):
        raise InputError(f"policies: expected classes that each have their own name, not [{listed(names)}]")
    targets = [{"target_queue_per_replica": None}, {"target_utilization": None}]
    return [(kind, fixed) for kind in kinds for fixed in (targets if issubclass(kind, HPA) else [{}])]


def _judged(scores: pd.DataFrame, tunings: dict[str, Tuning], goal: Goal) -> pd.DataFrame:
    holds, reasons = [], []
    for tuning, row in zip(tunings.values(), scores.itertuples(index=False), strict=True):
        totals = Summary(*row)
        fault = goal.fault(totals)
        holds.append(tuning.best is not None and fault is None)
        if tuning.best is None:
            reasons.append(tuning.reason)
        elif fault:
            reasons.append(f"On the traffic that was held back, it {fault}")
        else:
            reasons.append(f"It holds, with a p95 wait of {human.duration(totals.p95_wait_seconds)}")
    systems = pd.Series({name: tuning.runs_on for name, tuning in tunings.items()}, dtype=object)
    table = scores.assign(holds=holds, runs_on=systems, reason=reasons)
    # Among equals, one that can be deployed goes first.
    order = table.assign(replica_hours=table["replica_hours"].round(6), unbuilt=table["runs_on"].isna())
    return table.loc[
        order.sort_values(["holds", "replica_hours", "unbuilt"], ascending=[False, True, True]).index
    ]


def _finding(table: pd.DataFrame, winner: Tuning | None, deployable: Tuning | None, goal: Goal) -> str:
    wait, hours = f"a p95 wait of {human.duration(goal.wait_seconds)}", table["replica_hours"]
    if winner is None:
        return f"No policy holds {wait}; the table gives each one's reason."
    name = winner.policy_name
    finding = (
        f"{name} is the cheapest that holds {wait}: {human.number(hours[name])} replica-hours, "
        f"where the work itself needs {human.number(table['least_replica_hours'].iloc[0])}."
    )
    if deployable is winner:
        return finding
    if deployable is None:
        return f"{finding} No system runs it today, and no policy here that can be deployed holds the wait."
    more = hours[deployable.policy_name] - hours[name]
    return (
        f"{finding} No system runs it today. The best that can be deployed is {deployable.policy_name}, "
        f"for {human.number(more)} replica-hours more ({human.percent(round(more / (hours[name] or 1), 3))})."
    )
