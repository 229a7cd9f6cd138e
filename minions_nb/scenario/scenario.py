"""The Scenario: one job on one set of Macs."""

from collections.abc import Mapping
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from ..basics import units
from ..basics.errors import InputError, located
from ..basics.fields import REQUIRED, Field, Record
from ..basics.schedules import checked_schedule, checked_start
from ..read.files import PathLike
from ..read.model import Model, as_model

if TYPE_CHECKING:
    import pandas as pd  # noqa: F401

    from .fleet import Fleet

MODEL_SIZES = {
    "model_download_bytes": "download_bytes",
    "model_resident_bytes": "weight_bytes",
    "vector_dimensions": "vector_dimensions",
}
# With a fleet or a model these have defaults. The calculator's own ten fields never do.
PLANNING_DEFAULTS = {"extra_memory_bytes": 2 * 2**30, "bytes_per_component": 4, "cached_workers": 0}


def required_memory_bytes(values: Mapping[str, Any]) -> Any:
    return values["model_resident_bytes"] + values["extra_memory_bytes"]


def is_many(value: object) -> bool:
    return isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) == 1


def _memory_sizes(value: Any) -> float | tuple[float, ...]:
    field = Scenario.available_memory_bytes
    if not is_many(value):
        return field.number(value)
    if not len(value):
        raise InputError("the list is empty")
    return tuple(map(field.number, value))


