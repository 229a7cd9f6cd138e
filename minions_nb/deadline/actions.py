"""What to change first: the same forecast, on the same random draws, under each named change."""

import math
from collections.abc import Mapping
from concurrent.futures import Executor

import pandas as pd

from ..basics import human
from ..basics.errors import InputError, located
from ..basics.running import Work
from ..scenario.scenario import Scenario, as_scenario
from ..sizing import levers
from ..sizing.verdicts import bound
from .crew import SHARED
from .forecasts import RUNS, Forecast, checked_runs, forecast, run_forecast

Actions = Mapping[str, Mapping[str, object]]
_COLUMNS = ["verdict", "p50_seconds", "p90_seconds", "on_time_probability", "bottleneck", "bound_seconds"]


def _link_actions(result: Forecast) -> dict[str, dict[str, object]]:
    """Twice the speed for the few links that bind or are busy."""
    s, actions = result.scenario, dict[str, dict[str, object]]()
    tight, links = result.tight_links, result.usage.narrowest
    # A link can hold up its site's downloads for hours and then stand idle, so half full is worth a trial.
    for site in dict.fromkeys([*tight, *links.index[links["link_use_share"] > 0.5]]):
        is_cache = links["is_cache"][site]
        field = "model_cache_bytes_per_second" if is_cache else "link_bytes_per_second"
        speed = (s.sites or {}).get(site, {}).get(field)
        if isinstance(speed, int | float) and len(actions) < levers.MOST_SITE_LINKS:
            label = f"{'Model cache' if is_cache else 'Link'} of {site} at {human.link(2 * speed)}"
            actions[label] = {"sites": levers.sites_with(s, field, {site: 2 * speed})}
    if SHARED in tight:
        speed = 2 * s.shared_bytes_per_second
        actions[f"Shared link at {human.link(speed)}"] = {"shared_bytes_per_second": speed}
    return actions


def _job_actions(s: Scenario) -> dict[str, dict[str, object]]:
    """Half of each size that this kind of job has."""
    actions: dict[str, dict[str, object]] = {}
    for name in (s.input_field, s.output_fields[0], *levers.cache_fields(s)):
        field, half = Scenario.fields[name], getattr(s, name) // 2
        if name == "context_tokens":
            half = max(half, levers.record_tokens(s))
        if 0 < half < getattr(s, name):
            rates = ", same rates" if name == "concurrent_records" else ""
            actions[f"{field.label} cut to {field.show(half)}{rates}"] = {name: half}
    return actions


def usual_actions(result: Forecast) -> Actions:
    """The changes that this job and these Macs offer."""
    s = result.scenario
    if result.job is None:
        raise InputError(f"actions: name some, as there are no runs to suggest any. {result!r}")
    actions = _link_actions(result) | _job_actions(s)
    if half_per_second := s.arriving_records_per_second / 2:
        label = f"New records cut to {human.rate(half_per_second)}"
        actions[label] = {"arriving_records_per_second": half_per_second}
    if s.workers < (s.listed_macs or 0) and bound(s.replace(workers=None)).has_rates:
        actions[f"All {s.listed_macs:,} Macs that are listed"] = {"workers": None}
    if not result.crew.calendar.is_there.all():
        actions["Macs always free"] = {"schedule": "always"}
    if s.attendance < 1 and (result.crew.macs.attendance == s.attendance).any():
        actions["Full attendance"] = {"attendance": 1}
    return actions


def rank(
    scenario: Scenario | Forecast,
    actions: Actions | None = None,
    runs: int = RUNS,
    seed: int = 0,
    executor: Executor | None = None,
) -> pd.DataFrame:
    """A row per change, best first: by the odds of meeting the deadline, then by the P50 finish.

    `actions` is `{label: {field: value}}`. Changes with no effect stay in, because they stop purchases.
    Without `actions`, it doubles each link that binds or is busy, halves each of the job's own sizes, and
    tries Macs that are always free.
    Another model needs its own `records_per_second`; without one, its row is `unknown` and comes last.
    """
    s = scenario.whole_job("rank") if isinstance(scenario, Forecast) else as_scenario(scenario)
    if actions is None:
        if not isinstance(scenario, Forecast):
            scenario = forecast(s, runs, seed, executor)
        actions = usual_actions(scenario)
    if not isinstance(actions, Mapping) or not all(
        isinstance(change, Mapping) for change in actions.values()
    ):
        raise InputError("actions: expected {label: {field: value}}")
    changed = {}
    for label, change in actions.items():
        with located(f"action {label!r}"):
            changed[label] = s.replace(**change)
    if isinstance(scenario, Forecast) and scenario.job is not None:
        seed, runs = scenario.job.seed, len(scenario.results) if scenario.job.is_random else runs
    rows = []
    with Work("Ranking", (len(changed) + 1) * checked_runs(runs), executor) as work:
        now = (scenario if isinstance(scenario, Forecast) else run_forecast(s, runs, seed, work)).summary
        for label, other in changed.items():
            with located(f"action {label!r}"):
                rows.append(run_forecast(other, runs, seed, work).summary[_COLUMNS].tolist())
    table = pd.DataFrame(rows, pd.Index(list(changed), name="action"), _COLUMNS)
    same = table["p50_seconds"] == now["p50_seconds"]  # two that never finish save nothing
    table.insert(4, "saved_seconds", (now["p50_seconds"] - table["p50_seconds"]).mask(same, 0.0))
    table["deadline_seconds"] = float(s.deadline_seconds or math.nan)
    table["unchanged_p50_seconds"] = now["p50_seconds"]
    table["unchanged_on_time_probability"] = now["on_time_probability"]
    order = ["on_time_probability", "p50_seconds", "bound_seconds"]
    return table.sort_values(order, ascending=[False, True, True], kind="stable")
