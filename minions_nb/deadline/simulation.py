"""One job or several, laid out for the pull-queue engine and run."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..basics import portable
from ..basics.arrays import Array, Flags, Floats, Integers
from ..basics.running import copied, stop_if_abandoned
from ..basics.schedules import DAY_SECONDS, WEEK_SECONDS
from ..scenario.scenario import Scenario
from . import engine, state
from .crew import Crew
from .job import Job
from .trees import empty_trees, leaves_for
from .wiring import wire

HORIZON_SECONDS = 10 * 365 * DAY_SECONDS
Arrays = dict[str, Array]  # the fields of `state.State`


class Entry(NamedTuple):
    """A job's place in a simulation."""

    job: Job
    rows: Integers  # of the simulation's crew: the job's own Macs
    model: int = 0  # jobs with the same number share one download
    start_seconds: float = 0
    every_seconds: float = math.inf
    round_slots: int = 2  # rounds that can be under way at once


def _record(kind: np.dtype[np.void], **fields: object) -> Array:
    record = np.zeros(1, kind)
    for name, value in fields.items():
        record[name] = value
    return record


def _job_record(entry: Entry) -> Array:
    s = entry.job.scenario
    demand, arriving = s.resolved.demand, portable.as_typed(s.arriving_records_per_second)
    return _record(
        state.JOB,
        records=s.records,
        task_records=s.records_per_task,
        input_bytes=demand.input_bytes,
        output_bytes=demand.output_bytes,
        model=entry.model,
        download_bytes=demand.download_bytes,
        timeout_seconds=portable.as_typed(s.task_timeout_seconds),
        every_seconds=entry.every_seconds,
        arrival_seconds=s.records_per_task / arriving if arriving else math.inf,
        round_slots=entry.round_slots,
    )


def _queue_record(entry: Entry) -> Array:
    return _record(
        state.QUEUE,
        is_caught_up=not entry.job.scenario.arriving_records_per_second,
        next_round_seconds=entry.start_seconds,
        next_arrival_seconds=math.inf,
        next_week_seconds=WEEK_SECONDS,
        last_week_records=math.inf,
        newest_round=entry.round_slots - 1,
    )


def rounds_before(seconds: float, start_seconds: float, every_seconds: float) -> int:
    """How often a job starts before this time. One that is done once counts whenever it starts."""
    return 1 if every_seconds == math.inf else max(0, math.ceil((seconds - start_seconds) / every_seconds))


def _clock_record(entries: Sequence[Entry], watch_seconds: float) -> Array:
    return _record(
        state.CLOCK,
        outcome=state.RUNNING,
        awaited_rounds=sum(rounds_before(watch_seconds, e.start_seconds, e.every_seconds) for e in entries),
        open_jobs=sum(entry.every_seconds == math.inf for entry in entries),
        first_in_line=state.NOBODY,
        last_in_line=state.NOBODY,
        sample_seconds=2.0**-10,
    )


def busy_seconds(arrays: Arrays) -> Floats:
    """For each job, the Macs' time on it by the end of a run."""
    queues = arrays["queues"]
    return np.asarray(queues["busy_macs"] * arrays["clock"]["now"] - queues["busy_since_seconds"])


