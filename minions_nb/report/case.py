"""One scenario in a review: its verdict, the numbers behind it, and its costs."""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

import pandas as pd

from ..basics import human
from ..deadline import prices, shortages
from ..deadline.on_time import allowed_seconds
from ..scenario.fields import FIELDS, RENTAL_PRICES
from ..scenario.scenario import Scenario
from ..sizing import levers
from ..sizing.headroom import headroom, macos_26_note
from ..sizing.verdicts import bound

if TYPE_CHECKING:
    from ..deadline.forecasts import Forecast

Actions = Mapping[str, Mapping[str, object]]
_TONES = {"on time": "good", "at risk": "warn", "use fewer Macs": "warn", "late": "bad", "ruled out": "bad"}


class Case:
    def __init__(self, name: str, scenario: Scenario, actions: Actions | None) -> None:
        if scenario.deadline_seconds is None and allowed_seconds(scenario) < math.inf:
            scenario = scenario.replace(deadline_seconds=allowed_seconds(scenario))
        self.name, self.scenario, self.actions = name, scenario, actions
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
        is_wanted = self.actions is None and self.forecast is not None and self.tight_link is not None
        if not (self.actions or is_wanted):
            return None
        from ..deadline.actions import rank

        return rank(self.forecast or self.scenario, self.actions)

    @property
    def tight_link(self) -> tuple[str, str] | None:
        """Of several links, the one that binds or else one that is full: a heading, and its name."""
        if not (self.scenario.hosts.has_links and self.bound.usable_workers):
            return None
        if self.forecast is None:
            return "Link that binds", self.bound.binding_link[0].upper() + self.bound.binding_link[1:]
        if not (tight := self.forecast.tight_links):
            return None
        heading = "Link that binds" if self.forecast.binding_link else "Link that is full"
        return heading, self.forecast.usage.words(tight[0])

    @cached_property
    def misses_later_rounds(self) -> bool:
        """A forecast is of a recurring job's first round, and others may meet fewer Macs."""
        if not (self.scenario.every_seconds and self.forecast and self.forecast.verdict == "on time"):
            return False
        from ..deadline.plans import makes_every_round

        return not makes_every_round(self.scenario)

    @property
    def verdict(self) -> str:
        if self.misses_later_rounds:
            return "late"
        if self.forecast is not None:
            return str(self.forecast.summary["verdict"])
        return "fits in memory" if self.bound.verdict == "fits" else self.bound.verdict

    @property
    def tone(self) -> str:
        return _TONES.get(self.verdict, "open")

    @property
    def headline(self) -> str:
        if self.misses_later_rounds:
            return "Late: the first round is on time, but not every round of a week is, at 90% odds"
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
            if least_seconds < b.seconds and self.counts_every_download:
                numbers["Moving it takes at least"] = self.show_time(
                    b.seconds
                )  # or the two would seem to disagree
            else:
                numbers["Transfers take at least"] = self.show_time(least_seconds)
        else:
            numbers["Most that a Mac has"] = human.memory(self.headroom["available_memory_bytes"].max())
        if s.deadline_seconds:
            numbers["Deadline"] = self.show_time(s.deadline_seconds)
        if self.forecast is not None:
            summary = self.forecast.summary
            numbers["Earliest finish at the given rates"] = self.show_time(b.earliest_seconds)
            numbers["Forecast finish, P90"] = self.show_time(self.figure_seconds)
            if s.deadline_seconds:
                odds = "Odds for the first round" if s.every_seconds else "Odds of meeting it"
                numbers[odds] = human.odds(summary["on_time_probability"])
        if s.hosts.has_links and b.usable_workers:
            numbers.update([self.tight_link or ("Link that binds", "None")])
        return numbers

    @property
    def is_enough(self) -> bool:
        return self.verdict in ("on time", "no deadline")

    @property
    def is_open(self) -> bool:
        """Whether only a throughput can decide."""
        return self.forecast is None and self.verdict != "ruled out"

    @property
    def figure_name(self) -> str:
        return "P90 finish" if self.forecast else "Least time for transfers"

    @property
    def figure_seconds(self) -> float:
        """The time that the verdict sets against the deadline."""
        return float(self.forecast.summary["p90_seconds"]) if self.forecast else self.bound.seconds

    @property
    def show_time(self) -> Callable[[float], str]:
        if self.forecast is None:
            return self.bound.show_time
        times_seconds = (self.forecast.finish_seconds(0.5), self.figure_seconds)
        return human.durations_beside(self.scenario.deadline_seconds, *times_seconds)

    def money(self, amount: float) -> str:
        return human.money(amount, self.scenario.currency)

    @cached_property
    def macs_cost(self) -> float:
        """NaN where it is not known."""
        if self.forecast is None:
            return math.nan
        from ..deadline.costs import electricity_cost

        return electricity_cost(self.forecast) + self.scenario.setup_cost

    @cached_property
    def elsewhere_cost(self) -> float:
        """Of the cheaper of renting and an API, or NaN."""
        price = prices.best_offer(self.scenario).price_per_record
        if self.forecast is None:
            return price * prices.records_by_the_deadline(self.scenario)
        from ..deadline.costs import records_to_pay_for

        return price * records_to_pay_for(self.forecast)

    @property
    def missing_prices(self) -> list[str]:
        return prices.missing_prices(self.scenario)

    @property
    def what_cost_lacks(self) -> str:
        """The rates and prices that a comparison of costs still needs, in a sentence; or nothing."""
        s = self.scenario
        names = [*(() if s.has_throughput else levers.rate_fields(s)), *self.missing_prices]
        if not names:
            return ""
        words = "; ".join(f"{FIELDS[name].label} ({name})" for name in names)
        if set(RENTAL_PRICES) <= set(names):
            words += ". An API's price (api_price_per_record) can stand in for renting"
        return f"Costs cannot be compared, because this is missing: {words}"

    @property
    def nearest_mac(self) -> str:
        return shortages.nearest_mac(self.scenario)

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
        if s.every_seconds:
            yield "Times and costs are of the first round. A plan would give those of a week of rounds."
        if s.currency is None and not (math.isnan(self.macs_cost) and math.isnan(self.elsewhere_cost)):
            yield "Amounts are in the currency of the prices given. Name it (currency) to have it shown."
