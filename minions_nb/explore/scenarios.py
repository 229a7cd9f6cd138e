"""Explorers of a Scenario. `.scenario` is the one on show, ready to save."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial

import numpy as np

from .. import plot
from ..basics.errors import InputError, refuse, unknown
from ..display import readable
from ..plot.chart import Chart
from ..read.files import PathLike
from ..read.model import Model, as_model, catalogue, same_model
from ..scenario.scenario import Scenario, as_scenario
from ..sizing import levers
from ..sizing.headroom import who_can_run
from . import idle
from .controls import Choice, Control
from .drafts import Draft, entry_for, lacking, value_in
from .savable import SavableExplorer
from .uploads import Inventory
from .wording import as_html

PREVIEW_RUNS = 10  # steady, as the draws are stratified
_MOST_ROWS = 5000  # of a table on screen
_MEMORY = ("model_resident_bytes", "extra_memory_bytes", "workers")
_FINISH = ("throughput_scale", "workers", "schedule")


def _link_fields(s: Scenario) -> list[str]:
    return ["shared_bytes_per_second", *(levers.LINK_OF + site for site in levers.tightest_sites(s))]


def _cache_fields(s: Scenario) -> list[str]:
    return ["context_tokens", "concurrent_records"] if s.context_tokens else []


def budget_fields(s: Scenario) -> list[str]:
    """The most used come first, as the last are folded away."""
    shared, *site_links = _link_fields(s)
    return [
        "records",
        "deadline_seconds",
        shared,
        "model_resident_bytes",
        *(_FINISH if s.has_throughput else ()),
        "cached_workers",
        *s.output_fields,
        s.input_field,
        *site_links,
        *_cache_fields(s),
    ]


def _forecast_fields(s: Scenario) -> list[str]:
    is_for_all = "attendance" in s.given and (s.hosts.attendance == s.attendance).any()
    shared, *site_links = _link_fields(s)
    return [
        "records",
        "deadline_seconds",
        *(["throughput_scale"] if s.has_throughput else []),
        shared,
        "start",
        "schedule",
        *([] if s.vector_dimensions else [s.input_field, *s.output_fields]),
        *levers.cache_fields(s),
        "throughput_error",
        "records_per_task",
        *site_links,
        "mean_seconds_between_interruptions",
        *(["attendance"] if is_for_all else []),
    ]


def _checked(s: Scenario, fields: Sequence[str], why_idle: idle.WhyIdle, moving: Sequence[str]) -> list[str]:
    """The names, if each can have a slider that changes the chart."""
    names = [fields] if isinstance(fields, str) else list(fields)
    known = [*Scenario.fields, *(levers.LINK_OF + site for site in levers.site_links(s))]
    refuse([unknown(name, known) for name in names if name not in known])
    if "sites" in names:
        raise InputError(f"sites has no slider; name a site's link, such as '{levers.LINK_OF}north'")
    refuse(
        [f"{name} has no slider; explore.fleet changes it" for name in names if name in ("fleet", "model")]
    )
    refuse([f"{name}: {why}" for name in names if (why := why_idle(s, name, [*moving, *names]))])
    return names


class ScenarioExplorer(SavableExplorer):
    """A chart of one scenario. `needed` names the controls without which there is none."""

    def __init__(
        self,
        draft: Draft,
        fields: Sequence[str],
        chart: Callable[[Scenario], Chart],
        why_idle: idle.WhyIdle,
        others: Mapping[str, Control] | None = None,
        preview: Callable[[Scenario], Chart] | None = None,
        needed: Sequence[str] = (),
        sheet: tuple[str, Callable[[], str]] | None = None,
    ) -> None:
        self.draft, self._chart, self._why_idle = draft, chart, why_idle
        self._preview, self.has_preview = preview or chart, preview is not None
        self._fields = list(dict.fromkeys([*needed, *_checked(draft.base, fields, why_idle, needed)]))
        entries = {name: entry_for(draft.base, name) for name in self._fields}
        super().__init__({**(others or {}), **entries}, sheet)

    def changed(self, name: str, value: object) -> None:
        self.draft.change(name, value)

    def follow_draft(self) -> None:
        if "model" in self.controls:
            self.follow({"fleet": None, "model": self.draft.base.model_sizes})

    def _followed(self) -> Scenario:
        s = self.scenario
        self.follow({name: value_in(s, name) for name in self._fields})
        self._on_show = s
        return s

    def make_chart(self) -> Chart:
        return self._chart(self._followed())

    def make_preview(self) -> Chart:
        return self._preview(self._followed())

    def note_on(self, name: str) -> str:
        if name == "fleet":
            return self.draft.note_on_upload()
        if name == "model":
            return self.draft.note_on_model()
        # A control may be idle only until another is set, as a schedule is until there is a rate.
        why = self._why_idle(self._on_show, name, ()) if name in self._fields else None
        return self.in_screen_words(f"{name}: {why}") if why else ""


def budget(
    scenario: Scenario, fields: Sequence[str] | None = None, *, save_to: PathLike | None = None
) -> ScenarioExplorer:
    """Memory headroom per Mac and the bound, with a slider for each of `fields`.

    With a throughput it shows the earliest finish, and the rates, the Macs and their schedule move too.
    """
    s = as_scenario(scenario)
    return ScenarioExplorer(
        Draft(s, save_to), budget_fields(s) if fields is None else fields, plot.budget, idle.in_budget
    )


def headroom(
    scenario: Scenario, fields: Sequence[str] | None = None, *, save_to: PathLike | None = None
) -> ScenarioExplorer:
    """Memory headroom per Mac as the model and any KV cache grow."""
    s = as_scenario(scenario)
    fields = [*_MEMORY, *_cache_fields(s)] if fields is None else fields
    return ScenarioExplorer(Draft(s, save_to), fields, plot.headroom, idle.in_headroom)


def _suits(model: Model, s: Scenario) -> bool:
    """Whether the model states what this kind of job needs of it."""
    if s.context_tokens:
        return model.kv_bytes_per_token is not None
    return s.vector_dimensions is None or model.vector_dimensions is not None


def _every_mac(draft: Draft) -> str:
    """Each Mac's row and reason as HTML, with those that cannot take the model first."""
    every = who_can_run(draft.scenario)
    can_take = every.iloc[:, -1].str.startswith("yes").to_numpy()
    table = every.iloc[np.argsort(can_take, kind="stable")[:_MOST_ROWS]]
    table = readable(table.reset_index()).rename(columns={"available_memory_bytes": "available memory"})
    notes = [draft.upload.words] if draft.upload else []
    if len(every) > _MOST_ROWS:
        notes.append(f"These are the first {_MOST_ROWS:,}. who_can_run(explorer.scenario) gives them all.")
    rows = table.to_html(index=False, border=0, classes="tex2jax_ignore mathjax_ignore")
    return rows + as_html(" ".join(notes))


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
    draft = Draft(s, save_to)
    inventory = Inventory(s.as_given.get("fleet"), draft.file.link)
    others = {"fleet": inventory, "model": Choice("Model", choices, s.model_sizes)}
    fields = "model_resident_bytes", "extra_memory_bytes", *_cache_fields(s)
    sheet = "Every Mac", lambda: _every_mac(draft)
    return ScenarioExplorer(draft, fields, plot.headroom, idle.in_headroom, others, sheet=sheet)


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
        result = forecast(s, runs)
        if not s.has_throughput and s.resolved.usable.any():
            raise InputError(f"{result!r}. For a burn-down, fill in {' and '.join(levers.rate_fields(s))}.")
        return plot.burndown(result)

    preview = partial(burndown, runs=PREVIEW_RUNS) if all_runs > PREVIEW_RUNS else None
    fields = _forecast_fields(s) if fields is None else fields
    draft = Draft(s, save_to)
    return ScenarioExplorer(draft, fields, burndown, idle.in_forecast, preview=preview, needed=lacking(s))
