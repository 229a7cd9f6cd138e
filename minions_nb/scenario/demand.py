"""What a job asks of a Mac and of the link. Kinds of job differ only here."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from ..basics import human, units
from ..basics.arrays import Numbers, plus, times, whole_numbers
from ..basics.fields import Values


@dataclass(frozen=True)
class Demand:
    """Each quantity is a number, or an array with a value for each scenario."""

    memory_bytes: Numbers  # on each Mac: the model and its working memory
    download_bytes: Numbers  # to each Mac that lacks the model
    input_bytes: Numbers  # for each record
    output_bytes: Numbers  # for each record

    @property
    def record_bytes(self) -> Numbers:
        """All that one record moves over the link."""
        return plus(self.input_bytes, self.output_bytes)


def demand_of(values: Values) -> Demand:
    return Demand(
        memory_bytes=plus(values["model_resident_bytes"], values["extra_memory_bytes"]),
        download_bytes=values["model_download_bytes"],
        input_bytes=values["input_bytes_per_record"],
        output_bytes=embedding_bytes(
            values["vectors_per_record"], values["vector_dimensions"], values["bytes_per_component"]
        ),
    )


def embedding_bytes(vectors: Numbers, dimensions: Numbers, component_bytes: Numbers) -> Numbers:
    """Vectors x dimensions x component, rounded up: 768 dimensions of float32 are 3,072 bytes."""
    factors = vectors, dimensions, component_bytes
    if not any(isinstance(factor, np.ndarray) for factor in factors):
        return math.ceil(math.prod(_as_fraction(factor) for factor in factors))
    if all(np.asarray(factor).dtype.kind != "f" for factor in factors):
        return times(times(vectors, dimensions), component_bytes)
    size_bytes = (
        np.asarray(vectors, float) * np.asarray(dimensions, float) * np.asarray(component_bytes, float)
    )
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


def output_fields(values: Values) -> tuple[str, ...]:
    """The fields that set the size of this job's output, for sliders and what-ifs."""
    return "vector_dimensions", "bytes_per_component"


def record_words(values: Values) -> str:
    """One record in the job's own terms: `2 kB in and 768 x float32 out`."""
    component = units.COMPONENT.show(values["bytes_per_component"])
    if component[0].isdigit():
        component += " B"
    output = f"{values['vector_dimensions']:,} × {component}"
    if values["vectors_per_record"] != 1:
        output = f"{human.number(values['vectors_per_record'])} × {output}"
    return f"{human.size(values['input_bytes_per_record'])} in and {output} out"
