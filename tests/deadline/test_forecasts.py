import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import minions_nb as mn
from tests.common import FOUR, OFFICE, refused
from tests.simpy_models import pull_queue

QUICK = FOUR.replace(
    records_per_second=100, cached_workers=4, shared_bytes_per_second="1000 TB/s", throughput_error=0
)
QUARTERS = ", ".join(f"{hour:02}:00-{hour:02}:45" for hour in range(24))
ONE = QUICK.replace(workers=1, cached_workers=1, records=3600, records_per_second=1, schedule=QUARTERS)
HOUR = 3600


def test_four_macs_at_100_records_a_second():
    result = mn.forecast(QUICK)
    assert result.summary["p50_seconds"] == pytest.approx(2500, rel=1e-6)
    assert (len(result.runs), result.summary["bottleneck"]) == (1, "compute")


def test_very_fast_macs_end_just_above_the_bound():
    summary = mn.forecast(FOUR.replace(records_per_second=1e9)).summary
    assert 210.72 * (1 - 1e-9) <= summary["p50_seconds"] <= 210.72 * 1.02
    assert summary["bottleneck"] == "link"


def test_45_minutes_on_and_15_off():
    summary = mn.forecast(ONE.replace(records_per_task=600)).summary
    assert summary[["p50_seconds", "lost_seconds"]].tolist() == pytest.approx([80 * 60, 5 * 60], rel=1e-6)


@pytest.mark.parametrize(
    ("change", "why"),
    [
        ({"records_per_task": 3600}, "a task takes 1 h, but the longest window in the schedule is 45 min"),
        ({"schedule": "never"}, "no Mac available"),
        ({"arriving_records_per_second": 2}, "does not keep up"),
        ({"mean_seconds_between_interruptions": 5}, "interrupt"),
        ({"model_resident_bytes": "1 TB"}, "no Mac can take"),
        ({"records": "1bn", "records_per_task": 1000}, "not done after 10 years"),
    ],
)
def test_a_job_that_never_finishes_says_why(change, why):
    summary = mn.forecast(ONE.replace(deadline_seconds="1d", **change), 4).summary
    assert summary[["verdict", "p50_seconds", "on_time_probability"]].tolist() == ["late", math.inf, 0]
    assert why in summary["reason"]


@pytest.mark.parametrize(
    ("deadline_seconds", "verdict"), [(1000, "unknown"), (100, "unknown"), (90, "ruled out")]
)
def test_with_no_throughput_there_is_no_finish_time(deadline_seconds, verdict):
    summary = mn.forecast(FOUR.replace(deadline_seconds=deadline_seconds)).summary
    assert summary["verdict"] == verdict and math.isnan(summary["p50_seconds"])
    assert summary["required_records_per_second"] == 1e6 / 4 / deadline_seconds


def test_the_verdict_follows_the_odds():
    s = QUICK.replace(throughput_spread=0.3)
    finishes = np.sort(mn.forecast(s, 100).runs["finish_seconds"])
    verdicts = [
        mn.forecast(s.replace(deadline_seconds=finishes[n - 1]), 100).summary["verdict"]
        for n in (10, 11, 89, 90)
    ]
    assert verdicts == ["late", "at risk", "at risk", "on time"]


def test_a_hosts_rate_wins_over_its_chips():
    fleet = pd.DataFrame(
        {"host": ["a", "b"], "memory": 32, "chip": "Apple M2", "records_per_second": [300, None]}
    )
    s = QUICK.replace(fleet=fleet, cached_workers=2, records_per_second={"m2": 100}, records_per_task=100)
    assert mn.forecast(s).summary["p50_seconds"] == pytest.approx(2500, rel=1e-3)
    with refused("no rate for Apple M2"):
        mn.forecast(s.replace(records_per_second={"M1": 100}))


def test_arrivals_lengthen_the_job():
    summary = mn.forecast(QUICK.replace(arriving_records_per_second=200)).summary
    assert summary["keeps_up"] and summary["p50_seconds"] == pytest.approx(5000, rel=0.01)


@pytest.mark.parametrize("seed", range(40))
def test_no_run_beats_physics_and_every_record_is_done_once(seed):
    rng = np.random.default_rng(seed)
    workers = rng.integers(1, 30)
    s = FOUR.replace(
        available_memory_bytes="8 GB",
        workers=workers,
        cached_workers=rng.integers(workers + 1),
        records=rng.integers(1, 10**6),
        records_per_second=10 ** rng.uniform(0.5, 4),
        records_per_task=rng.integers(50, 2000),
        shared_bytes_per_second=10 ** rng.uniform(6.5, 9),
        schedule=rng.choice(["always", QUARTERS, "Mon-Fri 19:00-07:00; Sat-Sun"]),
        start=f"Thu {rng.integers(24)}:40",
        mean_seconds_between_interruptions=rng.choice([None, 900]),
        throughput_spread=rng.choice([0, 0.3]),
    )
    runs = mn.forecast(s, 5, seed).runs
    downloads = (runs["workers_used"] - s.cached_workers).clip(lower=0)
    least_seconds = (s.records * 5072 + downloads * s.model_download_bytes) / s.shared_bytes_per_second
    assert (runs["records_done"] == s.records).all()
    assert (
        runs["finish_seconds"] >= np.maximum(least_seconds, runs["compute_floor_seconds"]) * (1 - 1e-9)
    ).all()
    with ThreadPoolExecutor(3) as executor:
        pd.testing.assert_frame_equal(mn.forecast(s, 5, seed, executor).runs, runs, check_exact=True)


