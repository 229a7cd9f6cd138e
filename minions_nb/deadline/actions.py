"""What to change first: the same forecast, on the same random draws, under each named change."""

import math
from collections.abc import Mapping
from concurrent.futures import Executor

import pandas as pd

from ..basics.errors import InputError, located
from ..basics.running import Work
from ..scenario.scenario import Scenario, as_scenario
from .forecasts import RUNS, Forecast, checked_runs, run_forecast

Actions = Mapping[str, Mapping[str, object]]
_COLUMNS = ["verdict", "p50_seconds", "p90_seconds", "on_time_probability", "bottleneck", "bound_seconds"]


def rank(
    scenario: Scenario | Forecast,
    actions: Actions,
    runs: int = RUNS,
    seed: int = 0,
    executor: Executor | None = None,
) -> pd.DataFrame:
    """A row per change, best first: by the odds of meeting the deadline, then by the P50 finish.

    `actions` is `{label: {field: value}}`. Changes with no effect stay in, because they stop purchases.
    Another model needs its own `records_per_second`; without one, its row is `unknown` and comes last.
    """
    s = scenario.scenario if isinstance(scenario, Forecast) else as_scenario(scenario)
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
