"""The Scenario: one job on one set of Macs."""

import warnings
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from ..basics.arrays import Array
from ..basics.errors import InputError, located, refuse
from ..basics.fields import REQUIRED, Values
from ..basics.schedules import with_shared_hours
from ..read.files import PathLike, as_path
from ..read.model import Model
from . import checks, derive, files, words
from .changes import changed
from .fields import ScenarioFields
from .hosts import Hosts
from .resolved import Resolved, resolve
from .tasks import MOST_RECORDS

if TYPE_CHECKING:
    from .fleet import Fleet


class Scenario(ScenarioFields):
    """One job on one set of Macs. Every quantity also takes text with a unit, such as "8 GiB".

    Ten fields make a whole scenario: available_memory_bytes, model_download_bytes,
    model_resident_bytes, extra_memory_bytes, cached_workers, records, input_bytes_per_record,
    vector_dimensions, bytes_per_component and shared_bytes_per_second. `fleet` stands in for the
    first, and `model` for the model's sizes.
    """

    def __init__(self, /, **fields: object) -> None:
        super().__init__(**fields)
        self._warn_of(fields)

    @classmethod
    def _of(cls, given: dict[str, Any], problems: Sequence[str] = ()) -> Self:
        """A scenario of fields that are already parsed. It gives no warnings."""
        scenario = cls.__new__(cls)
        scenario._fill(given, problems)
        return scenario

    def _warn_of(self, passed: Values) -> None:
        for problem in checks.without_effect(self._given, passed):
            warnings.warn(problem, stacklevel=3)

    def _fill(self, given: dict[str, Any], problems: Sequence[str]) -> None:
        """Besides the checks, work out the few fields that follow from the Macs and the demand."""
        super()._fill(given, problems)
        values = self._values
        values["deadline_seconds"] = derive.deadline_seconds(values)
        if "records_per_task" not in given:
            has_rates = derive.rates_given(given)
            values["records_per_task"] = self.resolved.task_records() if has_rates else MOST_RECORDS
        if self.context_tokens and "kv_bytes_per_token" not in given:  # a mean, as layers may keep a window
            cache_bytes = self.resolved.demand.cache_bytes
            values["kv_bytes_per_token"] = cache_bytes / self.concurrent_records / self.context_tokens
        if "fleet" in given and "cached_workers" not in given:
            values["cached_workers"] = int(self.hosts.has_model[self.resolved.usable].sum())

    @classmethod
    def filled(cls, given: Values) -> dict[str, Any]:
        return derive.filled(given)

    @classmethod
    def missing(cls, filled: Values) -> list[str]:
        return checks.missing(filled)

    def conflicts(self) -> list[str]:
        problems = checks.conflicts(self._values, self._given)
        if self.cached_workers > self.workers:  # in a sweep or a table, this is one row's problem
            problems.append(f"cached_workers: {self.cached_workers} is more than the {self.workers} workers")
        return problems

    def replace(self, /, **changes: object) -> Self:
        """A copy with these fields changed, and what was derived from them derived again.

        Another model drops all that belonged to the old one, unless it is given in the same call: its
        sizes, `cached_workers`, and every measured rate. None returns a field to its default.
        """
        scenario = self._of(self._changed(changes, {}))
        scenario._warn_of(changes)
        return scenario

    def _changed(self, changes: Mapping[str, object], arrays: Mapping[str, Array]) -> dict[str, Any]:
        parsed, problems = self._parsed(changes)
        refuse(problems)
        return changed(self._given, dict.fromkeys(changes) | parsed | dict(arrays))

    @cached_property
    def resolved(self) -> Resolved:
        """The hosts and the demand that every answer reads."""
        return resolve(self._given)

    def varied(self, arrays: Mapping[str, Array], /, **changes: object) -> Resolved:
        """Many scenarios at once: `replace`, with some fields as checked arrays that broadcast together."""
        given = self._changed(changes, arrays)
        checks.check(given)
        return resolve(given)

    @property
    def hosts(self) -> Hosts:
        """The table of Macs that the scenario resolves to. `fleet` is the inventory as the user gave it."""
        return self.resolved.hosts

    def offered_fleet(self) -> "Fleet":
        """The Macs that are offered the job, as an inventory, whether or not they were given as one."""
        import pandas as pd  # a budget does not wait for it

        from .fleet import Fleet

        fleet: Fleet | None = self._values["fleet"]
        if fleet is not None:
            return fleet if len(fleet) == self.workers else Fleet(fleet.frame.head(self.workers))
        macs = self.resolved.macs
        return Fleet(
            pd.DataFrame({"host": macs.names(), "available_memory_bytes": macs.available_memory_bytes})
        )

    @property
    def listed_macs(self) -> int | None:
        """The most that `workers` can be, or None if there can be any number of Macs of one size."""
        return derive.listed_macs(self._values)

    @property
    def model_sizes(self) -> Model | None:
        """The Model whose name `model` gives."""
        model: Model | None = self._values["model"]
        return model

    @property
    def required_memory_bytes(self) -> int:
        return int(self.resolved.demand.memory_bytes)

    @property
    def has_throughput(self) -> bool:
        return self.resolved.has_throughput

    @property
    def deadline_is_a_moment(self) -> bool:
        return isinstance(self._given.get("deadline_seconds"), str)

    @property
    def output_fields(self) -> tuple[str, ...]:
        """The fields that set the size of this job's output, for sliders and what-ifs."""
        if self.output_tokens_per_record is not None:
            return ("output_tokens_per_record",)
        if self.output_bytes_per_record is not None:
            return ("output_bytes_per_record",)
        return "vector_dimensions", "bytes_per_component"

    @property
    def input_field(self) -> str:
        """The field that sets the size of its input."""
        return "input_bytes_per_record" if self.input_tokens_per_record is None else "input_tokens_per_record"

    @property
    def record_words(self) -> str:
        """One record in the job's own terms: `2 kB in and 768 x float32 out`."""
        return words.record_words(self._values)

    def save(self, path: PathLike) -> Path:
        """Write a JSON or TOML file that stands alone: it holds the fleet and the model's sizes."""
        return files.write_fields(path, self.as_given)

    def as_json(self) -> str:
        """What `save` would write to a .json file."""
        return files.as_text(self.as_given, ".json")

    def taking(self, names: Collection[str], other: "Scenario") -> Self:
        """A copy with these fields as `other` gives them. Unlike `replace`, it drops nothing else."""
        kept = {name: value for name, value in self._given.items() if name not in names}
        return self._of(kept | {name: other._given[name] for name in names if name in other._given})

    @property
    def as_given(self) -> Values:
        """The fields that were given, as they are stored."""
        return {name: self._given[name] for name in self.given}

    def source(self, name: str) -> str:
        """Where a field's value comes from."""
        return words.source(name, self._given)

    def shown(self, name: str) -> str | None:
        """A field's value in human units, or None if it has none."""
        return words.shown(name, self._values, self._given)

    def describe(self) -> dict[str, str]:
        """Each field that was given, or that the budget derives, in human units."""
        names = [
            name for name, field in self.fields.items() if name in self._given or field.default is REQUIRED
        ]
        return {name: text for name in names if (text := self.shown(name)) is not None}

    def _repr_html_(self) -> str:
        rows = (
            f"<tr><td style='text-align:left'><code>{name}</code></td><td>{escape(text)}</td></tr>"
            for name, text in self.describe().items()
        )
        return f"<table class='tex2jax_ignore mathjax_ignore'>{''.join(rows)}</table>"


