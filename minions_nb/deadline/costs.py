"""Idle Macs against rented GPUs or an API, only from prices that the user gives."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from ..basics import human
from ..basics.errors import InputError, listed
from ..scenario.fields import RENTAL_PRICES
from ..scenario.scenario import Scenario, ScenarioLike, as_scenario
from .forecasts import Forecast, forecast
from .prices import best_offer, missing_prices, price_per_mac_second, records_by_the_deadline

_OR_AN_API = ". To compare with an API in place of renting, give api_price_per_record"
_MOST_TRIAL_RECORDS = 50_000_000
_MOST_TRIAL_SECONDS = 28 * 86_400


@dataclass(frozen=True, repr=False)
class Cost:
    """Amounts are in the currency of the prices, and every side does the same records."""

    electricity_cost: float  # infinite if the Macs never finish
    fleet_cost: float  # electricity and set-up
    rental_cost: float  # NaN without its prices, as are the hours
    rental_gpu_hours: float
    rental_gpus: int | None  # how many meet the deadline, if there is one
    records: float  # the job's own, and those that arrive before the Macs catch up
    break_even_records: float  # past this many, the fleet is the cheaper
    reason: str
    api_cost: float = math.nan
    currency: str | None = None

    def __repr__(self) -> str:
        return self.reason


class _Rental(NamedTuple):
    cost: float = math.nan
    gpu_hours: float = math.nan
    gpus: int | None = None
    words: str = ""


def cost(scenario: ScenarioLike | Forecast) -> Cost:
    """Electricity for the Macs' working hours, plus set-up, against the cheaper of renting and an API."""
    s = scenario.whole_job("cost") if isinstance(scenario, Forecast) else as_scenario(scenario)
    if missing := missing_prices(s):
        may_use_an_api = s.api_price_per_record is None and set(missing) & set(RENTAL_PRICES)
        verb, instead = "is" if len(missing) == 1 else "are", _OR_AN_API if may_use_an_api else ""
        raise InputError(f"{listed(missing)}: {verb} missing; the kit assumes no price{instead}")
    s.resolved.check_throughput()
    result = scenario if isinstance(scenario, Forecast) else forecast(s)
    records, electricity = records_to_pay_for(result), electricity_cost(result)
    rental = _rental(s, records)
    api_cost = math.nan if s.api_price_per_record is None else s.api_price_per_record * records
    break_even = _break_even_records(result) if electricity < math.inf else math.inf
    return Cost(
        electricity_cost=electricity,
        fleet_cost=electricity + s.setup_cost,
        rental_cost=rental.cost,
        rental_gpu_hours=rental.gpu_hours,
        rental_gpus=rental.gpus,
        records=records,
        break_even_records=break_even,
        reason=_reason(result, electricity + s.setup_cost, rental, api_cost, break_even),
        api_cost=api_cost,
        currency=s.currency,
    )


def records_to_pay_for(result: Forecast) -> float:
    run = result.median_run
    return run.records_done if run.finish_seconds < math.inf else records_by_the_deadline(result.scenario)


def electricity_cost(result: Forecast) -> float:
    """Infinite if the Macs never finish, and otherwise NaN without its prices."""
    if result.median_run.finish_seconds == math.inf:
        return math.inf
    for_downloads, per_record = _electricity(result)
    return for_downloads + per_record * records_to_pay_for(result)


def _rental(s: Scenario, records: float) -> _Rental:
    if s.rental_records_per_second is None or s.rental_price_per_hour is None:
        return _Rental()
    gpu_hours, gpus = records / s.rental_records_per_second / 3600, None
    amount = gpu_hours * s.rental_price_per_hour
    words = f"{human.money(amount, s.currency)} for {human.number(gpu_hours)} GPU-hours"
    if s.deadline_seconds:
        gpus = math.ceil(records_by_the_deadline(s) / s.rental_records_per_second / s.deadline_seconds - 1e-9)
        words += f" ({human.plural(gpus, 'GPU')} to meet the deadline)"
    return _Rental(amount, gpu_hours, gpus, words)


def _reason(result: Forecast, fleet_cost: float, rental: _Rental, api_cost: float, break_even: float) -> str:
    s, records = result.scenario, records_to_pay_for(result)
    offer = best_offer(s)
    api = "" if math.isnan(api_cost) else f"{human.money(api_cost, s.currency)} for the API"
    elsewhere = " or ".join(
        filter(None, (rental.words, api) if offer.where == "rent" else (api, rental.words))
    )
    if records > s.records:
        elsewhere += f", counting {human.count(records - s.records)} records that arrive"
    rival = "Renting wins" if offer.where == "rent" else "The API wins"
    if fleet_cost == math.inf:
        return f"{rival}, at {elsewhere}: the Macs never finish"
    winner = rival if offer.price_per_record * records < fleet_cost else "The Macs are cheaper"
    reason = f"{winner}: {human.money(fleet_cost, s.currency)} on the Macs, against {elsewhere}"
    if break_even == math.inf:
        reason += "; on a long job a record's electricity alone costs no less, so they never break even"
    elif break_even >= 1:
        reason += f"; they break even at {human.count(math.ceil(break_even))} records"
    if result.verdict in ("late", "at risk"):
        reason += f". On the Macs the job is {result.verdict}"
    return reason


class _Electricity(NamedTuple):
    fixed: float  # for the downloads, which a longer job does not repeat
    per_record: float


def _electricity(result: Forecast) -> _Electricity:
    """The medians over the runs that finish."""
    runs = result.runs[result.runs["finish_seconds"] < math.inf]
    each_seconds = (runs["working_seconds"] - runs["download_seconds"]) / runs["records_done"]
    seconds = (
        column.quantile(0.5, interpolation="lower") for column in (runs["download_seconds"], each_seconds)
    )
    return _Electricity(*(price_per_mac_second(result.scenario) * float(value) for value in seconds))


def _break_even_records(result: Forecast) -> float:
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
        electricity = _electricity(trial if trial.finish_seconds(0.5) < math.inf else result)
        saved_per_record = best_offer(s).price_per_record - electricity.per_record
        if saved_per_record <= 0:
            return math.inf if records == most else records
        records = (s.setup_cost + electricity.fixed) / saved_per_record
        if not 1 <= records < most:
            break
    return records
