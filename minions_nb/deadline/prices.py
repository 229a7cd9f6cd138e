"""What a job costs away from the Macs, only from prices that the user gives."""

import math
from typing import NamedTuple

from ..basics.errors import refuse
from ..scenario.fields import ELECTRICITY_PRICES, RENTAL_PRICES
from ..scenario.scenario import Scenario


class Offer(NamedTuple):
    where: str  # `rent`, `API` or `nowhere`
    price_per_record: float  # NaN for nowhere

    @property
    def words(self) -> str:
        return "renting" if self.where == "rent" else "the API"


def check_pairs(s: Scenario) -> None:
    """Half of a price would be ignored."""
    pairs = [pair[::step] for pair in (ELECTRICITY_PRICES, RENTAL_PRICES) for step in (1, -1)]
    refuse(
        [
            f"{absent}: is missing, and {given} needs it; the kit assumes no price"
            for given, absent in pairs
            if getattr(s, given) is not None and getattr(s, absent) is None
        ]
    )


def best_offer(s: Scenario) -> Offer:
    """The cheaper of renting and an API."""
    offers = []
    if s.rental_price_per_hour is not None and s.rental_records_per_second is not None:
        offers.append(Offer("rent", s.rental_price_per_hour / 3600 / s.rental_records_per_second))
    if s.api_price_per_record is not None:
        offers.append(Offer("API", s.api_price_per_record))
    return min(offers, key=lambda offer: offer.price_per_record, default=Offer("nowhere", math.nan))


def price_per_mac_second(s: Scenario) -> float:
    """Of the electricity for one working Mac, or NaN."""
    if s.watts_per_worker is None or s.price_per_kwh is None:
        return math.nan
    return s.watts_per_worker / 1000 * s.price_per_kwh / 3600


def missing_prices(s: Scenario) -> list[str]:
    """What a comparison still needs. An API's price stands in for renting, but not for half of it."""
    rents = s.api_price_per_record is None or any(getattr(s, name) is not None for name in RENTAL_PRICES)
    needed = (*ELECTRICITY_PRICES, *RENTAL_PRICES) if rents else ELECTRICITY_PRICES
    return [name for name in needed if getattr(s, name) is None]


def records_by_the_deadline(s: Scenario) -> float:
    return s.records + s.arriving_records_per_second * (s.deadline_seconds or 0)
