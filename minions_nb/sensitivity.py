"""Which input matters most? The bound, with each input halved and doubled in turn."""

from dataclasses import replace

import numpy as np
import pandas as pd

from .basics.arrays import Array, Flags
from .basics.errors import InputError
from .scenario.demand import TOKEN_RATES
from .scenario.resolved import Resolved
from .scenario.scenario import Scenario, ScenarioLike, as_scenario
from .sizing.budget import BOUND, EARLIEST, evaluate
from .sizing.earliest import earliest_finish_seconds
from .sizing.levers import LINK_OF, OWN_LINKS, cache_fields, record_tokens, site_links, tightest_sites


def drivers(s: Scenario) -> tuple[str, ...]:
    """The inputs that the bound follows, or with a throughput the earliest finish."""
    transfers = "shared_bytes_per_second", *s.output_fields, s.input_field, "model_download_bytes"
    rates = ["throughput_scale"] if s.has_throughput else []
    if s.has_throughput and s.arriving_records_per_second:
        rates.append("arriving_records_per_second")
    return "records", *rates, *transfers, *cache_fields(s)


def _halved_and_doubled(s: Scenario, name: str, factor: float) -> tuple[Array, Resolved]:
    """A field's two ends, and the scenario at each. A context always holds a record's tokens."""
    field, value = Scenario.fields[name], getattr(s, name)
    ends = np.array([value / factor, value * factor])
    ends = np.ceil(ends).astype(np.int64) if field.kind and field.kind.whole else ends
    if name == "context_tokens":
        ends = np.maximum(ends, record_tokens(s))
    arrays = {name: ends}
    if name in TOKEN_RATES.values() and s.context_tokens and "context_tokens" in s.given:
        arrays["context_tokens"] = np.maximum(s.context_tokens, record_tokens(s) - value + ends)
    return ends, s.varied(arrays)


def _link_rows(s: Scenario, factor: float, result: str) -> dict[str, tuple[float, ...]]:
    """Rows of `sensitivity` for the tightest sites' links, and for the Macs' own links together."""
    hosts, factors = s.hosts, (1 / factor, factor)

    def seconds(column: str, chosen: Flags) -> list[float]:
        links = (getattr(hosts, column) * np.where(chosen, times, 1) for times in factors)
        each = (replace(s.resolved, hosts=replace(hosts, **{column: speeds})) for speeds in links)
        return [evaluate(resolved)[result].item() for resolved in each]

    rows = {}
    for site in tightest_sites(s):
        ends = (site_links(s)[site] * times for times in factors)
        rows[LINK_OF + site] = (*ends, *seconds("site_bytes_per_second", hosts.site == site))
    if (has_own := np.isfinite(hosts.link_bytes_per_second)).any():
        rows[OWN_LINKS] = (np.nan, np.nan, *seconds("link_bytes_per_second", has_own))
    return rows


def sensitivity(scenario: ScenarioLike, factor: float = 2) -> pd.DataFrame:
    """The bound with each input divided, then multiplied, by `factor`. The widest swing comes first.

    With a throughput it is the earliest finish, and there are rows for the Macs too: `workers` keeps
    their mix, and the high end of `schedule` has them always free. The tightest sites' links have
    a row each, such as `link of north`.
    """
    s = as_scenario(scenario)
    if not factor > 1:
        raise InputError(f"factor: must be above 1, not {factor}")
    result, rows = EARLIEST if s.has_throughput else BOUND, {}
    for name in drivers(s):
        ends, resolved = _halved_and_doubled(s, name, factor)
        results = evaluate(resolved)
        seconds = np.where(results["usable_workers"] > 0, results[result], np.inf)  # tokens take memory too
        rows[name] = (*ends, *np.broadcast_to(seconds, 2))
    rows |= _link_rows(s, factor, result)
    if s.has_throughput:
        fewer, more = (
            earliest_finish_seconds(s.resolved.with_macs_times(times)) for times in (1 / factor, factor)
        )
        rows["workers"] = s.workers / factor, s.workers * factor, fewer.item(), more.item()
        now, always = (
            earliest_finish_seconds(one).item() for one in (s.resolved, s.varied({}, schedule="always"))
        )
        if always != now:
            rows["schedule"] = np.nan, np.nan, now, always
    table = pd.DataFrame.from_dict(rows, "index", columns=["low", "high", "low_seconds", "high_seconds"])
    table["swing_seconds"] = (table["high_seconds"] - table["low_seconds"]).abs().fillna(0)
    return table.sort_values("swing_seconds", ascending=False, kind="stable").rename_axis("field")
