"""A scenario with what a pilot's logs measured."""

import math
import warnings

import numpy as np
import pandas as pd

from ..basics import human
from ..basics.arrays import Flags, Floats, Integers
from ..basics.errors import InputError, listed, located
from ..basics.schedules import DAY_SECONDS
from ..read.chips import chip_name
from ..read.logs import Log, LogLike, read_log
from ..scenario import measured
from ..scenario.hosts import Hosts, can_take
from ..scenario.scenario import Scenario, ScenarioLike, as_scenario
from .habits import free_and_watched, habit
from .paces import Paces, paces

TASK_COLUMNS = ("host", "start", "end", "records")


def calibrate(
    scenario: ScenarioLike, tasks: LogLike | None = None, availability: LogLike | None = None
) -> Scenario:
    """The scenario with what its logs measured. Each log is a path or a frame.

    `tasks` (host, start, end, records) gives the rates, `throughput_spread` and `throughput_error`.
    `availability` (host, start, end) gives schedules and attendance. A warning names the Macs that a
    log says nothing of. For a log that needs more, give `{"path": ...}` with any of `columns`,
    `time_unit`, `timezone`, `day_first` and `sheet`.
    """
    s = as_scenario(scenario)
    if tasks is None and availability is None:
        raise InputError("calibrate needs a log; give tasks, availability or both")
    if availability is not None:
        with located("availability"):
            s = _with_habits(s, read_log(availability, TASK_COLUMNS[:3]))
    if tasks is not None:
        with located("tasks"):
            s = with_paces(s, read_log(tasks, TASK_COLUMNS))
    return s


def _logged(s: Scenario, log: Log) -> tuple[Hosts | None, Integers, Hosts]:
    """The fleet if there is one, the row of each host of the log, and those rows."""
    if (fleet := measured.inventory(s)) is None:
        rows = np.zeros(len(log.names), np.int64)
        return None, rows, s.hosts[rows]
    rows = measured.rows_of(log.names, fleet)
    return fleet, rows, fleet[rows]


def warn_of(hosts: Hosts, chosen: Flags, words: str) -> None:
    """`words` has a `{}` for the chosen Macs' names."""
    if chosen.any():
        warnings.warn(words.format(listed(hosts[chosen].names(), 20)), stacklevel=4)


def _with_habits(s: Scenario, log: Log) -> Scenario:
    fleet, rows, macs = _logged(s, log)
    free, watched = free_and_watched(s, log, macs)
    if (watched < 1e-6).any():
        span = human.duration(log.end_seconds.max())
        warnings.warn(f"The log spans {span}; the rest of the week counts as not free.", stacklevel=3)
    if fleet is None:
        schedule, attendance, outside = habit(free.mean(axis=0), watched.mean(axis=0))
        if (
            outside > 0.1
            or len({habit(*pair)[0] == "always" for pair in zip(free, watched, strict=True)}) > 1
        ):
            warnings.warn("The Macs' hours differ; give a fleet, so that each has its own.", stacklevel=3)
        return s.replace(schedule=schedule, attendance=attendance)
    schedules, attendances = fleet.schedule.astype(object), fleet.attendance.copy()
    for row, *pair in zip(rows, free, watched, strict=True):
        schedules[row], attendances[row], _ = habit(*pair)
    unseen = can_take(fleet, s.resolved.demand) & ~np.isin(fleet.place, rows)
    warn_of(fleet, unseen, "The log does not say when these Macs are free, so they keep their hours: {}.")
    return measured.with_columns(s, {"schedule": schedules, "attendance": attendances})


def with_paces(s: Scenario, log: Log, *, is_running: bool = False) -> Scenario:
    """The log is a pilot's, or else the job's own. Then, if it is all warm-up, the scenario's rates stand."""
    fleet, rows, macs = _logged(s, log)
    found = paces(s, log, macs)
    if np.isnan(found.records_per_second).all():
        if is_running and s.has_throughput:
            warnings.warn("The log holds only first tasks, so the scenario's rates stand.", stacklevel=3)
            return s
        raise InputError("no Mac has finished a task after its first, which is warm-up; log a longer run")
    found = found._replace(drift=_drift_over_the_job(s, log, found, is_running))
    return _for_like_macs(s, log, found) if fleet is None else _for_each_mac(s, fleet, rows, found)