class Simulation:
    """Everything that runs share. It is small and picklable, so it travels to any executor."""

    def __init__(
        self, crew: Crew, entries: Sequence[Entry], seed: int, until_seconds: float, watch_seconds: float = 0
    ) -> None:
        """A run waits for each round that starts within `watch_seconds`, but ends at `until_seconds`."""
        self.crew, self.entries, self.seed = crew, tuple(entries), seed
        s: Scenario = entries[0].job.scenario  # all agree on the Macs and the links
        models = 1 + max(entry.model for entry in entries)
        wiring, (windows, macs) = wire(crew.macs, models), crew.windows()
        macs["channel"], macs["cache_channel"] = wiring.mac_channels, wiring.cache_channels
        jobs = np.concatenate([_job_record(entry) for entry in entries], dtype=state.JOB)
        jobs["first_round"] = np.cumsum(jobs["round_slots"]) - jobs["round_slots"]
        paces = np.zeros((len(crew), len(entries)), state.PACE)
        downloads_bytes = np.zeros((len(crew), models))
        for column, entry in enumerate(entries):
            paces["drift_seconds"][entry.rows, column] = entry.job.drift_seconds
            lacks_model: Flags = ~entry.job.crew.macs.has_model
            downloads_bytes[entry.rows[lacks_model], entry.model] = jobs["download_bytes"][column]
        lost_slots = 64 + len(crew)
        self.start: Arrays = {
            "world": _record(
                state.WORLD,
                shared_bytes_per_second=portable.as_typed(s.shared_bytes_per_second),
                has_one_link=not crew.macs.has_links,
                shared_channels=wiring.shared_channels,
                caches=(len(wiring.channels) - wiring.shared_channels) // models,
                models=models,
                interruption_seconds=portable.as_typed(s.mean_seconds_between_interruptions or math.inf),
                watch_seconds=watch_seconds,
                horizon_seconds=min(until_seconds, HORIZON_SECONDS),
                lost_slots=lost_slots,
            ),
            "clock": _clock_record(entries, watch_seconds),
            "jobs": jobs,
            "queues": np.concatenate([_queue_record(entry) for entry in entries], dtype=state.QUEUE),
            "rounds": np.zeros(jobs["round_slots"].sum(), state.ROUND),
            "macs": macs,
            "paces": paces.ravel(),
            "downloads_bytes": downloads_bytes.ravel(),
            "windows": windows,
            "timers": empty_trees(leaves_for(len(crew))),
            "channels": wiring.channels,
            "transfers": wiring.transfers,
            "ends": wiring.ends,
            "capped_ends": wiring.capped_ends,
            "on_own_links": wiring.on_own_links,
            "lost": np.zeros(lost_slots * len(entries), state.LOST_TASK),
            "samples": np.zeros(state.BACKLOG_POINTS * len(entries), state.SAMPLE),
        }

    def run(self, number: int, rates: Sequence[Floats]) -> Arrays:
        """The state at the end of this run, in which each job's Macs have these rates."""
        arrays = {name: copied(records) for name, records in self.start.items()}
        self._draw(number, arrays["macs"])
        self._set_rates(rates, arrays)
        while True:
            stop_if_abandoned()
            engine.compiled_run()(state.State(**arrays))  # type: ignore[arg-type]
            if arrays["clock"]["outcome"][0] != state.RUNNING:
                return arrays
            if arrays["clock"]["needs_lost_slots"][0]:
                # Each ring reads on into its copy.
                arrays["lost"] = np.tile(arrays["lost"].reshape(len(self.entries), -1), 2).ravel()
                arrays["world"]["lost_slots"] *= 2
                arrays["clock"]["needs_lost_slots"] = False

    def _draw(self, number: int, macs: Array) -> None:
        """A Mac's luck goes by its place in the fleet, so a change elsewhere leaves it alone."""
        places = self.crew.macs.place
        streams = np.random.PCG64([self.seed, number, 1]).random_raw((places.max() + 1, 2)).view(np.int64)
        macs["random"], macs["drift"] = streams[places].T
        macs["absences"] = macs["random"] ^ macs["drift"]

    def _set_rates(self, rates: Sequence[Floats], arrays: Arrays) -> None:
        """The rates, and the limits on the run that follow from them."""
        paces, jobs = arrays["paces"]["records_per_second"].reshape(len(self.crew), -1), arrays["jobs"]
        patience_seconds = 0.0
        for column, (entry, its_rates) in enumerate(zip(self.entries, rates, strict=True)):
            paces[entry.rows, column] = its_rates
            jobs["can_catch_up"][column], jobs["most_arriving_records"][column] = entry.job.catching_up(
                its_rates
            )
            wait_seconds = entry.start_seconds + (
                entry.every_seconds if entry.every_seconds < math.inf else 0
            )
            patience_seconds = max(patience_seconds, wait_seconds + entry.job.patience_seconds(its_rates))
        arrays["world"]["patience_seconds"] = patience_seconds
