"""Explorers of a Scenario. `.scenario` is the one on show, ready to save."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .. import plot, sweeps
from ..basics import units
from ..basics.errors import InputError, listed, refuse, unknown
from ..plot.cells import label_of
from ..plot.chart import Chart
from ..plot.style import shorten
from ..read.files import PathLike
from ..read.model import Model, as_model, catalogue, same_model
from ..scenario.changes import BELONGS_TO
from ..scenario.demand import TOKEN_RATES
from ..scenario.fleet import Fleet
from ..scenario.scenario import Scenario, as_scenario
from ..scenario.sites import Site, as_sites, problems
from ..sizing import levers
from . import idle
from .controls import Choice, Control, Entry, Inventory, stops
from .live import Explorer

PREVIEW_RUNS = 10  # steady, as the draws are stratified
_MEMORY = ("model_resident_bytes", "extra_memory_bytes", "workers")
_FINISH = ("throughput_scale", "workers", "schedule")
_SCHEDULES = ("Sat-Sun", "Mon-Fri 19:00-07:00", "Mon-Fri 19:00-07:00; Sat-Sun", "always")


def _link_fields(s: Scenario) -> list[str]:
    return ["shared_bytes_per_second", *(levers.LINK_OF + site for site in levers.tightest_sites(s))]


def _cache_fields(s: Scenario) -> list[str]:
    return ["context_tokens", "concurrent_records"] if s.context_tokens else []


def _budget_fields(s: Scenario) -> list[str]:
    return [
        "records",
        *(_FINISH if s.has_throughput else ()),
        *s.output_fields,
        "cached_workers",
        *_link_fields(s),
        s.input_field,
        *_cache_fields(s),
        "model_resident_bytes",
        "deadline_seconds",
    ]


def _forecast_fields(s: Scenario) -> list[str]:
    is_for_all = "attendance" in s.given and (s.hosts.attendance == s.attendance).any()
    return [
        "records",
        *([] if s.vector_dimensions else [s.input_field, *s.output_fields]),
        *levers.cache_fields(s),
        "deadline_seconds",
        *(["throughput_scale"] if s.has_throughput else levers.rate_fields(s)),
        "throughput_error",
        "records_per_task",
        *_link_fields(s),
        "mean_seconds_between_interruptions",
        *(["attendance"] if is_for_all else []),
        "start",
        "schedule",
    ]


def slider_span(s: Scenario, name: str) -> tuple[float, float] | None:
    """The field's usual range, widened to hold this scenario."""
    if name == "cached_workers":
        return 0, s.workers
    if name == "workers":
        return 1, s.listed_macs or max(100, 2 * s.workers)
    span, value = Scenario.fields[name].span, getattr(s, name)
    if span and name == "context_tokens":
        span = levers.record_tokens(s) or span[0], span[1]
    if span and value and name in TOKEN_RATES.values() and s.context_tokens and "context_tokens" in s.given:
        span = span[0], min(span[1], s.context_tokens - levers.record_tokens(s) + value)
    return (
        (min(span[0], value), max(span[1], value))
        if span and isinstance(value, int | float) and value
        else span
    )


def _showable(value: object) -> object:
    """What a control can show: a list of sizes or a rate per chip stays as it is until one is typed."""
    return None if isinstance(value, tuple | dict) else value


def _site_entry(name: str, bytes_per_second: float) -> Entry:
    field = replace(Site.link_bytes_per_second, label=shorten(label_of(name), 26))
    return Entry(field, bytes_per_second, (bytes_per_second / 30, bytes_per_second * 30))


def _sites_in(fleet: Fleet, sites: Mapping[str, object]) -> dict[str, object]:
    return {
        name: site for name, site in sites.items() if not problems(as_sites({name: site}), fleet.hosts.site)
    }


