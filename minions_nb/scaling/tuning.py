"""Search a policy's settings for the cheapest that holds a wait target, with a margin."""

import math
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, get_type_hints

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..basics import human, units
from ..basics.errors import InputError, refuse, unknown
from ..basics.fields import Field, argument
from ..basics.running import Work
from .pipeline import Limits, Stage
from .policies.base import Policy
from .policies.nv_ingest import NvIngestPID
from .workload import Summary, Workload, p95

_BATCH = 32  # fixed, so that the search is the same on any executor
_PARENTS = 8
_HOLDS, _NO_MARGIN, _MISSES, _BREACHES = range(4)


class _Trial(NamedTuple):
    """Trials sort best first."""

    grade: int
    score: float  # idle replica-hours where it holds, and otherwise the wait
    summary: Summary
    stressed_seconds: float  # the worst p95 wait in either half of the load or of its heavier twins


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


def _trial(workloads: list[Workload], target_seconds: float, spare: float, policy: Policy) -> _Trial:
    summary, waits = workloads[0].run_with_waits(policy)
    if summary.limit_breaches or summary.p95_wait_seconds > target_seconds:
        return _Trial(
            _BREACHES if summary.limit_breaches else _MISSES, summary.p95_wait_seconds, summary, math.nan
        )
    stressed_seconds = max(map(p95, np.array_split(waits, 2)))
    for twin in workloads[1:]:
        if stressed_seconds <= (1 - spare) * target_seconds:
            halves = np.array_split(twin.run_with_waits(policy)[1], 2)
            stressed_seconds = max(stressed_seconds, *map(p95, halves))
    if stressed_seconds > (1 - spare) * target_seconds:
        return _Trial(
            _NO_MARGIN, stressed_seconds + 1e-9 * summary.idle_replica_hours, summary, stressed_seconds
        )
    return _Trial(_HOLDS, summary.idle_replica_hours, summary, stressed_seconds)


def _settings(
    point: list[float], fields: list[Field[Any]], spans: list[tuple[float, float]]
) -> dict[str, float]:
    """A point of the unit cube as settings, on a log scale where a span allows one."""
    settings = {}
    for share, field, (low, high) in zip(point, fields, spans, strict=True):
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
    in each half of the load, and again with the load `margin` heavier, played forwards and backwards.
    `fixed` holds fields out of the search. Interrupting returns the best so far.
    """
    if not (isinstance(policy_class, type) and issubclass(policy_class, Policy)):
        raise InputError(f"policy_class: expected a class such as PID, not {policy_class!r}")
    target_seconds = argument("p95_wait_seconds", p95_wait_seconds, units.DURATION)
    spare = argument("margin", margin, units.FRACTION, most=0.9)
    trials = argument("trials", trials, units.COUNT, positive=True, most=100_000)
    fixed = dict(fixed or {})
    refuse(
        [f"fixed: {unknown(name, policy_class.fields)}" for name in fixed if name not in policy_class.fields]
    )
    workload = Workload(load, stages, limits)
    fields = [field for name, field in policy_class.fields.items() if field.span and name not in fixed]
    if not fields:
        raise InputError(f"{policy_class.__name__} has no field with a span left to search")
    spans = [policy_class.search_span(field, workload.stages) for field in fields]
    twins = [
        Workload(variant, workload.stages, limits, 1 + spare, delay_seconds)
        for variant, delay_seconds in ((load, 13), (load.iloc[::-1].set_axis(load.index), 7))
    ]
    run = partial(_trial, [workload, *twins], target_seconds, spare)

    rng = np.random.default_rng(argument("seed", seed, units.COUNT))
    # A row of numbers is all that is kept of a trial, but for the few best.
    rows = np.empty((trials, len(fields) + len(Summary._fields) + 3))
    elite: list[tuple[_Trial, list[float], Policy]] = []
    count, interrupted = 0, False
    with Work(f"Tuning {policy_class.__name__}", trials, executor) as work:
        try:
            for done in range(0, trials, _BATCH):
                points = _next_points(rng, [point for _, point, _ in elite], len(fields), done / trials)
                batch = {}
                for point in points[: trials - done].tolist():
                    settings = _settings(point, fields, spans)
                    if not (rows[:count, : len(fields)] == list(settings.values())).all(axis=1).any():
                        batch[workload.prepare(policy_class(**settings | fixed))] = point, settings
                for policy, trial in zip(batch, work.map(run, list(batch)), strict=True):
                    point, settings = batch[policy]
                    elite = sorted([*elite, (trial, point, policy)], key=lambda one: one[0][:2])[:_PARENTS]
                    rows[count] = *settings.values(), *trial.summary, trial.stressed_seconds, *trial[:2]
                    count += 1
        except KeyboardInterrupt:
            if not count:
                raise
            interrupted = True

    trial, _, best = elite[0]
    table = _ranked(rows[:count], fields)
    table.attrs["setting"] = workload.setting
    name = policy_class.__name__
    reason = (
        _reason(name, trial, target_seconds, spare, count)
        + f" (interrupted after {count:,} trials)" * interrupted
    )
    return Tuning(best if trial.grade < _MISSES else None, table, target_seconds, name, reason)


def _ranked(rows: NDArray[np.float64], fields: list[Field[Any]]) -> pd.DataFrame:
    types = {field.name: int if field.kind and field.kind.whole else float for field in fields}
    types |= get_type_hints(Summary) | {"stressed_p95_wait_seconds": float}
    *columns, grades, _ = rows[np.lexsort((rows[:, -1], rows[:, -2]))].T
    named = {name: column.astype(types[name]) for name, column in zip(types, columns, strict=True)}
    return pd.DataFrame(named | {"holds": grades == _HOLDS}, copy=False)


def _reason(name: str, best: _Trial, target_seconds: float, spare: float, count: int) -> str:
    wait, totals = f"a p95 wait of {human.duration(target_seconds)}", best.summary
    if best.grade == _BREACHES:
        return f"No {name} setting stays within the limits, in {count:,} trials"
    if best.grade == _MISSES:
        least = human.duration(totals.p95_wait_seconds)
        return f"No {name} setting holds {wait}: the best of {count:,} waits {least}"
    cost = (
        f"{human.number(totals.replica_hours)} replica-hours ({human.number(totals.idle_replica_hours)} idle)"
    )
    thin = f", but no setting keeps the {human.percent(spare)} margin"
    return f"{name} holds {wait} with {cost}" + thin * (best.grade == _NO_MARGIN)


def _next_points(
    rng: np.random.Generator, elite: list[list[float]], size: int, progress: float
) -> NDArray[Any]:
    """A Latin hypercube at first; then steps around the best points, shrinking as the search goes on."""
    if progress < 0.25 or not elite:
        strata = rng.permuted(np.tile(np.arange(_BATCH), (size, 1)), axis=1).T
        return (strata + rng.random((_BATCH, size))) / _BATCH  # type: ignore[no-any-return]
    parents = np.array(elite)[rng.integers(len(elite), size=_BATCH)]
    steps = rng.normal(0, 0.03 + 0.25 * (1 - progress) ** 2, (_BATCH, size))
    return np.asarray(parents + steps).clip(0, 1)