class _RatePerChip(dict[str, float]):
    """Hashable, since a Scenario hands out only copies of it."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))


def _throughput(value: Any) -> float | _RatePerChip:
    field = Scenario.records_per_second
    if not hasattr(value, "keys"):
        return field.number(value)
    rates = _RatePerChip()
    for chip, rate in dict(value).items():
        with located(chip):
            if chip in Scenario.fields:
                raise InputError("is a field, not a chip; in TOML, move it above [records_per_second]")
            rates[str(chip)] = field.number(rate)
    if not rates:
        raise InputError("names no chip")
    return rates


def _fleet(value: object) -> "Fleet":
    from .fleet import Fleet  # pandas loads only for a scenario that has a fleet

    return value if isinstance(value, Fleet) else Fleet(value)


class Scenario(Record):
    """One job on one set of Macs. Every quantity also takes text with a unit, such as "8 GiB".

    Ten fields make a whole scenario: available_memory_bytes, model_download_bytes,
    model_resident_bytes, extra_memory_bytes, cached_workers, records, input_bytes_per_record,
    vector_dimensions, bytes_per_component and shared_bytes_per_second. `fleet` stands in for the
    first, and `model` for the model's sizes.
    """

    available_memory_bytes = Field[int | tuple[int, ...] | None](
        "Available memory", units.MEMORY, positive=True, span=(2**30, 2**38), convert=_memory_sizes
    )
    fleet = Field["pd.DataFrame | None"](
        "Fleet", None, default=None, convert=_fleet, view=lambda f: f.frame.copy()
    )
    workers = Field[int]("Macs", units.COUNT, positive=True, span=(1, 1000))
    model = Field[str | None]("Model", None, default=None, convert=as_model, view=lambda model: model.name)
    model_download_bytes = Field[int]("Model download", units.SIZE, positive=True, span=(1e7, 1e11))
    model_resident_bytes = Field[int]("Model in memory", units.MEMORY, positive=True, span=(2**25, 2**37))
    extra_memory_bytes = Field[int]("Working memory", units.MEMORY, span=(2**26, 2**35))
    cached_workers = Field[int]("Macs with the model", units.COUNT, span=(0, 1000))
    records = Field[int]("Records", units.COUNT, positive=True, span=(1e4, 1e10))
    input_bytes_per_record = Field[int]("Input per record", units.SIZE, span=(10, 1e7))
    vector_dimensions = Field[int]("Dimensions", units.COUNT, positive=True, span=(32, 8192))
    bytes_per_component = Field[float]("Component format", units.COMPONENT, positive=True, span=(1 / 8, 22))
    vectors_per_record = Field[float](
        "Vectors per record", units.NUMBER, default=1, positive=True, span=(1, 100)
    )
    shared_bytes_per_second = Field[float]("Shared link", units.LINK, positive=True, span=(1.25e5, 1.25e10))
    deadline_seconds = Field[float | None](
        "Deadline", units.DURATION, default=None, positive=True, span=(60, 30 * 86400)
    )

    records_per_second = Field[float | dict[str, float] | None](
        "Measured rate per Mac",
        units.RATE,
        default=None,
        positive=True,
        span=(0.1, 1e4),
        convert=_throughput,
        view=lambda rate: dict(rate) if isinstance(rate, dict) else rate,
    )
    start = Field[str]("Start", None, default="Mon 00:00", convert=checked_start)
    schedule = Field[str | None]("Schedule", None, default=None, convert=checked_schedule)
    records_per_task = Field[int](
        "Records per task", units.COUNT, default=500, positive=True, span=(100, 1e5)
    )
    task_timeout_seconds = Field[float](
        "Requeue a lost task after", units.DURATION, default=900, span=(10, 86400)
    )
    arriving_records_per_second = Field[float]("New records", units.RATE, default=0, span=(0.1, 1e4))
    mean_seconds_between_interruptions = Field[float | None](
        "Time between interruptions", units.DURATION, default=None, positive=True, span=(600, 7 * 86400)
    )
    throughput_spread = Field[float]("Spread on throughput", units.FRACTION, default=0, most=1, span=(0, 0.5))

    watts_per_worker = Field[float | None]("Extra power per working Mac", units.WATTS, default=None)
    price_per_kwh = Field[float | None]("Price per kWh", units.PRICE, default=None)
    setup_cost = Field[float]("Set-up cost", units.PRICE, default=0)
    rental_price_per_hour = Field[float | None]("Rented GPU, price per hour", units.PRICE, default=None)
    rental_records_per_second = Field[float | None](
        "Rented GPU, rate", units.RATE, default=None, positive=True
    )

    def __init__(self, /, **fields: object) -> None:
        super().__init__(**fields)
        if self.hosts is not None and "cached_workers" not in self._given:
            self._values["cached_workers"] = int(
                (self.hosts.usable(self) & self.hosts.holds(self.model)).sum()
            )

    @classmethod
    def filled(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        """Derive what was left out. The values may be columns of a table."""
        derived: dict[str, Any] = {}
        if "model" in given or "fleet" in given:
            derived |= PLANNING_DEFAULTS
        if "model" in given:
            # A model that could not be read is reported once, not as three missing sizes.
            sizes = {name: getattr(given["model"], size, 0) for name, size in MODEL_SIZES.items()}
            derived |= {name: size for name, size in sizes.items() if size is not None}
        memory = given.get("available_memory_bytes")
        if "fleet" in given:
            derived |= {"available_memory_bytes": None, "workers": len(given["fleet"] or ())}
        elif memory is None or isinstance(memory, tuple):
            derived["workers"] = len(memory or ())
        return super().filled(derived | dict(given))

    @classmethod
    def missing(cls, filled: Mapping[str, Any]) -> list[str]:
        hints = {
            "available_memory_bytes": "; give it or fleet",
            "workers": "; available_memory_bytes is one size, so say how many Macs have it",
        }
        if filled["model"] is not None:
            hints["vector_dimensions"] = f"; {filled['model']} states no embedding width"
        return [f"{name}: is missing{hints.get(name, '')}" for name in filled if filled[name] is REQUIRED]

    def conflicts(self) -> list[str]:
        memory, hosts = self.available_memory_bytes, self.hosts
        if hosts is not None and memory is not None:
            return ["give available_memory_bytes or fleet, not both"]
        known = len(hosts) if hosts else len(memory) if isinstance(memory, tuple) else self.workers
        checks = {
            f"workers: {self.workers} is more than the {known} Macs listed": self.workers > known,
            f"cached_workers: {self.cached_workers} is more than the {self.workers} workers": (
                self.cached_workers > self.workers
            ),
            "records_per_second: a rate per chip needs a fleet with a chip column": (
                isinstance(self.records_per_second, dict) and (hosts is None or "chip" not in hosts.frame)
            ),
        }
        return [problem for problem, found in checks.items() if found]

    @property
    def hosts(self) -> "Fleet | None":
        """The fleet as the library reads it, without the copy that `fleet` makes."""
        return self._values["fleet"]  # type: ignore[no-any-return]

    @property
    def required_memory_bytes(self) -> int:
        return int(required_memory_bytes(self._values))

    @property
    def has_throughput(self) -> bool:
        measured = None if self.hosts is None else self.hosts.frame.get("records_per_second")
        return self.records_per_second is not None or (measured is not None and bool(measured.notna().any()))

    def replace(self, /, **changes: object) -> Self:
        """A copy with these fields changed, and what was derived from them derived again.

        Throughput belongs to a model, so another model clears it unless it is given too.
        """
        implied: dict[str, object] = {}
        if changes.get("fleet") is not None:
            implied["available_memory_bytes"] = None
        if (memory := changes.get("available_memory_bytes")) is not None:
            implied["fleet"] = None
            if not is_many(memory):
                implied["workers"] = self.workers
        if isinstance(self.available_memory_bytes, int) and (
            changes.get("fleet") is not None or is_many(memory)
        ):
            implied["workers"] = None  # it counted Macs of one size; a list counts itself
        if changes.get("model") is not None:
            with located("model"):
                changes["model"] = model = as_model(changes["model"])
            old: Model | None = self._values["model"]
            if old is None:
                implied |= dict.fromkeys(MODEL_SIZES)  # those sizes were the old model
            if old is None or not model.is_same(old):
                implied["records_per_second"] = None
                if self.hosts is not None and "fleet" not in implied:
                    implied["fleet"] = self.hosts.without_throughput()
        return super().replace(**(implied | changes))

    def save(self, path: PathLike) -> Path:
        """Write a JSON or TOML file that stands alone: it holds the fleet and the model's sizes."""
        from .files import save_scenario

        return save_scenario(self, path)

    def source(self, name: str) -> str:
        """Where a field's value comes from."""
        if name in self._given:
            return "given"
        if name in MODEL_SIZES:
            return "the model's files" + " (weights: a floor)" * (name == "model_resident_bytes")
        listed = name == "workers" or (name == "cached_workers" and self.hosts is not None)
        return "counted" if listed else "default"

    def describe(self) -> dict[str, str]:
        """Each field that was given, or that the budget derives, in human units."""
        values = self._values
        return {
            name: field.show(values[name])
            for name, field in self.fields.items()
            if values[name] is not None and (name in self._given or field.default is REQUIRED)
        }

    def _repr_html_(self) -> str:
        rows = (
            f"<tr><td style='text-align:left'><code>{name}</code></td><td>{escape(text)}</td></tr>"
            for name, text in self.describe().items()
        )
        return f"<table class='tex2jax_ignore mathjax_ignore'>{''.join(rows)}</table>"


_NAMES = tuple(Scenario.fields)
BUDGET_FIELDS = _NAMES[: _NAMES.index("records_per_second")]
FORECAST_FIELDS = _NAMES[len(BUDGET_FIELDS) : _NAMES.index("watts_per_worker")]
COST_FIELDS = _NAMES[_NAMES.index("watts_per_worker") :]
PRICES = tuple(name for name in COST_FIELDS if Scenario.fields[name].default is None)


def as_scenario(value: object) -> Scenario:
    if isinstance(value, Scenario):
        return value
    if not isinstance(value, Mapping):
        raise InputError(f"expected a Scenario or its fields by name, not {type(value).__name__}")
    return Scenario(**{str(name): item for name, item in value.items()})
