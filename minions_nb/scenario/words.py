"""A scenario's fields in words, for charts, controls and the review."""

from ..basics import human, units
from ..basics.fields import Values
from .demand import BYTES_PER_TOKEN
from .derive import MODEL_SIZES
from .fields import FIELDS

_SOURCES = {
    **dict.fromkeys(MODEL_SIZES, "the model's files"),
    "model_resident_bytes": "the model's files (weights: a floor)",
    "kv_bytes_per_token": "the model's config, at 16 bits",
    "context_tokens": "the tokens in and out",
    "input_bytes_per_record": f"{BYTES_PER_TOKEN} bytes a token",
    "output_bytes_per_record": f"{BYTES_PER_TOKEN} bytes a token",
    "records_per_task": "chosen to suit the job",
    "workers": "counted",
}


def source(name: str, given: Values) -> str:
    if name in given:
        return "given"
    if name in _SOURCES:
        return _SOURCES[name]
    if "fleet" in given and name == "cached_workers":
        return "counted"
    return "the fleet" if "fleet" in given and name in given["fleet"].frame else "default"


def shown(name: str, values: Values, given: Values) -> str | None:
    if (value := values[name]) is None:
        return None
    if name == "fleet":
        return f"{human.plural(len(value), 'host')} (contents {value.digest})"
    if FIELDS[name].kind is units.PRICE:
        return human.money(value, values["currency"], digits=12)
    if name == "deadline_seconds" and isinstance(given[name], str):
        return f"{given[name]} ({FIELDS[name].show(value)})"
    return FIELDS[name].show(value)


def record_words(values: Values) -> str:
    taken = human.size(values["input_bytes_per_record"])
    if values["input_tokens_per_record"] is not None:
        taken = human.plural(values["input_tokens_per_record"], "token")
    return f"{taken} in and {_output_words(values)} out"


def _output_words(values: Values) -> str:
    if values["output_tokens_per_record"] is not None:
        return human.plural(values["output_tokens_per_record"], "token")
    if values["output_bytes_per_record"] is not None:
        return human.size(values["output_bytes_per_record"])
    component = units.COMPONENT.show(values["bytes_per_component"])
    words = f"{values['vector_dimensions']:,} × {component}{' B' if component[0].isdigit() else ''}"
    vectors = values["vectors_per_record"]
    return words if vectors == 1 else f"{human.number(vectors)} × {words}"
