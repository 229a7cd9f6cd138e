"""A queue of jobs on one fleet."""

import itertools
import math
import random
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd
import pytest

import minions_nb as mn
from minions_nb.deadline import choice
from minions_nb.deadline.lineup import line_up
from minions_nb.deadline.together import Together
from tests.common import FOUR, OFFICE, refused
from tests.simpy_models import Job, pull_queues

HOUR, DAY = 3600, 86400
# Four Macs of 1 record/s, with no time for transfers: 14,400 records take an hour.
BASE = FOUR.replace(
    available_memory_bytes=["8 GiB", "8 GiB", "64 GiB", "64 GiB"],
    shared_bytes_per_second=1e15,
    records_per_second=1,
    records_per_task=60,
    throughput_error=0,
)
POWER = {"watts_per_worker": 100, "price_per_kwh": 0.25}  # 0.10 for an hour of all four


def job(hours, due_hours, **fields):
    return BASE.replace(
        records=round(hours * 14_400), deadline_seconds=due_hours and due_hours * HOUR, **fields
    )


def finish_hours(jobs, **options):
    return (mn.plan(jobs, **options).table["p50_seconds"] / HOUR).round(3).to_dict()


def test_a_forecast_is_a_plan_of_one_job():
    s = OFFICE.replace(deadline_seconds="74h", rental_price_per_hour=100)
    row, result = mn.plan({"only": s}, runs=40).table.loc["only"], mn.forecast(s, 40)
    for name in ("p50_seconds", "p90_seconds", "on_time_probability"):
        assert row[name] == result.summary[name]
    assert row["cost"] == pytest.approx(mn.cost(result).fleet_cost, rel=1e-3)


def test_jobs_run_by_deadline_unless_an_order_is_given():
    jobs = {"open": job(1, None), "late": job(2, 10), "soon": job(3, 6)}
    assert list(finish_hours(jobs).items()) == [("soon", 3), ("late", 5), ("open", 6)]
    assert list(finish_hours(jobs, order=["open"]).items()) == [("open", 1), ("soon", 4), ("late", 6)]
    with refused("did you mean 'soon'"):
        mn.plan(jobs, order=["sooon"])


def test_small_macs_stay_busy_while_a_large_model_holds_the_large_ones():
    result = mn.plan({"large": job(2, 5, extra_memory_bytes="40 GiB"), "small": job(3, 6)})
    assert (result.table["p50_seconds"] / HOUR).round(3).tolist() == [4, 5]
    assert result.calendar.loc[HOUR : 3 * HOUR].mean().tolist() == pytest.approx([2, 2])
    step_seconds = result.calendar.index[1]
    assert (result.calendar.sum() * step_seconds).tolist() == pytest.approx([8 * HOUR, 12 * HOUR], rel=1e-3)


@pytest.mark.parametrize("cache", [None, 1e15])
def test_each_model_is_downloaded_once(cache):
    fleet = [{"host": name, "memory": 32, "site": "north"} for name in "abcd"]
    sites = {"north": {"model_cache_bytes_per_second": cache}} if cache else None
    fields = {"fleet": fleet, "sites": sites, "shared_bytes_per_second": 1e6, "records_per_second": 1}
    fields |= {"input_bytes_per_record": 0, "output_bytes_per_record": 1}
    one, other = (job(1, 100, model=mn.Model(name, 900e6, 1e9), **fields) for name in ("one", "other"))
    download = 0.25 if cache else 1
    finishes = finish_hours({"a": one, "b": one, "c": other})
    assert list(finishes.values()) == pytest.approx([download + 1, download + 2, 2 * download + 3], abs=0.02)


def test_models_share_a_disk():
    fleet = [{"host": "a", "memory": 32, "disk_free_gb": 20}]
    jobs = {
        name: job(0.25, 10, fleet=fleet, model=mn.Model(name, "15 GB", "1 GB", 8), records_per_second=1)
        for name in ("one", "other")
    }
    table = mn.plan(jobs).table
    assert table["where"].tolist() == ["Macs", "nowhere"]
    assert "in place of one" in table.loc["other", "reason"]