ScenarioLike = Scenario | Mapping[str, object]


def as_scenario(value: object) -> Scenario:
    if isinstance(value, Scenario):
        return value
    if not isinstance(value, Mapping):
        raise InputError(f"expected a Scenario or its fields by name, not {type(value).__name__}")
    return Scenario(**{str(name): item for name, item in value.items()})


def by_name(value: object) -> dict[str, Scenario] | None:
    """`{name: Scenario}` as a dict, or None if the value is anything else."""
    if isinstance(value, Mapping) and value and all(isinstance(item, Scenario) for item in value.values()):
        return dict(value)
    return None


def read_scenario(path: PathLike) -> Scenario:
    """Read a scenario from a .json or .toml file."""
    with located(path):
        fields = files.read_fields(as_path(path))
        if not _was_saved(fields):
            return as_scenario(fields)
        schedule = fields.get("schedule")
        if isinstance(schedule, str) and (shared := with_shared_hours(schedule)) != schedule:
            # Earlier versions saved such a schedule, and read it so.
            warnings.warn(f"schedule: {schedule!r} has two readings, and is read as {shared!r}", stacklevel=2)
            fields["schedule"] = shared
        return Scenario._of(*Scenario._parsed(fields))


def _was_saved(fields: Values) -> bool:
    """`save` lists a fleet's rows, and writes sizes and links with no units."""
    has_units = any(isinstance(value, str) for name, value in fields.items() if "_bytes" in name)
    return not has_units and isinstance(fields.get("fleet", []), list)
