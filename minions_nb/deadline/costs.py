"""Idle Macs against rented GPUs, only from prices that the user gives."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from ..basics import human
from ..basics.errors import refuse
from ..scenario.fields import PRICES
from ..scenario.scenario import ScenarioLike, as_scenario
from .forecasts import Forecast, forecast, from_the_start

_MOST_TRIAL_RECORDS = 50_000_000
_MOST_TRIAL_SECONDS = 28 * 86_400


@dataclass(frozen=True, repr=False)
class Cost:
    """Amounts are in the currency of the prices, and both sides do the same records."""

    electricity_cost: float  # infinite if the Macs never finish
    fleet_cost: float  # electricity and set-up
    rental_cost: float
    rental_gpu_hours: float
    rental_gpus: int | None  # how many meet the deadline, if there is one
    records: float  # the job's own, and those that arrive before the Macs catch up
    break_even_records: float  # past this many, the fleet is the cheaper
    reason: str

    def __repr__(self) -> str:
        return self.reason


class _Prices(NamedTuple):
    mac_second: float
    gpu_hour: float
    gpu_records_per_second: float

    @property
    def rented_record(self) -> float:
        return self.gpu_hour / 3600 / self.gpu_records_per_second


def cost(scenario: ScenarioLike | Forecast) -> Cost:
    """Electricity for the hours that the Macs work, plus set-up, against renting GPUs for the same job."""
    from_the_start(scenario, "cost")
    s = scenario.scenario if isinstance(scenario, Forecast) else as_scenario(scenario)
    refuse([f"{name}: is missing; the kit assumes no price" for name in PRICES if getattr(s, name) is None])
    watts, price_per_kwh, *rental = (getattr(s, name) for name in PRICES)
    prices = _Prices(watts / 1000 * price_per_kwh / 3600, *rental)
    s.resolved.check_throughput()
    result = scenario if isinstance(scenario, Forecast) else forecast(s)
    run = result.median_run
    finishes = run.finish_seconds < math.inf
    by_the_deadline = s.records + s.arriving_records_per_second * (s.deadline_seconds or 0)
    records = run.records_done if finishes else by_the_deadline
    gpu_hours = records / prices.gpu_records_per_second / 3600
    rental_cost = gpu_hours * prices.gpu_hour
    renting, gpus = f"{rental_cost:,.2f} for {human.number(gpu_hours)} GPU-hours", None
    if s.deadline_seconds:
        gpus = math.ceil(by_the_deadline / prices.gpu_records_per_second / s.deadline_seconds - 1e-9)
        renting += f" ({human.plural(gpus, 'GPU')} to meet the deadline)"
    if records > s.records:
        renting += f", counting {human.count(records - s.records)} records that arrive"
    if not finishes:
        reason = f"Renting wins, at {renting}: the Macs never finish"
        return Cost(math.inf, math.inf, rental_cost, gpu_hours, gpus, records, math.inf, reason)
    for_downloads, per_record = _electricity(result, prices)
    electricity = for_downloads + per_record * records
    fleet_cost, break_even = electricity + s.setup_cost, _break_even_records(result, prices)
    winner = "Renting wins" if rental_cost < fleet_cost else "The Macs are cheaper"
    reason = f"{winner}: {fleet_cost:,.2f} on the Macs, against {renting}"
    if break_even == math.inf:
        reason += "; on a long job a record's electricity alone costs no less, so they never break even"
    elif break_even >= 1:
        reason += f"; they break even at {human.count(break_even)} records"
    if result.verdict in ("late", "at risk"):
        reason += f". On the Macs the job is {result.verdict}"
    return Cost(electricity, fleet_cost, rental_cost, gpu_hours, gpus, records, break_even, reason)


class _Electricity(NamedTuple):
    fixed: float  # for the downloads, which a longer job does not repeat
    per_record: float


def _electricity(result: Forecast, prices: _Prices) -> _Electricity:
    """The medians over the runs that finish."""
    runs = result.runs[result.runs["finish_seconds"] < math.inf]
    each_seconds = (runs["working_seconds"] - runs["download_seconds"]) / runs["records_done"]
    seconds = (
        column.quantile(0.5, interpolation="lower") for column in (runs["download_seconds"], each_seconds)
    )
    return _Electricity(*(prices.mac_second * float(value) for value in seconds))


def _break_even_records(result: Forecast, prices: _Prices) -> float:
    """Measured on a job of about the break-even's own size, so it is the same whatever this job's is."""
    assert result.job
    s, records_per_second = result.scenario, result.job.capacity_per_second(result.job.rates)
    steady = s.replace(throughput_error=0, throughput_spread=0, arriving_records_per_second=0)
    most = min(records_per_second * _MOST_TRIAL_SECONDS, _MOST_TRIAL_RECORDS)
    if "records_per_task" in s.given:
        most = min(most, 100_000 * s.records_per_task)
    records = most
    for _ in range(2):
        trial = forecast(steady.replace(records=math.ceil(records)), runs=3)
        electricity = _electricity(trial if trial.finish_seconds(0.5) < math.inf else result, prices)
        saved_per_record = prices.rented_record - electricity.per_record
        if saved_per_record <= 0:
            return math.inf if records == most else records
        records = (s.setup_cost + electricity.fixed) / saved_per_record
        if not 1 <= records < most:
            break
    return records
