"""One job alone on its Macs, and what happened in a run of it."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from ..basics import human, portable
from ..basics.arrays import Floats
from . import state
from .job import Job
from .simulation import HORIZON_SECONDS, Entry, Simulation


class Run(NamedTuple):
    """What happened in one run. The defaults are those of a job that cannot start."""

    finish_seconds: float = math.inf
    records_done: float = 0
    records_arrived: float = 0
    lost_tasks: int = 0
    lost_records: float = 0
    lost_seconds: float = 0  # Mac time spent on tasks that were cut short
    workers_used: int = 0
    downloads: int = 0  # that were finished
    unfinished_downloads: int = 0
    working_seconds: float = 0  # Mac time spent computing or transferring
    download_seconds: float = 0  # the part of that spent downloading the model
    rate_factor: float = 1  # the error that all Macs' rates shared in this run
    compute_floor_seconds: float = math.inf  # the records over all the Macs' rates in this run
    # Where the fleet's capacity went, each Mac counting by its rate. Lost work is availability's.
    compute_share: float = 0
    link_share: float = 0
    availability_share: float = 1
    outcome: int = state.STALLED
    records_by_site: Floats = np.zeros(0, float)
    downloaded_bytes_by_site: Floats = np.zeros(0, float)  # by its Macs
    filled_bytes_by_site: Floats = np.zeros(0, float)  # by its model cache, where it has one
    wasted_share: float = 0  # of the capacity that was there: lost tasks, and waiting for a task
    backlog_step_seconds: float = 1
    backlog: Floats = np.zeros(0)  # the records left at each such step


class Alone(Simulation):
    def __init__(self, job: Job, until_seconds: float, ready_seconds: Floats | float = 0) -> None:
        """A run ends at `until_seconds`, and a Mac takes no task before its `ready_seconds`."""
        super().__init__(job.crew, [Entry(job, np.arange(len(job.crew)))], job.seed, until_seconds)
        self.start["macs"]["ready_seconds"] = ready_seconds
        self.job = job

    def result(self, number: int) -> Run:
        rates = self.job.rates_in(number)
        arrays = self.run(number, [rates])
        clock, queue, macs = arrays["clock"][0], arrays["queues"][0], arrays["macs"]
        done, to_come_bytes = float(macs["done_records"].sum()), arrays["downloads_bytes"]
        records_in = partial(portable.dot, rates)  # what the Macs could compute in so many seconds each
        lost = max(0, min(records_in(macs["lost_seconds"]), records_in(macs["compute_seconds"]) - done))
        # A Mac that never got the model would not have been needed, however long it waited for that.
        link_seconds = macs["link_seconds"] * (to_come_bytes == 0) if done else macs["link_seconds"]
        spent = np.array([done, records_in(link_seconds), records_in(macs["away_seconds"]) + lost])
        compute_share, link_share, availability_share = (spent / (spent.sum() or 1)).tolist()
        idle = records_in(macs["idle_seconds"])
        lacked_model = np.count_nonzero(self.start["downloads_bytes"])
        downloaded_bytes = self.start["downloads_bytes"] - to_come_bytes
        caches = macs["cache_channel"][self.crew.sites.first_macs]
        return Run(
            finish_seconds=float(clock["now"]) if clock["outcome"] == state.FINISHED else math.inf,
            records_done=done,
            records_arrived=float(queue["arrived_records"]),
            lost_tasks=int(queue["lost_tasks"]),
            lost_records=float(queue["lost_records"]),
            lost_seconds=float(macs["lost_seconds"].sum()),
            workers_used=int(np.count_nonzero(macs["done_records"])),
            downloads=int(lacked_model - np.count_nonzero(to_come_bytes)),
            unfinished_downloads=int(np.count_nonzero(to_come_bytes)),
            working_seconds=float(macs["compute_seconds"].sum() + macs["link_seconds"].sum()),
            download_seconds=float(macs["download_seconds"].sum()),
            rate_factor=self.job.rate_factor(number),
            wasted_share=float((idle + lost) / ((idle + lost + spent[0] + spent[1]) or 1)),
            compute_floor_seconds=float(arrays["jobs"]["records"][0] / rates.sum()),
            compute_share=compute_share,
            link_share=link_share,
            availability_share=availability_share,
            records_by_site=self.crew.by_site(macs["done_records"]),
            downloaded_bytes_by_site=self.crew.by_site(downloaded_bytes),
            filled_bytes_by_site=arrays["channels"]["fetched_bytes"][caches],
            outcome=int(clock["outcome"]),
            backlog_step_seconds=float(clock["sample_seconds"]),
            backlog=arrays["samples"]["unfinished_records"][: clock["samples"]].copy(),
        )


def why_never(job: Job, outcome: int) -> str:
    if outcome == state.OUT_OF_TIME:
        return f"it is not done after {human.duration(HORIZON_SECONDS)}"
    if outcome == state.FALLING_BEHIND:
        capacity = job.capacity_per_second(job.rates)
        return (
            f"records arrive at {human.rate(job.scenario.arriving_records_per_second)}, and the fleet "
            f"does not keep up; over a week it averages at most {human.rate(capacity)}"
        )
    best = int(np.argmin(job.task_seconds / np.minimum(job.longest_seconds, 1e300)))
    task, window = human.duration(job.task_seconds[best]), human.duration(job.longest_seconds[best])
    if outcome == state.INTERRUPTED:
        cause = f"interruptions cut short nearly every task of {task}"
    elif job.task_seconds[best] > job.longest_seconds[best]:
        cause = f"a task takes {task}, but the longest window in the schedule is {window}"
    else:
        cause = "every task is cut short by the schedule or an interruption"
    return f"{cause}; lower records_per_task"