def test_a_recurring_job_must_make_every_deadline():
    nightly = job(2, 12, start="Mon 19:00", every_seconds="daily")
    assert finish_hours({"nightly": nightly}) == {"nightly": 2}
    assert mn.plan({"nightly": nightly.replace(schedule="Mon-Fri")}).table["where"].item() == "nowhere"
    # 500 h of backfill gives way to each night's 2 h, long after the first week.
    jobs = {"nightly": nightly, "backfill": job(500, None, start="Mon 19:00")}
    assert finish_hours(jobs) == {"nightly": 2, "backfill": 546}


def test_another_order_is_offered_where_that_is_all_it_takes():
    large = job(2, 4.5, extra_memory_bytes="40 GiB", api_price_per_record=1)
    jobs = {"nightly": job(2, 4.2, every_seconds="1d", api_price_per_record=1e-3), "large": large}
    assert mn.plan(jobs).table.loc["nightly", "reason"].endswith("It would fit last in the order")
    assert mn.plan(jobs, order=["large"]).finding.startswith("The Macs take both jobs")


def test_rounds_may_overlap():
    hourly = job(0.25, 16, every_seconds="1 h", schedule="12:00-24:00")
    assert finish_hours({"hourly": hourly}) == {"hourly": 12.25}
    assert mn.plan({"hourly": hourly.replace(deadline_seconds="12h")}).table["where"].item() == "nowhere"


def test_a_stream_goes_on_taking_macs_once_it_is_caught_up():
    finishes = finish_hours({"stream": job(1, 5, arriving_records_per_second=2), "batch": job(4, 20)})
    assert list(finishes.values()) == pytest.approx([2, 10], abs=0.05)


@pytest.mark.parametrize(
    ("starts", "expected"),
    [
        (("Mon 00:00", "Sun 22:00"), {"a": 3, "b": 4}),  # Sunday's job comes first, and runs into Monday
        (("2027-01-11 00:00", "2027-01-03 22:00"), {"a": 1, "b": 4}),
        (("Mon 00:00", "2027-01-03 22:00"), {"a": 3, "b": 4}),
    ],
)
def test_times_count_from_each_jobs_own_start(starts, expected):
    assert finish_hours({"a": job(1, 9, start=starts[0]), "b": job(4, 5, start=starts[1])}) == expected


def test_a_round_that_is_under_way_at_the_first_start_counts():
    jobs = {"nightly": job(3, 4, start="Mon 19:00", every_seconds="1d"), "once": job(1, 9, start="Sat 20:00")}
    assert finish_hours(jobs) == {"nightly": 3, "once": 3}


def test_the_macs_keep_what_saves_the_most_and_the_rest_goes_to_the_cheaper():
    rent = {"rental_price_per_hour": 3.6, "rental_records_per_second": 4}  # 3.60 for an hour of the fleet
    jobs = {
        "a": job(2, 4.5, **rent, **POWER, currency="EUR"),
        "b": job(2, 4.5, **rent, **POWER, api_price_per_record=1e-4),
        "dear": job(4, 4.5, api_price_per_record=1e-3, **POWER),
        "cheap": job(0.1, 99, api_price_per_record=1e-6, **POWER),
        "huge": job(1, 9, extra_memory_bytes="70 GiB"),
    }
    result = mn.plan(jobs)
    table = result.table.loc[list(jobs)]
    assert table["where"].tolist() == ["rent", "API", "Macs", "API", "nowhere"]
    assert table["cost"].tolist() == pytest.approx([7.2, 2.88, 0.4, 0.00144, math.nan], nan_ok=True, rel=1e-3)
    assert result.finding == "The Macs take 1 of the 5 jobs, and save 57.20 EUR"
    assert table.loc["a", "reason"] == (
        "No room beside dear. It would fit last in the order, with a deadline of 6.1 h"
    )
    assert "cost about 0.01 EUR" in table.loc["cheap", "reason"]
    assert "more memory" in table.loc["huge", "reason"]
    unpriced = {name: job(s.records / 14_400, 4.5) for name, s in list(jobs.items())[:3]}
    assert mn.plan(unpriced).table["where"].to_dict() == {"a": "Macs", "b": "Macs", "dear": "nowhere"}