def test_runs_are_made_once_for_all_that_only_judges_them():
    s = FOUR.replace(records_per_second=100, deadline_seconds="1 h", throughput_spread=0.2)
    first = mn.forecast(s, 10)
    again = mn.forecast(s.replace(deadline_seconds="1 min", price_per_kwh=1), 10)
    assert again.results[0] is first.results[0] and (first.odds, again.odds) == (1, 0)
    for other in (
        mn.forecast(s, 10, seed=1),
        mn.forecast(s, 11),
        mn.forecast(s.replace(cached_workers=3), 10),
    ):
        assert other.finish_seconds(0.5) != first.finish_seconds(0.5)
    flooded = s.replace(arriving_records_per_second=1000)
    watched = [
        mn.forecast(flooded.replace(deadline_seconds=d, records_per_task=10**6), 1) for d in ("1 h", "5 d")
    ]
    assert watched[0].results[0] is not watched[1].results[0]


@pytest.mark.parametrize("link", ["1 Gbit/s", "2 Mbit/s"])
def test_it_agrees_with_a_simpy_model(link):
    rates = [0.5, 1, 1, 2, 2, 3] * 2
    schedules = ["always", "daily 19:00-07:00", "daily 19:00-07:00"] * 4
    nights = [((24 * day + 19) * HOUR, (24 * day + 31) * HOUR) for day in range(7)]
    fleet = pd.DataFrame(
        {"host": range(12), "memory": 32, "records_per_second": rates, "schedule": schedules}
    )
    s = FOUR.replace(fleet=fleet, records="1M", records_per_task=1000, start="Mon 20:00", cached_workers=3)
    s = s.replace(shared_bytes_per_second=link, model_download_bytes="500 MB")
    s = s.replace(mean_seconds_between_interruptions="3h", throughput_spread=0.1, throughput_error=0)
    windows = [None if schedule == "always" else nights for schedule in schedules]
    finishes = [pull_queue(s, rates, windows, 20 * HOUR, 3, seed) for seed in range(100)]
    ours = mn.forecast(s, 1000).summary[["p50_seconds", "p90_seconds"]].tolist()
    assert ours == pytest.approx(np.quantile(finishes, [0.5, 0.9]), rel=0.02)


def test_the_backlog_burns_down_inside_its_band():
    backlog = mn.forecast(OFFICE, 20).backlog
    assert backlog.iloc[[0, -1]].values.tolist() == [[OFFICE.records] * 3, [0] * 3]
    assert (np.diff(backlog, axis=0) <= 0).all() and (np.diff(backlog, axis=1) >= 0).all()


def test_past_the_limits():
    with refused("over the limit of 50,000,000"):
        mn.forecast(QUICK.replace(records=50_000_001, records_per_task=1))
    with refused("up to 100,000 Macs"):
        mn.forecast(QUICK.replace(available_memory_bytes="8 GB", workers=100_001))


def test_a_small_job_does_not_escape_its_arrivals():
    assert (
        mn.forecast(QUICK.replace(records=2000, arriving_records_per_second=10_000)).summary["p50_seconds"]
        == math.inf
    )


@pytest.mark.parametrize("timeout_minutes", [5, 40])
def test_a_lost_task_comes_back_after_its_timeout(timeout_minutes):
    fleet = [{"host": "leaves", "memory": 32, "schedule": "Mon 00:00-00:10"}, {"host": "stays", "memory": 32}]
    fleet[1]["schedule"] = "Mon 00:01-12:00"
    s = ONE.replace(fleet=fleet, schedule=None, cached_workers=2, records=1200, records_per_task=1200)
    summary = mn.forecast(s.replace(task_timeout_seconds=60 * timeout_minutes)).summary
    assert summary["p50_seconds"] == pytest.approx(60 * (10 + timeout_minutes + 20))


def test_a_download_that_is_cut_short_resumes():
    s = ONE.replace(
        cached_workers=0, model_download_bytes=3600 * 10**6, shared_bytes_per_second="1 MB/s", records=1
    )
    assert mn.forecast(s).summary["p50_seconds"] == pytest.approx(75 * 60 + 1, abs=0.1)


def test_many_lost_tasks_all_come_back():
    s = ONE.replace(schedule=None, records=10**5, records_per_task=100, task_timeout_seconds="3d")
    runs = mn.forecast(s.replace(mean_seconds_between_interruptions=200), 3).runs
    assert (runs["lost_tasks"] > 300).all() and (runs["records_done"] == 10**5).all()


def test_a_window_runs_on_from_one_week_of_the_job_into_the_next():
    s = ONE.replace(schedule="Mon 00:00-02:00", start="Mon 01:00", records=5400, records_per_task=5400)
    assert mn.forecast(s).summary["p50_seconds"] == pytest.approx(7 * 24 * HOUR + 1800)
