"""What a user can say of a job and its Macs. Checks, sweeps, sliders and labels all read these fields."""

import re
from datetime import date
from functools import partial
from typing import TYPE_CHECKING, Any

from ..basics import units
from ..basics.errors import InputError, located
from ..basics.fields import Field, HashableDict, Record, is_many
from ..basics.moments import checked_moment
from ..basics.schedules import checked_schedule
from ..basics.zones import checked_zone
from ..read.chips import chip_name
from ..read.model import as_model
from .sites import Sites, as_sites

if TYPE_CHECKING:
    import pandas as pd  # noqa: F401

    from .fleet import Fleet


def _memory_sizes(value: Any) -> float | tuple[float, ...]:
    field = ScenarioFields.available_memory_bytes
    if not is_many(value):
        return field.number(value)
    if not len(value):
        raise InputError("the list is empty")
    return tuple(map(field.number, value))


def _throughput(name: str, value: Any) -> float | HashableDict[float]:
    field = ScenarioFields.fields[name]
    if not hasattr(value, "keys"):
        return field.number(value)
    rates = HashableDict[float]()
    spellings: dict[str, str] = {}
    for chip, rate in dict(value).items():
        with located(chip):
            if chip in ScenarioFields.fields:
                raise InputError(f"is a field, not a chip; in TOML, move it above [{name}]")
            rates[str(chip)] = field.number(rate)
            first = spellings.setdefault(chip_name(str(chip)), str(chip))
            if rates[first] != rates[str(chip)]:
                raise InputError(f"is the same chip as {first!r}, which has another rate; keep one")
    if not rates:
        raise InputError("names no chip; give one rate, or a rate for each chip, such as {'M2': 40}")
    return rates


def _rate_field(
    name: str, label: str, kind: units.Kind, span: tuple[float, float]
) -> Field[float | dict[str, float] | None]:
    """One Mac's measured rate: a number, or one for each chip."""
    return Field(
        label,
        kind,
        default=None,
        positive=True,
        span=span,
        convert=partial(_throughput, name),
        view=lambda rate: dict(rate) if isinstance(rate, dict) else rate,
    )


def _deadline(value: object) -> float | str:
    """A duration, or a moment, which stays as text so that it follows the start."""
    starts_with_a_day = isinstance(value, str) and re.match(r"\s*(\d{4}-\d\d-|[^\W\d])", value)
    if starts_with_a_day or isinstance(value, date):
        return checked_moment(value)
    return ScenarioFields.deadline_seconds.number(value)


_INTERVALS = {"hourly": "1 h", "daily": "1 d", "nightly": "1 d", "weekly": "7 d"}


def _interval(value: object) -> float:
    named = _INTERVALS.get(str(value).strip().lower())
    if (seconds := ScenarioFields.every_seconds.number(named or value)) < 60:
        raise InputError("must be at least a minute; for a stream, give arriving_records_per_second")
    return seconds


def _currency(value: object) -> str:
    if not isinstance(value, str) or not re.fullmatch(r"[^\s\d]{1,8}", value.strip()):
        raise InputError(f"cannot read {value!r:.60}; expected a code or a sign, such as 'EUR' or '$'")
    return value.strip()


def _fleet(value: object) -> "Fleet":
    from .fleet import Fleet  # pandas loads only for a scenario that has a fleet

    return value if isinstance(value, Fleet) else Fleet(value)