def test_set_up_is_paid_once():
    s = job(1, 9, setup_cost=20, api_price_per_record=1e-3, **POWER)  # 14.40 at the API
    assert mn.plan({"a": s}).table["where"].item() == "API"
    assert mn.plan({"a": s, "b": s}).table["cost"].tolist() == pytest.approx([20.1, 0.1], rel=1e-3)


def test_a_recurring_jobs_cost_is_for_its_rounds():
    table = mn.plan({"nightly": job(1, 9, every_seconds="1d", api_price_per_record=1e-3, **POWER)}).table
    assert table[["rounds", "cost", "saving"]].iloc[0].tolist() == pytest.approx([7, 0.7, 100.1], rel=1e-3)


def test_a_job_whose_tasks_outlast_every_window_is_told_so():
    nights = {"schedule": "22:00-02:00", "records_per_task": 20_000}
    table = mn.plan({"long": job(9, 99, **nights), "short": job(1, 99, schedule="22:00-02:00")}).table
    assert table["where"].tolist() == ["nowhere", "Macs"]
    assert "lower records_per_task" in table.loc["long", "reason"]


def test_a_job_with_no_throughput_is_not_counted_as_fine():
    result = mn.plan({"a": job(1, 9, records_per_second=None)})
    row = result.table.loc["a"]
    assert "The Macs might take a, once a rate is measured" in result.decision
    assert row["where"] == "nowhere" and "Unknown until throughput is measured" in row["reason"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"available_memory_bytes": ["8 GiB"] * 4}, "the Macs' available memory"),
        ({"available_memory_bytes": ["8 GiB"] * 2}, "the number of Macs"),
        ({"schedule": "Sat-Sun"}, "the schedule"),
        ({"shared_bytes_per_second": 1e6}, "shared_bytes_per_second"),
        ({"currency": "USD"}, "EUR and USD"),
        ({"rental_price_per_hour": 1}, "b: rental_records_per_second: is missing"),
        ({"every_seconds": "1d", "arriving_records_per_second": 1}, "not both"),
    ],
)
def test_jobs_that_cannot_share_a_plan_are_refused(change, message):
    with refused(message):
        mn.plan({"a": job(1, 9, currency="EUR"), "b": job(1, 9, **change)})


def test_a_job_may_take_only_the_first_macs_and_there_is_a_limit_on_jobs():
    assert finish_hours({"a": job(1, 3, workers=2), "b": job(2, 9)}) == {"a": 2, "b": 3}
    assert len(mn.plan({str(n): job(1, 10.5) for n in range(20)}).kept) == 10
    with refused("1 to 20 jobs, not 21"):
        mn.plan(dict.fromkeys("abcdefghijklmnopqrstu", BASE))


def test_a_search_that_runs_out_of_tries_says_so(monkeypatch):
    monkeypatch.setattr(choice, "MOST_TRIES", 2)
    result = mn.plan(
        {str(n): job(1, 6, mean_seconds_between_interruptions="2 min") for n in range(6)}, runs=10
    )
    assert result.kept and not result.is_best and "The search stopped" in repr(result)


def test_a_plan_travels_to_another_process():
    jobs = {"a": job(1, 2, throughput_error=0.1), "b": job(1, 4, every_seconds="7d")}
    with ProcessPoolExecutor(1, get_context("spawn")) as executor:
        assert mn.plan(jobs, runs=10, executor=executor).table.equals(mn.plan(jobs, runs=10).table)


def random_jobs(seed):
    rng = random.Random(seed)
    fleet = {"schedule": rng.choice([None, "18:00-08:00"]), "shared_bytes_per_second": rng.choice([1e6, 1e9])}
    fleet |= {"mean_seconds_between_interruptions": "6h", "throughput_error": 0.1, "records_per_task": 600}
    return {
        name: job(
            rng.uniform(1, 7),
            rng.uniform(8, 36),
            start=rng.choice(["Mon 18:00", "Tue 00:00"]),
            every_seconds=rng.choice([None, None, None, "2d"]),
            extra_memory_bytes=rng.choice(["1 GiB", "30 GiB"]),
            api_price_per_record=rng.uniform(1, 3) * 1e-4 if seed % 2 else None,
            **fleet,
        )
        for name in "abcde"
    }