class ScenarioExplorer(Explorer):
    def __init__(
        self,
        scenario: Scenario,
        fields: Sequence[str],
        chart: Callable[[Scenario], Chart],
        why_idle: idle.WhyIdle,
        others: Mapping[str, Control] | None = None,
        preview: Callable[[Scenario], Chart] | None = None,
        save_to: PathLike | None = None,
    ) -> None:
        self.save_to = save_to
        self._why_idle, self._preview, self.has_preview = why_idle, preview or chart, preview is not None
        self._base, self._chart = as_scenario(scenario), chart
        names = [fields] if isinstance(fields, str) else list(fields)
        links = {levers.LINK_OF + site: speed for site, speed in levers.site_links(self._base).items()}
        known = [*Scenario.fields, *links]
        refuse([unknown(name, known) for name in names if name not in known])
        self._fields = [name for name in names if name not in links]
        if "sites" in names:
            raise InputError(f"sites has no slider; name a site's link, such as '{levers.LINK_OF}north'")
        refuse(
            [
                f"{name} has no slider; explore.fleet changes it"
                for name in self._fields
                if name in ("fleet", "model")
            ]
        )
        s = self._base
        refuse([f"{name}: {why}" for name in names if (why := why_idle(s, name, names))])
        entries = {
            name: Entry(Scenario.fields[name], _showable(getattr(s, name)), slider_span(s, name))
            for name in self._fields
        }
        for name, entry in entries.items():
            if isinstance(getattr(s, name), tuple | dict) or s.source(name) == "the fleet":
                entry.text.placeholder = "as listed"
        entries = {name: entries.get(name) or _site_entry(name, links[name]) for name in names}
        super().__init__({**(others or {}), **entries})

    @property
    def scenario(self) -> Scenario:
        changes = {name: value for name, value in self.changes.items() if name in Scenario.fields}
        if isinstance(changes.get("fleet"), InputError):
            raise changes["fleet"]
        speeds = {
            name.removeprefix(levers.LINK_OF): speed
            for name, speed in self.changes.items()
            if name.startswith(levers.LINK_OF)
        }
        if speeds:
            changes["sites"] = levers.sites_with(self._base, "link_bytes_per_second", speeds)
        if isinstance(fleet := changes.get("fleet"), Fleet) and self._base.sites:
            changes["sites"] = _sites_in(fleet, self._base.sites) or None
        # Blank keeps what a control cannot show.
        kept = {
            name
            for name in changes
            if name in ("fleet", "model")
            or (name != "sites" and isinstance(getattr(self._base, name), tuple | dict))
        }
        return self._base.replace(
            **{name: v for name, v in changes.items() if v is not None or name not in kept}
        )

    def changed(self, name: str, value: object) -> None:
        # Sizes that were tried for one model, and counts for one fleet, do not carry over to another.
        for stale in BELONGS_TO.get(name, ()):
            self.changes.pop(stale, None)
        super().changed(name, value)

    def _followed(self) -> Scenario:
        s = self.scenario
        self.follow({name: _showable(getattr(s, name)) for name in self._fields})
        self._on_show = s
        return s

    def make_chart(self) -> Chart:
        return self._chart(self._followed())

    def make_preview(self) -> Chart:
        return self._preview(self._followed())

    def note_on(self, name: str) -> str:
        if name == "fleet" and (
            gone := [site for site in self._base.sites or {} if site not in (self._on_show.sites or {})]
        ):
            return f"Sites: left out {listed(gone)}, where this inventory has no Mac"
        # A control may be idle only until another is set, as a schedule is until there is a rate.
        why = self._why_idle(self._on_show, name, ()) if name in self._fields else None
        return f"{Scenario.fields[name].label}: {why}" if why else ""


def budget(
    scenario: Scenario, fields: Sequence[str] | None = None, *, save_to: PathLike | None = None
) -> ScenarioExplorer:
    """Memory headroom per Mac and the bound, with a slider for each of `fields`.

    With a throughput it shows the earliest finish, and the rates, the Macs and their schedule move too.
    """
    s = as_scenario(scenario)
    return ScenarioExplorer(
        s, _budget_fields(s) if fields is None else fields, plot.budget, idle.in_budget, save_to=save_to
    )


def headroom(
    scenario: Scenario, fields: Sequence[str] | None = None, *, save_to: PathLike | None = None
) -> ScenarioExplorer:
    """Memory headroom per Mac as the model and any KV cache grow."""
    s = as_scenario(scenario)
    fields = [*_MEMORY, *_cache_fields(s)] if fields is None else fields
    return ScenarioExplorer(s, fields, plot.headroom, idle.in_headroom, save_to=save_to)


def _suits(model: Model, s: Scenario) -> bool:
    """Whether the model states what this kind of job needs of it."""
    if s.context_tokens:
        return model.kv_bytes_per_token is not None
    return s.vector_dimensions is None or model.vector_dimensions is not None


def fleet(
    scenario: Scenario, models: Iterable[Model | str] = (), *, save_to: PathLike | None = None
) -> ScenarioExplorer:
    """Upload an inventory and pick a model: from the catalogue, or from `models`."""
    s = as_scenario(scenario)
    models = [models] if isinstance(models, str | Model) else models
    known = [model for model in (s.model_sizes, *map(as_model, models)) if model is not None]
    known += [
        model
        for model in catalogue()
        if _suits(model, s) and not any(same_model(model.name, other.name) for other in known)
    ]
    choices = ({} if s.model else {"as in the scenario": None}) | {model.name: model for model in known}
    others = {"fleet": Inventory(), "model": Choice("Model", choices, s.model_sizes)}
    fields = "model_resident_bytes", "extra_memory_bytes", *_cache_fields(s)
    return ScenarioExplorer(s, fields, plot.headroom, idle.in_headroom, others, save_to=save_to)


