"""What a job asks of a Mac and of the link. Kinds of job differ only here."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from ..basics.arrays import Numbers, floats, plus, times, whole_numbers
from ..basics.fields import Values

EMBEDDING_FIELDS = ("vector_dimensions", "bytes_per_component", "vectors_per_record")
OTHER_OUTPUT_FIELDS = {"output_bytes_per_record", "output_tokens_per_record"}  # of any other kind of job
# Each measured rate, and the field that says how much of its work one record is.
TOKEN_RATES = {
    "input_tokens_per_second": "input_tokens_per_record",
    "output_tokens_per_second": "output_tokens_per_record",
}
RATES = ("records_per_second", *TOKEN_RATES)
BYTES_PER_TOKEN = 4  # of English text, where a job gives its tokens and not its bytes


@dataclass(frozen=True)
class Demand:
    """Each quantity is a number, or an array with a value for each scenario."""

    weights_bytes: Numbers  # on each Mac
    cache_bytes: Numbers  # the KV cache, for all the records that a Mac works on at once
    working_bytes: Numbers
    download_bytes: Numbers  # to each Mac that lacks the model
    input_bytes: Numbers  # for each record
    output_bytes: Numbers  # for each record
    concurrent_records: Numbers  # that a Mac works on at once

    @property
    def memory_bytes(self) -> Numbers:
        return plus(plus(self.weights_bytes, self.working_bytes), self.cache_bytes)

    @property
    def record_bytes(self) -> Numbers:
        """All that one record moves over the link."""
        return plus(self.input_bytes, self.output_bytes)


def demand_of(values: Values) -> Demand:
    output_bytes = values["output_bytes_per_record"]
    if output_bytes is None:
        output_bytes = embedding_bytes(*(values[name] for name in EMBEDDING_FIELDS))
    return Demand(
        weights_bytes=values["model_resident_bytes"],
        cache_bytes=times(values["concurrent_records"], _cache_bytes_per_record(values)),
        working_bytes=values["extra_memory_bytes"],
        download_bytes=values["model_download_bytes"],
        input_bytes=values["input_bytes_per_record"],
        output_bytes=output_bytes,
        concurrent_records=values["concurrent_records"],
    )


def _cache_bytes_per_record(values: Values) -> Numbers:
    """8,192 tokens at 128 KiB each are 1 GiB. A sliding-window layer keeps only its window."""
    tokens, model = values["context_tokens"], values["model"]
    if tokens is None:
        return 0
    if values["kv_bytes_per_token"] is not None:
        return times(tokens, values["kv_bytes_per_token"])
    window = model.kv_window_tokens or 0
    in_window = np.minimum(tokens, window) if isinstance(tokens, np.ndarray) else min(tokens, window)
    full_bytes = times(tokens, model.kv_bytes_per_token)
    window_bytes = times(in_window, model.kv_window_bytes_per_token or 0)
    return plus(plus(full_bytes, window_bytes), model.kv_state_bytes or 0)


def embedding_bytes(dimensions: Numbers, component_bytes: Numbers, vectors: Numbers) -> Numbers:
    """Vectors x dimensions x component, rounded up: 768 dimensions of float32 are 3,072 bytes."""
    factors = vectors, dimensions, component_bytes
    if not any(isinstance(factor, np.ndarray) for factor in factors):
        return math.ceil(math.prod(_as_fraction(factor) for factor in factors))
    if all(np.asarray(factor).dtype.kind != "f" for factor in factors):
        return times(times(vectors, dimensions), component_bytes)
    size_bytes = floats(vectors) * floats(dimensions) * floats(component_bytes)
    # 768 x 16/3 is 4,096, even where the float product lands a hair above it.
    nearest = np.rint(size_bytes)
    is_whole = abs(size_bytes - nearest) <= size_bytes * 2.0**-50
    return whole_numbers(np.where(is_whole, nearest, np.ceil(size_bytes)))


def _as_fraction(factor: Numbers) -> Fraction | int:
    """A float as the fraction that it stands for, such as 16/3."""
    if isinstance(factor, int):
        return factor
    exact = Fraction(float(factor))
    return exact.limit_denominator(10**12) or exact
