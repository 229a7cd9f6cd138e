"""The budget's arithmetic. The same lines serve Python's exact integers and NumPy's arrays."""

import math
from statistics import NormalDist
from typing import NamedTuple, overload

from ..basics import portable
from ..basics.arrays import Numbers, plus, times
from ..scenario.demand import Demand


class Transfers(NamedTuple):
    """All that crosses the shared link."""

    model_transfer_bytes: Numbers  # a model for each Mac without one
    input_bytes: Numbers
    raw_output_bytes: Numbers
    dataset_transfer_bytes: Numbers  # input and output
    total_transfer_bytes: Numbers


def downloads(usable_workers: Numbers, cached_workers: Numbers) -> Numbers:
    """Each Mac without the model downloads it once: max(0, usable - cached)."""
    return (usable_workers - cached_workers) * (usable_workers > cached_workers)


def transfers(demand: Demand, records: Numbers, model_downloads: Numbers) -> Transfers:
    """4 downloads of 4 GB, and 1M records of 2,000 B in and 3,072 B out, are 21.072 GB."""
    model = times(model_downloads, demand.download_bytes)
    inputs = times(records, demand.input_bytes)
    outputs = times(records, demand.output_bytes)
    dataset = plus(inputs, outputs)
    return Transfers(model, inputs, outputs, dataset, total_transfer_bytes=plus(dataset, model))


@overload
def link_seconds(size_bytes: float, bytes_per_second: float) -> float: ...
@overload
def link_seconds(size_bytes: Numbers, bytes_per_second: Numbers) -> Numbers: ...
def link_seconds(size_bytes: Numbers, bytes_per_second: Numbers) -> Numbers:
    """No run can move the bytes sooner: 21.072 GB at 100 MB/s take 210.72 s."""
    return size_bytes / bytes_per_second


def log_sigma(deviation: float) -> float:
    """Of a log-normal whose standard deviation is this share of its mean: 0.294 for 30%."""
    return portable.rounded(math.sqrt(math.log1p(deviation**2)))


def rate_factor(error: float, slower_than: float) -> float:
    """What all rates are multiplied by, in a run that is slower than this share of runs.

    The median is 1. At an error of 10%, a run that is slower than a tenth of them has 1.14.
    """
    return portable.rounded(math.exp(-log_sigma(error) * NormalDist().inv_cdf(slower_than)))
