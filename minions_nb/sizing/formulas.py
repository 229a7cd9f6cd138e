"""The budget's arithmetic. The same lines serve Python's exact integers and NumPy's arrays."""

import math
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

import numpy as np


def _exact(factor: Any) -> Any:
    """One float as the fraction that it stands for, such as 16/3."""
    return (
        (Fraction(factor).limit_denominator(10**12) or Fraction(factor)) if type(factor) is float else factor
    )


def output_bytes_per_record(v: Mapping[str, Any]) -> Any:
    """Vectors x dimensions x component, rounded up: 768 dimensions of float32 are 3,072 bytes."""
    size = _exact(v["vectors_per_record"]) * v["vector_dimensions"] * _exact(v["bytes_per_component"])
    if isinstance(size, int | Fraction):
        return math.ceil(size)
    if size.dtype == np.int64:
        return size
    # 768 x 16/3 is 4,096, even where the float product lands a hair above it.
    nearest = np.rint(size)
    rounded = np.where(abs(size - nearest) <= size * 2.0**-50, nearest, np.ceil(size))
    return rounded.astype(v["vector_dimensions"].dtype)


def transfer_bytes(v: Mapping[str, Any], usable_workers: Any, cached_workers: Any) -> dict[str, Any]:
    """All that crosses the shared link: a model for each Mac without one, every input and every output.

    4 downloads of 4 GB, and 1M records of 2,000 B in and 3,072 B out, are 21.072 GB.
    """
    downloads = (usable_workers - cached_workers) * (usable_workers > cached_workers)
    model = downloads * v["model_download_bytes"]
    inputs = v["records"] * v["input_bytes_per_record"]
    outputs = v["records"] * output_bytes_per_record(v)
    dataset = inputs + outputs
    return {
        "model_transfer_bytes": model,
        "input_bytes": inputs,
        "raw_output_bytes": outputs,
        "dataset_transfer_bytes": dataset,
        "total_transfer_bytes": dataset + model,
    }


def link_seconds(size_bytes: Any, bytes_per_second: Any) -> Any:
    """No run can move the bytes sooner: 21.072 GB at 100 MB/s take 210.72 s."""
    return size_bytes / bytes_per_second