@pytest.mark.parametrize("seed", range(12))
def test_the_choice_is_the_best_of_every_subset(seed):
    jobs = random_jobs(seed)
    lineup = line_up(jobs, None)

    def worth(subset):
        return sum((each.scenario.api_price_per_record or 0) * lineup.records(each) or 1 for each in subset)

    def is_on_time(subset):
        together = Together(subset, lineup, 20, 0)
        finishes = np.array([together.outcome(number).finish_seconds for number in range(20)])
        return ((finishes <= together.deadlines_seconds).mean(axis=0) >= 0.9).all()

    subsets = [subset for size in range(1, 6) for subset in itertools.combinations(lineup.bookings, size)]
    result = mn.plan(jobs, runs=20)
    assert worth(result.kept) == pytest.approx(max(map(worth, filter(is_on_time, subsets)), default=0))
    assert (result.table["on_time_probability"].dropna() >= 0.9).all()


def test_the_engine_agrees_with_simpy():
    fleet = BASE.replace(
        available_memory_bytes=["8 GiB"] * 5 + ["64 GiB"] * 3,
        schedule="18:00-08:00",
        start="Mon 18:00",
        shared_bytes_per_second="4 Mbit/s",
        mean_seconds_between_interruptions="5h",
        throughput_spread=0.1,
        records_per_task=1000,
        deadline_seconds="7d",
        model_download_bytes="100 MB",
    )
    jobs = {
        "nightly": fleet.replace(
            records=100_000, records_per_second=2, every_seconds="1d", deadline_seconds="2d"
        ),
        "large": fleet.replace(records=150_000, extra_memory_bytes="30 GiB", start="Mon 23:00"),
        "backfill": fleet.replace(records=1_500_000, records_per_second=3, records_per_task=2000),
    }
    models = [
        Job(jobs["nightly"], [2] * 8, starts=range(0, 7 * DAY, DAY)),
        Job(jobs["large"], [0] * 5 + [1] * 3, starts=[5 * HOUR]),
        Job(jobs["backfill"], [3] * 8),
    ]
    nights = [(day * DAY + 18 * HOUR, day * DAY + 32 * HOUR) for day in range(7)]
    theirs = [pull_queues(fleet, models, [nights] * 8, 18 * HOUR, seed) for seed in range(40)]
    ours = mn.plan(jobs, order=list(jobs), runs=400).table["p50_seconds"]
    assert ours.tolist() == pytest.approx(np.median(theirs, axis=0), rel=0.03)


STREAM = FOUR.replace(records_per_second=10, records="200k", deadline_seconds="48h")


@pytest.mark.parametrize("setup_cost", [0, 1, 3])
def test_a_plan_prices_arriving_records_as_cost_does(setup_cost):
    prices = {"watts_per_worker": 30, "price_per_kwh": 0.3, "api_price_per_record": 4e-6}
    s = STREAM.replace(arriving_records_per_second=8, setup_cost=setup_cost, **prices)
    alone, row = mn.cost(s), mn.plan({"job": s}).table.iloc[0]
    assert (row["where"] == "Macs") == (alone.fleet_cost < alone.api_cost) == (setup_cost == 0)
    assert row["cost"] == pytest.approx(min(alone.fleet_cost, alone.api_cost), rel=0.05)


def test_advice_on_a_flood_of_new_records_names_their_rate():
    s = STREAM.replace(arriving_records_per_second=60)
    assert "of its rate of new ones" in mn.plan({"job": s}, runs=5).table["reason"].iloc[0]
    assert mn.rank(s, runs=5).index[0] == "New records cut to 30/s"
    assert "arriving_records_per_second" in mn.plot.sensitivity(s).data.index


def test_the_nearest_mac_is_one_with_the_disk_too():
    fleet = pd.DataFrame({"host": ["full", "roomy"], "memory_gib": 16, "disk_free_gb": [1, 900]})
    s = STREAM.replace(fleet=fleet, model_resident_bytes="40 GB")
    assert "The nearest Mac, roomy, needs" in mn.plan({"job": s}).table["reason"].iloc[0]
    assert "and 4 GB of free disk" in mn.plan({"job": s.replace(workers=1)}).table["reason"].iloc[0]