def _axis(s: Scenario, name: str) -> list[float]:
    """Up to about 30 of a slider's stops, with both its ends."""
    low, high = slider_span(s, name) or (0, 1)
    every = stops(Scenario.fields[name], (low, high))
    if (
        Scenario.fields[name].kind is units.TOKENS
    ):  # a rounded end could leave a record longer than its context
        every = sorted({min(max(stop, low), high) for stop in every})
    return sorted({*every[:: 1 + len(every) // 30], every[-1]})


def _schedule_axis(s: Scenario) -> dict[str, str | None]:
    """Some usual schedules, and the scenario's own."""
    return {schedule: schedule for schedule in _SCHEDULES} | {s.schedule or "as listed": s.schedule}


def _default_axes(s: Scenario, names: Collection[str], x: str | None, y: str | None) -> tuple[str, str]:
    """With a throughput, the quantities that move the earliest finish most."""
    ranked = ["shared_bytes_per_second"]
    if s.has_throughput:
        ranked = [
            name
            for name in sweeps.sensitivity(s).index
            if name in names and name not in ("records", "schedule")
        ]
    x = x or next(name for name in ("records", *ranked) if name != y)
    return x, y or next(name for name in (*ranked, "records") if name != x)


def sweep(
    scenario: Scenario, x: str | None = None, y: str | None = None, *, save_to: PathLike | None = None
) -> ScenarioExplorer:
    """A heat map of the bound over any two fields, with sliders for the others.

    It starts with records against the link. With a throughput it maps the earliest finish, and starts
    with records against the input that moves it most.
    """
    base = as_scenario(scenario)
    movable = _budget_fields(base)
    names = [
        name
        for name in (*movable, "workers", "model_download_bytes")
        if name != "deadline_seconds" and name in Scenario.fields
    ]
    x, y = _default_axes(base, names, x, y)
    for name in (x, y):
        if name not in names:
            why = idle.in_budget(base, name, ()) if name in Scenario.fields else None
            raise InputError(f"{name}: {why}" if why else unknown(name, names))
    labels = {Scenario.fields[name].label: name for name in names}
    axes = {"x": Choice("Across", labels, x), "y": Choice("Up", labels, y)}
    numbers = {name: np.array(_axis(base, name)) for name in names if name != "schedule"}

    def chart(s: Scenario) -> Chart:
        across, up = axes["x"].value, axes["y"].value
        if across == up or across not in names or up not in names:
            raise InputError("Choose two different fields for the axes")
        if "schedule" in (across, up) and s.source("schedule") == "default":
            s = s.replace(schedule="always")
        values: dict[str, Any] = {
            name: _schedule_axis(s) if name == "schedule" else numbers[name] for name in (across, up)
        }
        current = None if is_unmarked(s) else s
        return plot.sweep(sweeps.sweep(s, **values), across, up, current=current)

    def is_unmarked(s: Scenario) -> bool:
        """The chart places a scenario by its fields, and a fleet's own schedules are not one."""
        return "schedule" in (axes["x"].value, axes["y"].value) and s.source("schedule") == "the fleet"

    def why_idle(s: Scenario, name: str, moving: Collection[str]) -> str | None:
        if not moving and is_unmarked(s) and name in (axes["x"].value, axes["y"].value):
            return "is an axis, so it moves only the scenario's mark; type a schedule to see that"
        return idle.in_budget(s, name, moving)

    fields = [name for name in movable if name != "model_resident_bytes"]
    return ScenarioExplorer(base, fields, chart, why_idle, axes, save_to=save_to)


def forecast(
    scenario: Scenario,
    fields: Sequence[str] | None = None,
    runs: int | None = None,
    *,
    save_to: PathLike | None = None,
) -> ScenarioExplorer:
    """The burn-down as the job, the rates, the schedule and the link change.

    It shows what `forecast` gives with these `runs` (200). During a drag it previews with fewer.
    """
    from ..deadline.forecasts import RUNS, checked_runs, forecast

    s, all_runs = as_scenario(scenario), checked_runs(RUNS if runs is None else runs)

    def burndown(s: Scenario, runs: int = all_runs) -> Chart:
        return plot.burndown(forecast(s, runs))

    preview = partial(burndown, runs=PREVIEW_RUNS) if all_runs > PREVIEW_RUNS else None
    fields = _forecast_fields(s) if fields is None else fields
    return ScenarioExplorer(s, fields, burndown, idle.in_forecast, preview=preview, save_to=save_to)
