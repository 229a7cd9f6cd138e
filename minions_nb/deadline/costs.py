"""Idle Macs against rented GPUs, only from prices that the user gives."""

import math
from dataclasses import dataclass

from ..basics import human
from ..basics.errors import refuse
from ..scenario.fields import PRICES
from ..scenario.scenario import Scenario, as_scenario
from .forecasts import Forecast, forecast


@dataclass(frozen=True, repr=False)
class Cost:
    """Amounts are in the currency of the prices. The fleet's is infinite if it never finishes."""

    electricity_cost: float
    fleet_cost: float  # electricity and set-up
    rental_cost: float
    rental_gpu_hours: float
    break_even_records: float  # past this many, the fleet is the cheaper
    reason: str

    def __repr__(self) -> str:
        return self.reason


def cost(scenario: Scenario | Forecast) -> Cost:
    """Electricity for the hours that the Macs work, plus set-up, against renting GPUs for the same job."""
    s = scenario.scenario if isinstance(scenario, Forecast) else as_scenario(scenario)
    prices = [getattr(s, name) for name in PRICES]
    refuse([f"{name}: is missing; the kit assumes no price" for name in PRICES if getattr(s, name) is None])
    watts, price_per_kwh, price_per_hour, rental_rate = prices
    result = scenario if isinstance(scenario, Forecast) else forecast(s)
    s.resolved.check_throughput()
    finished = result.runs[result.runs["finish_seconds"] < math.inf]
    finishes = result.summary["p50_seconds"] < math.inf
    records = finished["records_done"].mean() if finishes else s.records
    gpu_hours = records / rental_rate / 3600
    rental = gpu_hours * price_per_hour
    renting = f"{rental:,.2f} for {human.number(gpu_hours)} GPU-hours"
    if not finishes:
        reason = f"Renting wins, at {renting}: the Macs never finish"
        return Cost(math.inf, math.inf, rental, gpu_hours, math.inf, reason)
    electricity = finished["working_seconds"].mean() / 3600 * watts / 1000 * price_per_kwh
    fleet, saved_per_record = electricity + s.setup_cost, (rental - electricity) / records
    break_even = s.setup_cost / saved_per_record if saved_per_record > 0 else math.inf
    winner = "Renting wins" if rental < fleet else "The Macs are cheaper"
    reason = f"{winner}: {fleet:,.2f} on the Macs, against {renting}"
    if break_even == math.inf:
        reason += "; electricity alone costs no less, so they never break even"
    elif break_even:
        reason += f"; they break even at {human.count(break_even)} records"
    if result.summary["verdict"] in ("late", "at risk"):
        reason += f". On the Macs the job is {result.summary['verdict']}"
    return Cost(electricity, fleet, rental, gpu_hours, break_even, reason)
