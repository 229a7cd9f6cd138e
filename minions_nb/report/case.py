"""One scenario in a review, and its first screen: the verdict, the numbers, and what would flip it."""

import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

import pandas as pd

from ..basics import human, units
from ..scenario.fields import PRICES
from ..scenario.hosts import SHORTAGES
from ..scenario.scenario import Scenario
from ..sizing import levers
from ..sizing.headroom import headroom, macos_26_note
from ..sizing.solve import IN_MEMORY, solve
from ..sizing.verdicts import bound

if TYPE_CHECKING:
    from ..deadline.forecasts import Forecast

Actions = Mapping[str, Mapping[str, object]]
_TONES = {"on time": "good", "at risk": "warn", "use fewer Macs": "warn", "late": "bad", "ruled out": "bad"}


class Case:
    def __init__(self, name: str, scenario: Scenario, actions: Actions | None) -> None:
        self.name, self.scenario, self._actions = name, scenario, actions
        self.bound, self.headroom = bound(scenario), headroom(scenario)

    @cached_property
    def forecast(self) -> "Forecast | None":
        if not (self.scenario.has_throughput and self.bound.usable_workers):
            return None
        from ..deadline.forecasts import forecast  # Numba loads only for a review that needs it

        return forecast(self.scenario)

    @cached_property
    def ranking(self) -> pd.DataFrame | None:
        # Where one of several links binds, the next question is always what a faster one would bring.
        is_wanted = self._actions is None and self.forecast is not None and self.tight_link is not None
        if not (self._actions or is_wanted):
            return None
        from ..deadline.actions import rank

        return rank(self.forecast or self.scenario, self._actions)

    @property
    def tight_link(self) -> tuple[str, str] | None:
        """Of several links, the one that binds or else one that is full: a heading, and its name."""
        if not (self.scenario.hosts.has_links and self.bound.usable_workers):
            return None
        if self.forecast is None:
            return "Link that binds", self.bound.binding_link[0].upper() + self.bound.binding_link[1:]
        from ..deadline.usage import link_words, tight_links

        binding = self.forecast.binding_link
        if self.forecast.job and (tight := tight_links(self.forecast.links, binding)):
            return "Link that binds" if binding else "Link that is full", link_words(tight[0])
        return None

    @property
    def verdict(self) -> str:
        if self.forecast is not None:
            return str(self.forecast.summary["verdict"])
        return "fits in memory" if self.bound.verdict == "fits" else self.bound.verdict

    @property
    def tone(self) -> str:
        return _TONES.get(self.verdict, "open")

    @property
    def headline(self) -> str:
        return self.bound.finding if self.forecast is None else repr(self.forecast)

    @property
    def basis(self) -> str:
        if self.forecast is not None:
            return "This is a forecast. It is only as good as the throughput that was given."
        if self.bound.verdict == "ruled out":
            return "This is a bound: no run can beat it, however fast the Macs compute."
        return "This is a bound, not a finish time. It leaves out compute, which often takes far longer."

    @property
    def counts_every_download(self) -> bool:
        """False where the job can end before every Mac has the model, so the budget's total need not move."""
        return self.forecast is None or self.bound.seconds <= self.bound.earliest_seconds

    @property
    def numbers(self) -> dict[str, str]:
        s, b = self.scenario, self.bound
        spare = self.headroom.loc[self.headroom["fits"], "headroom_bytes"]
        numbers = {
            "Macs that can take the model": f"{b.usable_workers:,} of {s.workers:,}",
            "Memory needed per Mac": human.memory(s.required_memory_bytes),
        }
        if b.usable_workers:
            numbers["Least headroom"] = human.memory(spare.min())
            if self.counts_every_download:
                numbers["Data to move"] = human.size(b.results["total_transfer_bytes"])
            least_seconds = b.seconds if self.forecast is None else b.floor_seconds
            numbers["Transfers take at least"] = human.duration(least_seconds)
        else:
            numbers["Most that a Mac has"] = human.memory(self.headroom["available_memory_bytes"].max())
        if s.deadline_seconds:
            numbers["Deadline"] = human.duration(s.deadline_seconds)
        if self.forecast is not None:
            summary = self.forecast.summary
            numbers["Earliest finish at the given rates"] = human.duration(b.earliest_seconds)
            numbers["Forecast finish, P90"] = human.duration(summary["p90_seconds"])
            if s.deadline_seconds:
                numbers["Odds of meeting it"] = human.odds(summary["on_time_probability"])
        if s.hosts.has_links and b.usable_workers:
            numbers.update([self.tight_link or ("Link that binds", "None")])
        return numbers

    @property
    def missing_for_cost(self) -> list[str]:
        """The rates and prices that a comparison of costs still needs."""
        absent = [name for name in PRICES if getattr(self.scenario, name) is None]
        return absent if self.scenario.has_throughput else [*levers.rate_fields(self.scenario), *absent]

    def flips(self) -> Iterator[str]:
        s, hosts = self.scenario, self.headroom
        if not self.bound.usable_workers:
            able = hosts[hosts["reason"].isin(SHORTAGES)]
            if able.empty:
                yield "The fleet would need a Mac that is known to have Apple silicon, memory and disk."
                return
            nearest = able.nsmallest(1, "lacks_bytes").iloc[0]
            kind = units.SIZE if nearest["reason"] == "disk" else units.MEMORY
            lacks = kind.limit(nearest["lacks_bytes"], up=True)
            more = {"memory": "memory", "GPU limit": "under its GPU limit", "disk": "free disk"}
            yield f"The nearest Mac, {nearest['host']}, needs {lacks} more {more[nearest['reason']]}."
            yield f"A model that is {lacks} smaller would also do."
            yield from self._cache_flips()
            return
        if self.forecast is not None:
            yield from self._forecast_flips(self.forecast)
            yield from self._earliest_flips()
        elif s.deadline_seconds:
            yield from self._bound_flips()
        spare = hosts.loc[hosts["fits"], "headroom_bytes"]
        last = f", and the last at {human.memory(spare.max())} more" if spare.max() > spare.min() else ""
        who = "The first Mac drops out" if last else "No Mac can take it"
        yield f"{who} if the model needs over {human.memory(spare.min())} more memory{last}."
        yield from self._cache_flips()

    def _cache_flips(self) -> Iterator[str]:
        for name in IN_MEMORY if self.scenario.context_tokens else ():
            if (limit := solve(self.scenario, name)).value is not None:
                yield f"{limit}."

    def _bound_flips(self) -> Iterator[str]:
        s = self.scenario
        if self.bound.verdict != "not ruled out":
            if ways := self._ways():
                yield f"Transfers, before any compute, would fit within the deadline with {ways}."
            return
        records, link = solve(s, "records").value, solve(s, "shared_bytes_per_second").value
        assert link is not None
        most = units.COUNT.limit(records or 0, up=False)
        yield f"Transfers alone would miss the deadline above {most} records."
        yield f"They would also miss it on a {self._link} slower than {units.LINK.limit(link, up=True)}."

    def _earliest_flips(self) -> Iterator[str]:
        if self.bound.verdict in ("too slow", "ruled out") and (ways := self._ways()):
            yield f"The earliest finish would just meet the deadline with {ways}. Good odds take more."

    @property
    def _link(self) -> str:
        return "shared link" if self.scenario.hosts.has_links else "link"

    def _site_way(self, site: str) -> str | None:
        """The fewest doublings of a site's link that would do, if any would."""
        s = self.scenario
        for speed in (levers.site_links(s)[site] * 2**doublings for doublings in range(1, 11)):
            faster = s.replace(sites=levers.sites_with(s, "link_bytes_per_second", {site: speed}))
            if bound(faster).verdict == "not ruled out":
                return f"the link of {site} at {human.link(speed)}"
        return None

    def _ways(self) -> str:
        """Each change that would alone bring a bound that misses the deadline within it."""
        s, ways = self.scenario, []
        if s.has_throughput and (scale := solve(s, "throughput_scale").value):
            ways.append(f"rates {units.NUMBER.limit(scale / s.throughput_scale, up=True)} times as high")
        if link := solve(s, "shared_bytes_per_second").value:
            ways.append(f"a {self._link} of {units.LINK.limit(link, up=True)} or faster")
        ways += filter(None, map(self._site_way, levers.tightest_sites(s)))
        if s.output_tokens_per_record and (tokens := solve(s, "output_tokens_per_record").value):
            ways.append(f"at most {human.plural(tokens, 'token')} out")
        if records := solve(s, "records").value:
            ways.append(f"at most {units.COUNT.limit(records, up=False)} records")
        if workers := solve(s, "workers").value:
            if not s.has_throughput:
                ways.append(f"only the first {human.plural(workers, 'Mac')}")
            elif workers > s.workers:
                ways.append(human.plural(workers, "Mac"))
        if (cached := solve(s, "cached_workers").value) is not None:
            ways.append(f"the model already on {human.plural(cached, 'Mac')}")
        return ", or with ".join(ways)

    def _forecast_flips(self, result: "Forecast") -> Iterator[str]:
        p90 = result.summary["p90_seconds"]
        if p90 < math.inf and self.scenario.deadline_seconds:
            enough = units.DURATION.limit(p90, up=True)
            if self.verdict == "on time":
                yield f"It stays on time down to a deadline of {enough}."
            else:
                yield f"It would be on time with a deadline of {enough}."
        if self.ranking is not None and self.verdict != "on time":
            for label, row in self.ranking[self.ranking["verdict"] == "on time"].head(3).iterrows():
                yield f"{label}: on time, with a P90 of {human.duration(row['p90_seconds'])}."

    def questions(self) -> Iterator[str]:
        """The inputs that would answer more."""
        s = self.scenario
        if not s.deadline_seconds:
            shows = (
                "the odds of meeting it" if s.has_throughput else "whether transfers alone rule the job out"
            )
            yield f"A deadline (deadline_seconds) would show {shows}."
        if not s.has_throughput and self.bound.verdict != "ruled out":
            rates = " and ".join(levers.rate_fields(s))
            yield f"Throughput measured on one Mac ({rates}) would give a finish time, with odds."
        if self.bound.usable_workers and (note := macos_26_note(s)):  # otherwise the headline says it
            yield note
        if not s.hosts.name.any():
            yield "An inventory (fleet) would show which of your Macs can take the model, and when."
        if s.model and "model_resident_bytes" not in s.given and "extra_memory_bytes" not in s.given:
            yield "Peak memory measured on one Mac (extra_memory_bytes) would replace the default allowance."
        if self.forecast is not None and self.missing_for_cost == list(PRICES):
            yield "Prices for electricity and a rented GPU would show which is cheaper."