class ScenarioFields(Record):
    """The fields of a Scenario: those of the budget, then of the forecast, of cost, and of a plan."""

    available_memory_bytes = Field[int | tuple[int, ...] | None](
        "Available memory", units.MEMORY, positive=True, span=(2**30, 2**38), convert=_memory_sizes
    )
    fleet = Field["pd.DataFrame | None"](
        "Fleet", None, default=None, convert=_fleet, view=lambda fleet: fleet.as_read()
    )
    workers = Field[int]("Macs", units.COUNT, positive=True, span=(1, 1000))
    model = Field[str | None]("Model", None, default=None, convert=as_model, view=lambda model: model.name)
    model_download_bytes = Field[int]("Model download", units.SIZE, positive=True, span=(1e7, 1e11))
    model_resident_bytes = Field[int]("Model in memory", units.MEMORY, positive=True, span=(2**25, 2**37))
    extra_memory_bytes = Field[int]("Working memory", units.MEMORY, span=(2**26, 2**35))
    cached_workers = Field[int]("Macs with the model", units.COUNT, span=(0, 1000))
    records = Field[int]("Records", units.COUNT, positive=True, span=(1e4, 1e10))
    input_bytes_per_record = Field[int]("Input per record", units.SIZE, span=(10, 1e7))
    vector_dimensions = Field[int | None]("Dimensions", units.COUNT, positive=True, span=(32, 8192))
    bytes_per_component = Field[float | None](
        "Component format", units.COMPONENT, positive=True, span=(1 / 8, 22)
    )
    vectors_per_record = Field[float](
        "Vectors per record", units.NUMBER, default=1, positive=True, span=(1, 100)
    )
    output_bytes_per_record = Field[int | None](
        "Output per record", units.SIZE, default=None, positive=True, span=(1, 1e7)
    )
    input_tokens_per_record = Field[int | None]("Tokens in", units.TOKENS, default=None, span=(16, 1e5))
    output_tokens_per_record = Field[int | None](
        "Tokens out", units.TOKENS, default=None, positive=True, span=(1, 1e4)
    )
    concurrent_records = Field[int]("Records at once", units.COUNT, default=1, positive=True, span=(1, 128))
    context_tokens = Field[int | None](
        "Context", units.TOKENS, default=None, positive=True, span=(256, 2.5e5)
    )
    kv_bytes_per_token = Field[float | None](
        "KV cache per token", units.MEMORY, default=None, positive=True, span=(2**12, 2**21)
    )
    shared_bytes_per_second = Field[float]("Shared link", units.LINK, positive=True, span=(1.25e5, 1.25e10))
    sites = Field[dict[str, dict[str, object]] | None](
        "Sites", None, default=None, convert=as_sites, view=Sites.plain
    )
    deadline_seconds = Field[float | None](
        "Deadline", units.DURATION, default=None, positive=True, span=(60, 30 * 86400), convert=_deadline
    )

    records_per_second = _rate_field("records_per_second", "Measured rate per Mac", units.RATE, (0.1, 1e4))
    input_tokens_per_second = _rate_field(
        "input_tokens_per_second", "Prompt rate per Mac", units.TOKEN_RATE, (10, 1e4)
    )
    output_tokens_per_second = _rate_field(
        "output_tokens_per_second", "Generation rate per Mac", units.TOKEN_RATE, (1, 1e3)
    )
    throughput_scale = Field[float]("Rate multiplier", default=1, positive=True, most=1e9, span=(0.1, 10))
    start = Field[str]("Start", None, default="Mon 00:00", convert=checked_moment)
    timezone = Field[str | None]("Time zone", None, default=None, convert=checked_zone)
    schedule = Field[str | None]("Schedule", None, default=None, convert=checked_schedule)
    arriving_records_per_second = Field[float]("New records", units.RATE, default=0, span=(0.1, 1e4))
    records_per_task = Field[int]("Records per task", units.COUNT, default=None, positive=True, span=(1, 1e5))
    task_timeout_seconds = Field[float](
        "Requeue a lost task after", units.DURATION, default=900, span=(10, 86400)
    )
    mean_seconds_between_interruptions = Field[float | None](
        "Time between interruptions", units.DURATION, default=None, positive=True, span=(600, 7 * 86400)
    )
    attendance = Field[float]("Attendance", units.FRACTION, default=1, positive=True, most=1, span=(0.3, 1))
    throughput_spread = Field[float]("Spread on throughput", units.FRACTION, default=0, most=1, span=(0, 0.5))
    throughput_error = Field[float]("Error in all rates", units.FRACTION, default=0.1, most=1, span=(0, 0.5))

    watts_per_worker = Field[float | None]("Extra power per working Mac", units.WATTS, default=None)
    price_per_kwh = Field[float | None]("Price per kWh", units.PRICE, default=None)
    setup_cost = Field[float]("Set-up cost", units.PRICE, default=0)
    rental_price_per_hour = Field[float | None]("Rented GPU, price per hour", units.PRICE, default=None)
    rental_records_per_second = Field[float | None](
        "Rented GPU, rate", units.RATE, default=None, positive=True
    )
    api_price_per_record = Field[float | None]("API, price per record", units.PRICE, default=None)
    currency = Field[str | None]("Currency", None, default=None, convert=_currency)

    every_seconds = Field[float | None]("Comes again every", units.DURATION, default=None, convert=_interval)


FIELDS = ScenarioFields.fields
_NAMES = tuple(FIELDS)
BUDGET_FIELDS = _NAMES[: _NAMES.index("records_per_second")]
FORECAST_FIELDS = _NAMES[len(BUDGET_FIELDS) : _NAMES.index("watts_per_worker")]
# The forecast's fields that the earliest finish follows too.
EARLIEST_FIELDS = FORECAST_FIELDS[: FORECAST_FIELDS.index("records_per_task")]
COST_FIELDS = _NAMES[_NAMES.index("watts_per_worker") : _NAMES.index("every_seconds")]
ELECTRICITY_PRICES = ("watts_per_worker", "price_per_kwh")
RENTAL_PRICES = ("rental_price_per_hour", "rental_records_per_second")
PRICES = (*ELECTRICITY_PRICES, *RENTAL_PRICES)
