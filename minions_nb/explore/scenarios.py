"""Explorers of a Scenario. `.scenario` is the one on show, ready to save."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from .. import plot, sweeps
from ..basics.errors import InputError, refuse, unknown
from ..plot.chart import Chart
from ..read.model import Model, as_model, catalogue, same_model
from ..scenario.derive import BELONGS_TO
from ..scenario.scenario import Scenario, as_scenario
from .controls import Choice, Control, Entry, Inventory, stops
from .live import Explorer

_BUDGET = (
    "records",
    "vector_dimensions",
    "cached_workers",
    "shared_bytes_per_second",
    "bytes_per_component",
    "input_bytes_per_record",
    "model_resident_bytes",
    "deadline_seconds",
)
_MEMORY = ("model_resident_bytes", "extra_memory_bytes", "workers")
_FORECAST = (
    "records",
    "deadline_seconds",
    "records_per_second",
    "records_per_task",
    "shared_bytes_per_second",
    "mean_seconds_between_interruptions",
    "start",
    "schedule",
)


def _span(s: Scenario, name: str) -> tuple[float, float] | None:
    """The field's usual range, widened to hold this scenario."""
    if name == "cached_workers":
        return 0, s.workers
    if name == "workers":
        return 1, s.listed_macs or max(100, 2 * s.workers)
    span, value = Scenario.fields[name].span, getattr(s, name)
    return (
        (min(span[0], value), max(span[1], value))
        if span and isinstance(value, int | float) and value
        else span
    )


def _showable(value: object) -> object:
    """What a control can show: a list of sizes or a rate per chip stays as it is until one is typed."""
    return None if isinstance(value, tuple | dict) else value


class ScenarioExplorer(Explorer):
    def __init__(
        self,
        scenario: Scenario,
        fields: Sequence[str],
        chart: Callable[[Scenario], Chart],
        others: Mapping[str, Control] | None = None,
    ) -> None:
        self._base, self._chart = as_scenario(scenario), chart
        self._fields = [fields] if isinstance(fields, str) else list(fields)
        refuse([unknown(name, Scenario.fields) for name in self._fields if name not in Scenario.fields])
        refuse(
            [
                f"{name} has no slider; explore.fleet changes it"
                for name in self._fields
                if name in ("fleet", "model")
            ]
        )
        s = self._base
        entries = {
            name: Entry(Scenario.fields[name], _showable(getattr(s, name)), _span(s, name))
            for name in self._fields
        }
        for name, entry in entries.items():
            if isinstance(getattr(s, name), tuple | dict) or s.source(name) == "the fleet":
                entry.text.placeholder = "as listed"
        super().__init__({**(others or {}), **entries})

    @property
    def scenario(self) -> Scenario:
        changes = {name: value for name, value in self.changes.items() if name in Scenario.fields}
        if isinstance(changes.get("fleet"), InputError):
            raise changes["fleet"]
        # Blank keeps what a control cannot show.
        kept = {
            name
            for name in changes
            if name in ("fleet", "model") or isinstance(getattr(self._base, name), tuple | dict)
        }
        return self._base.replace(
            **{name: v for name, v in changes.items() if v is not None or name not in kept}
        )

    def changed(self, name: str, value: object) -> None:
        # Sizes that were tried for one model, and counts for one fleet, do not carry over to another.
        for stale in BELONGS_TO.get(name, ()):
            self.changes.pop(stale, None)
        super().changed(name, value)

    def make_chart(self) -> Chart:
        s = self.scenario
        self.follow({name: _showable(getattr(s, name)) for name in self._fields})
        return self._chart(s)


def budget(scenario: Scenario, fields: Sequence[str] = _BUDGET) -> ScenarioExplorer:
    """Memory headroom per Mac and the transfer bound, with a slider for each of `fields`."""
    return ScenarioExplorer(scenario, fields, plot.budget)


def headroom(scenario: Scenario, fields: Sequence[str] = _MEMORY) -> ScenarioExplorer:
    """Memory headroom per Mac as the model grows."""
    return ScenarioExplorer(scenario, fields, plot.headroom)


def fleet(scenario: Scenario, models: Iterable[Model | str] = ()) -> ScenarioExplorer:
    """Upload an inventory and pick a model: from the catalogue, or from `models`."""
    s = as_scenario(scenario)
    models = [models] if isinstance(models, str | Model) else models
    known = [model for model in (s.model_sizes, *map(as_model, models)) if model is not None]
    known += [
        model for model in catalogue() if not any(same_model(model.name, other.name) for other in known)
    ]
    choices = ({} if s.model else {"as in the scenario": None}) | {model.name: model for model in known}
    others = {"fleet": Inventory(), "model": Choice("Model", choices, s.model_sizes)}
    return ScenarioExplorer(s, ("model_resident_bytes", "extra_memory_bytes"), plot.headroom, others)


def sweep(scenario: Scenario, x: str = "records", y: str = "shared_bytes_per_second") -> ScenarioExplorer:
    """A heat map of the bound over any two fields, with sliders for the others."""
    names = [name for name in _BUDGET if name != "deadline_seconds"] + ["workers", "model_download_bytes"]
    refuse([unknown(name, names) for name in (x, y) if name not in names])
    labels = {Scenario.fields[name].label: name for name in names}
    axes = {"x": Choice("Across", labels, x), "y": Choice("Up", labels, y)}
    base = as_scenario(scenario)
    spans = {name: stops(Scenario.fields[name], _span(base, name) or (0, 1)) for name in names}
    values = {name: np.array(every[:: 1 + len(every) // 30]) for name, every in spans.items()}

    def chart(s: Scenario) -> Chart:
        across, up = axes["x"].value, axes["y"].value
        if across == up or not {across, up} <= values.keys():
            raise InputError("Choose two different fields for the axes")
        return plot.sweep(sweeps.sweep(s, **{across: values[across], up: values[up]}), across, up, current=s)  # type: ignore[arg-type]

    fields = [name for name in _BUDGET if name != "model_resident_bytes"]
    return ScenarioExplorer(base, fields, chart, axes)


def forecast(scenario: Scenario, fields: Sequence[str] = _FORECAST, runs: int = 20) -> ScenarioExplorer:
    """The burn-down as the job, the schedule and the link change. Few `runs` keep it quick."""
    from ..deadline.forecasts import forecast

    def chart(s: Scenario) -> Chart:
        return plot.burndown(forecast(s, runs))

    return ScenarioExplorer(scenario, fields, chart)
