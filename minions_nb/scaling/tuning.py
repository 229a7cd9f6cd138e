"""Search a policy's settings for the cheapest that holds a wait target, with a margin."""

import math
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..inputs import human, units
from ..inputs.errors import InputError, located, refuse, unknown
from ..inputs.record import Field
from ..running import Work
from .pipeline import Limits, Stage
from .policies.base import Policy
from .policies.nv_ingest import NvIngestPID
from .workload import Summary, Workload, p95

_BATCH = 32  # fixed, so that the search is the same on any executor
_PARENTS = 8


@dataclass(frozen=True, repr=False, eq=False)
class Tuning:
    """The cheapest policy that held the wait (None if none did), and every trial."""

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
        return self.best.config if isinstance(self.best, NvIngestPID) else dict(self.best._values)

    def __repr__(self) -> str:
        return self.reason


def _trial(
    workloads: tuple[Workload, Workload], target_seconds: float, policy: Policy
) -> tuple[Summary, float]:
    """The summary, and the worst p95 wait in either half of the load or of its heavier twin."""
    summary, waits = workloads[0].run_with_waits(policy)
    if summary.p95_wait_seconds > target_seconds:
        return summary, math.nan
    parts = [
        part for run in (waits, workloads[1].run_with_waits(policy)[1]) for part in np.array_split(run, 2)
    ]
    return summary, max(map(p95, parts))


def _settings(
    point: NDArray[Any], fields: list[Field[Any]], spans: list[tuple[float, float]]
) -> dict[str, float]:
    """A point of the unit cube as settings, on a log scale where a span allows one."""
    settings = {}
    for share, field, (low, high) in zip(point.tolist(), fields, spans, strict=True):
        value = low * (high / low) ** share if low > 0 else high * share
        settings[field.name] = round(value) if field.kind and field.kind.whole else float(f"{value:.3g}")
    return settings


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
    in each half of the load, and again with the load `margin` heavier and shifted against the ticks.
    `fixed` holds fields out of the search. Interrupting returns the best so far.
    """
    if not (isinstance(policy_class, type) and issubclass(policy_class, Policy)):
        raise InputError(f"policy_class: expected a class such as PID, not {policy_class!r}")
    with located("p95_wait_seconds"):
        target_seconds = Field[float]("", units.DURATION).number(p95_wait_seconds)
    with located("margin"):
        spare = Field[float]("", units.FRACTION, most=0.9).number(margin)
    with located("trials"):
        trials = int(Field[int]("", units.COUNT, positive=True, most=1e6).number(trials))
    fixed = dict(fixed or {})
    refuse(
        [f"fixed: {unknown(name, policy_class.fields)}" for name in fixed if name not in policy_class.fields]
    )
    workload = Workload(load, stages, limits)
    fields = [field for name, field in policy_class.fields.items() if field.span and name not in fixed]
    if not fields:
        raise InputError(f"{policy_class.__name__} has no field with a span left to search")
    spans = [policy_class.search_span(field, workload.stages) for field in fields]
    twin = Workload(load, workload.stages, limits, scale=1 + spare, delay_seconds=13)
    run = partial(_trial, (workload, twin), target_seconds)

    def standing(result: tuple[Summary, float]) -> tuple[int, float]:
        summary, stressed_seconds = result
        if summary.limit_breaches or summary.p95_wait_seconds > target_seconds:
            return 2 + bool(summary.limit_breaches), summary.p95_wait_seconds
        if stressed_seconds > (1 - spare) * target_seconds:
            return 1, stressed_seconds + 1e-9 * summary.idle_replica_hours
        return 0, summary.idle_replica_hours

    rng = np.random.default_rng(seed)
    tried: dict[Policy, tuple[Summary, float]] = {}
    elite: list[tuple[tuple[int, float], list[float]]] = []
    interrupted = False
    with Work(f"Tuning {policy_class.__name__}", trials, executor) as work:
        try:
            for done in range(0, trials, _BATCH):
                points = _next_points(rng, [point for _, point in elite], len(fields), done / trials)[
                    : trials - done
                ]
                batch = {
                    policy_class(**_settings(point, fields, spans) | fixed): point.tolist()
                    for point in points
                }
                fresh = [workload.prepare(policy) for policy in batch if policy not in tried]
                for policy, result in zip(fresh, work.map(run, fresh), strict=True):
                    tried[policy] = result
                    elite = sorted([*elite, (standing(result), batch[policy])])[:_PARENTS]
        except KeyboardInterrupt:
            if not tried:
                raise
            interrupted = True

    ranked = sorted(tried, key=lambda policy: standing(tried[policy]))
    table = pd.DataFrame(
        {field.name: getattr(policy, field.name) for field in fields}
        | tried[policy][0]._asdict()
        | {"stressed_p95_wait_seconds": tried[policy][1], "holds": standing(tried[policy])[0] == 0}
        for policy in ranked
    )
    table.attrs["setting"] = workload.setting
    grade, summary, name = standing(tried[ranked[0]])[0], tried[ranked[0]][0], policy_class.__name__
    wait = f"a p95 wait of {human.duration(target_seconds)}"
    cost = f"{human.number(summary.replica_hours)} replica-hours ({human.number(summary.idle_replica_hours)} idle)"
    reason = (
        f"{name} holds {wait} with {cost}",
        f"{name} holds {wait} with {cost}, but no setting keeps the {human.percent(spare)} margin",
        f"No {name} setting holds {wait}: the best of {len(tried):,} waits {human.duration(summary.p95_wait_seconds)}",
        f"No {name} setting stays within the limits, in {len(tried):,} trials",
    )[grade]
    reason += f" (interrupted after {len(tried):,} trials)" if interrupted else ""
    return Tuning(ranked[0] if grade < 2 else None, table, target_seconds, name, reason)


def _next_points(
    rng: np.random.Generator, elite: list[list[float]], size: int, progress: float
) -> NDArray[Any]:
    """A Latin hypercube at first; then steps around the best points, shrinking as the search goes on."""
    if progress < 0.25 or not elite:
        strata = rng.permuted(np.tile(np.arange(_BATCH), (size, 1)), axis=1).T
        return (strata + rng.random((_BATCH, size))) / _BATCH  # type: ignore[no-any-return]
    parents = np.array(elite)[rng.integers(len(elite), size=_BATCH)]
    return np.clip(parents + rng.normal(0, 0.03 + 0.25 * (1 - progress) ** 2, (_BATCH, size)), 0, 1)
