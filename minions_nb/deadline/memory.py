"""The runs of recent forecasts. A notebook asks about one scenario many times, and they are made once."""

from collections.abc import Hashable
from functools import lru_cache

from ..scenario.fields import COST_FIELDS
from .job import Job
from .runs import Run

_MOST_FORECASTS = 32
_MOST_RUNS = 1000  # of one forecast; each takes about 5 kB


@lru_cache(_MOST_FORECASTS)
def _kept(key: Hashable) -> list[Run]:
    return []


def kept_runs(job: Job) -> list[Run]:
    """The list that holds the runs of a job on all its Macs. It is empty until the caller fills it."""
    s = job.scenario
    # The deadline says how long arrivals are watched for. Otherwise it only judges the runs.
    unread = (*COST_FIELDS, *([] if s.arriving_records_per_second else ["deadline_seconds"]))
    fields = tuple((name, value) for name, value in s.as_given.items() if name not in unread)
    return _kept((fields, job.runs, job.seed)) if job.runs <= _MOST_RUNS else []


def forget() -> None:
    """For a test or a benchmark that must see the runs made."""
    _kept.cache_clear()