def _drift_over_the_job(s: Scenario, log: Log, found: Paces, is_running: bool) -> float:
    """A steady hour says little of three days, so the doubt that there was stays for the time not seen."""
    macs = max(1, s.resolved.usable_macs.are_ever_free().sum())
    job_seconds = s.records / (macs * np.nanmean(found.records_per_second))
    if not is_running:  # a pilot stands for other days and other jobs, and heat and owners go by the day
        job_seconds = max(job_seconds, DAY_SECONDS)
    seen_share = log.by_host(log.fresh_seconds).max() / job_seconds
    return max(_if_known(found.drift, s.throughput_error), s.throughput_error * (1 - seen_share))


def _for_like_macs(s: Scenario, log: Log, found: Paces) -> Scenario:
    known = np.isfinite(found.records_per_second)
    if not known.all():
        names = listed(np.array(log.names)[~known], 20)
        warnings.warn(
            f"The log has no task after warm-up for {names}; they take the mean rate.", stacklevel=4
        )
    mean = found.records_per_second[known].mean()
    spread = _between_macs(found.records_per_second[known] / mean, 1)
    # The fewer Macs were measured, the less their mean says of the others.
    sampling = _if_known(spread, s.throughput_error) * math.sqrt(max(0, 1 / known.sum() - 1 / s.workers))
    error = math.hypot(found.drift, sampling)
    return _with_doubts(
        measured.with_rates(s, np.array([mean])), _if_known(spread, s.throughput_spread), error
    )


def _if_known(figure: float, otherwise: float) -> float:
    return otherwise if math.isnan(figure) else figure


def _between_macs(ratios: Floats, groups: int) -> float:
    """The standard deviation of Macs' rates, each given as a share of its group's mean."""
    return math.sqrt(((ratios - 1) ** 2).sum() / (len(ratios) - groups)) if len(ratios) > groups else math.nan


def _with_doubts(s: Scenario, spread: float, error: float) -> Scenario:
    return s.replace(throughput_spread=min(1, round(spread, 4)), throughput_error=min(1, round(error, 4)))


def _for_each_mac(s: Scenario, fleet: Hosts, rows: Integers, found: Paces) -> Scenario:
    own, own_error = np.full((2, len(fleet)), np.nan)
    own[rows], own_error[rows] = found.records_per_second, found.error
    chips = pd.Series([chip and chip_name(chip) for chip in fleet.chip], dtype=object)
    by_chip = pd.Series(own).groupby(chips)
    of_chip, peers = (by_chip.transform(how).to_numpy(float) for how in ("mean", "count"))
    is_own = np.isfinite(own)
    is_chips = ~is_own & np.isfinite(of_chip)
    rates = np.select([is_own, is_chips], [own, of_chip], fleet.records_per_second * s.throughput_scale)
    able = can_take(fleet, s.resolved.demand) & fleet.are_ever_free()
    is_kept = ~is_own & ~is_chips & np.isfinite(rates)
    for chosen, outcome in (
        (is_chips, "They take their chip's measured rate"),
        (is_kept, "They keep the rate that they had"),
        (np.isnan(rates), "They have no rate"),
    ):
        warn_of(fleet, able & chosen, f"The log has no task after warm-up for {{}}. {outcome}.")

    # A measured Mac's rate already holds how it differs from the others, so only its doubt is left.
    has_peers = is_own & np.isfinite(of_chip)
    between = _between_macs((own / of_chip)[has_peers], chips[has_peers].nunique())
    spreads = np.select([is_own, is_chips], [own_error, between], np.nan)
    weights = np.nan_to_num(rates) * (able | is_own)
    weights = weights / weights.sum()
    spread = math.sqrt(weights @ np.nan_to_num(spreads, nan=s.throughput_spread) ** 2)
    # Macs that borrow a chip's mean share its error, and those that were not measured keep theirs.
    borrowed = pd.Series(weights * is_chips / np.sqrt(np.fmax(peers, 1))).groupby(chips).sum()
    error = math.hypot(
        found.drift * weights[~is_kept].sum(),
        _if_known(between, s.throughput_error) * math.hypot(*borrowed),
        s.throughput_error * weights[is_kept].sum(),
    )
    return _with_doubts(measured.with_rates(s, rates), spread, error)
