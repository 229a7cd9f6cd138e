"""The defaults give the right verdict, and no two answers disagree."""

import math
import os
import signal
import subprocess
import sys
import time

import pandas as pd
import pytest

import minions_nb as mn
from tests.common import EARLIEST, FOUR, OFFICE, ROOT, python, refused

BASE = mn.Scenario(
    available_memory_bytes="8 GB",
    workers=120,
    model="all-MiniLM-L6-v2",
    records="40M",
    input_bytes_per_record="2 kB",
    shared_bytes_per_second="1 Gbit/s",
    records_per_second=200,
    deadline_seconds="35 min",
)
QUICK = FOUR.replace(records_per_second=100, cached_workers=4, shared_bytes_per_second="1000 TB/s")
RECORDINGS = BASE.replace(
    workers=200,
    model=mn.Model("speech", "2.3 GB", "2.3 GB", 1),
    records=20_000,
    input_bytes_per_record="58 MB",
    shared_bytes_per_second="500 Mbit/s",
    records_per_second="12/h",
    deadline_seconds="1d",
)
SMALL_OFFICE = OFFICE.replace(records="8M", deadline_seconds="13h")
ODDS = ["p50_seconds", "p90_seconds", "on_time_probability", "verdict"]


def p50(s, runs=4):
    return mn.forecast(s, runs).summary["p50_seconds"]


def test_like_macs_do_not_move_in_lockstep():
    assert p50(BASE.replace(throughput_error=0)) == pytest.approx(30 * 60, rel=0.02)


@pytest.mark.parametrize("workers", [2, 4, 12, 120])
@pytest.mark.parametrize("link_share", [0.3, 1])
def test_the_answer_does_not_jump_with_a_tiny_spread(workers, link_share):
    link = workers * 200 * 3536 / link_share
    s = BASE.replace(
        workers=workers, records=workers * 10**5, shared_bytes_per_second=link, throughput_error=0
    )
    assert p50(s) == pytest.approx(p50(s.replace(throughput_spread=0.001), 9), rel=0.03)


@pytest.mark.parametrize("runs", [1, 2, 5, 20, 200])
def test_a_shared_error_leaves_p50_as_worked_by_hand(runs):
    assert p50(QUICK, runs) == pytest.approx(2500, rel=1e-6)


def test_a_thin_margin_is_no_sure_thing():
    result = mn.forecast(QUICK.replace(deadline_seconds=2525))
    assert result.summary[["verdict", "on_time_probability"]].tolist() == ["at risk", 0.535]
    p90 = 2500 * math.exp(1.28155 * math.log(1.01) ** 0.5)
    assert [mn.forecast(QUICK, n).summary["p90_seconds"] for n in (10, 200)] == pytest.approx(
        [p90] * 2, rel=1e-4
    )


def test_runs_that_all_meet_the_deadline_are_not_certainty():
    result = mn.forecast(QUICK.replace(deadline_seconds="1d"), 5)
    assert "all 5 runs meet" in repr(result) and "100%" not in mn.readable(result.summary).to_string()


def test_the_default_task_suits_the_job_and_a_given_one_is_named():
    assert (RECORDINGS.records_per_task, BASE.records_per_task) == (1, 500)
    assert p50(RECORDINGS) == pytest.approx(10.6 * 3600, rel=0.03)
    result = mn.forecast(RECORDINGS.replace(records_per_task=500), 4)
    assert result.summary["bottleneck"] == "task size" and "lower records_per_task" in repr(result)
    assert RECORDINGS.replace(throughput_scale=100).records_per_task == 2  # 50 tasks for each Mac


@pytest.mark.parametrize("records", [1, 400, 10**6])
def test_a_fleet_that_falls_behind_is_never_on_time(records):
    s = QUICK.replace(
        records=records, records_per_second=1, arriving_records_per_second=24, deadline_seconds="1h"
    )
    result = mn.forecast(s, 4)
    assert result.summary[["verdict", "keeps_up"]].tolist() == ["late", False]
    assert repr(result).startswith("Falls behind") and result.backlog["p50_records"].iloc[-1] > records
    with pytest.raises(AssertionError, match="Falls behind"):
        mn.gate(s)


@pytest.mark.parametrize("link", ["3 Mbit/s", "7 Mbit/s"])
def test_a_link_that_alone_misses_the_deadline_is_the_cause(link):
    assert mn.forecast(OFFICE.replace(shared_bytes_per_second=link), 4).summary["bottleneck"] == "link"


def test_a_schedule_does_not_enrol_macs_marked_never():
    docked = mn.forecast(OFFICE.replace(schedule="always", throughput_error=0), 4)
    assert len(docked.crew) == len(mn.forecast(OFFICE, 1).crew) < docked.bound.usable_workers


def test_a_finish_past_a_week_shows_its_day():
    s = QUICK.replace(
        records=400 * 86_400 * 10, records_per_task="10M", throughput_error=0, workers=1, cached_workers=1
    )
    assert "(Wed 19:00 on day 41)" in repr(mn.forecast(s.replace(start="Fri 19:00")))
    assert "(Wed 2027-02-17 19:00)" in repr(mn.forecast(s.replace(start="2027-01-08 19:00")))


def test_a_sweep_of_attendance_asks_for_the_forecast():
    with refused("attendance: takes a forecast to show its effect"):
        mn.sweep(SMALL_OFFICE, attendance=[0.5, 1])
    half, full = mn.sweep(SMALL_OFFICE, odds=True, runs=5, attendance=[0.5, 1])["p50_seconds"]
    assert half > 1.5 * full


def test_a_sweep_a_table_and_a_search_give_the_forecasts_own_figures():
    axes = {"deadline_seconds": ["12h", "14h"], "throughput_scale": [1, 1.1]}
    grid = mn.sweep(SMALL_OFFICE, odds=True, runs=20, **axes)
    each = {i: SMALL_OFFICE.replace(**row) for i, row in grid[list(axes)].iterrows()}
    pd.testing.assert_frame_equal(grid[ODDS], mn.forecast(each, 20)[ODDS], check_index_type=False)
    assert grid["on_time_probability"].nunique() == 4
    assert (grid[EARLIEST] < grid["p50_seconds"] * 1.02).all()
    hours = mn.best_task_size(SMALL_OFFICE).reason.removesuffix(" h with 2,000 records a task").split()[-1]
    p90_hours = mn.forecast(SMALL_OFFICE).summary["p90_seconds"] / 3600
    assert hours in (f"{p90_hours:.1f}", f"{p90_hours:.2f}")  # near the deadline, it has a digit more


@pytest.mark.parametrize("error", [0, 0.1])
def test_the_searches_end_where_the_verdict_turns(error):
    s = SMALL_OFFICE.replace(throughput_error=error)
    most = mn.most_records(s, 40).value
    verdicts = [mn.forecast(s.replace(records=n), 40).summary["verdict"] for n in (most, int(most * 1.02))]
    assert verdicts[0] == "on time" != verdicts[1]
    few = mn.fewest_macs(s.replace(records="4M"), 40)
    assert 1 < few.value == len(set(few.hosts)) < 94


def test_more_macs_than_help_do_not_hide_the_fewest():
    s = FOUR.replace(
        available_memory_bytes="8 GB", workers=300, records_per_second=200, deadline_seconds=1100
    )
    count = mn.fewest_macs(s.replace(throughput_error=0)).value
    finishes = [p50(s.replace(workers=n)) for n in (count - 1, count, 300)]
    assert finishes[1] <= 1100 < min(finishes[0], finishes[2])


def test_the_gate_judges_the_forecast():
    assert "on time, with 12.7 min to spare at P90" in mn.gate(QUICK.replace(deadline_seconds="1h"))
    with pytest.raises(AssertionError, match=r"at P90 is 12\.7 min, 2\.35 min short"):
        mn.gate(QUICK.replace(deadline_seconds="1h"), spare_seconds="15 min")
    with pytest.raises(AssertionError, match=r"past the deadline\. At risk"):
        mn.gate(QUICK.replace(deadline_seconds=2600))


@pytest.mark.parametrize(
    ("field", "past"),
    [
        ("records", lambda value: value + 1),
        ("throughput_scale", lambda value: value * 0.999999),
        ("shared_bytes_per_second", lambda value: value * 0.999999),
        ("workers", lambda value: value - 1),
    ],
)
def test_solve_judges_the_earliest_finish(field, past):
    value = mn.solve(OFFICE, field).value
    at, beyond = mn.sweep(OFFICE, **{field: [value, past(value)]})[EARLIEST]
    assert at <= OFFICE.deadline_seconds < beyond


def test_solve_says_when_the_link_cannot_help():
    answer = mn.solve(OFFICE.replace(records="80M"), "shared_bytes_per_second")
    assert answer.value is None and "rates and schedules bind" in answer.reason


@pytest.mark.parametrize(
    ("s", "axes", "message"),
    [
        (OFFICE, {"records_per_task": [100, 200]}, "pass odds=True"),
        (OFFICE, {"price_per_kwh": [1, 2], "odds": True}, "cost"),
        (FOUR, {"schedule": ["Sat", "Sun"]}, "give records_per_second"),
        (FOUR, {"records": [1, 2], "odds": True}, "needs a throughput"),
        (QUICK, {"start": ["Sat", "Sun"]}, "give a schedule"),
        (QUICK, {"records": [1, 2], "runs": 5}, "pass odds=True"),
        (QUICK, {"records": range(1, 10_002), "odds": True}, "over the limit of 10,000"),
        (OFFICE.replace(workers=9), {"fleet": [OFFICE.fleet]}, "only its first 9"),
    ],
)
def test_an_axis_that_can_change_nothing_is_refused(s, axes, message):
    with refused(message):
        mn.sweep(s, **axes)


def test_there_is_one_break_even_and_the_winner_turns_there():
    s = OFFICE.replace(setup_cost=0, model_download_bytes="15 GB", watts_per_worker=15, throughput_error=0)
    sizes = [mn.cost(mn.forecast(s.replace(records=n), 5)).break_even_records for n in ("3M", "10M", "40M")]
    assert sizes[0] == sizes[1] == sizes[2] < math.inf
    winners = [mn.cost(mn.forecast(s.replace(records=int(sizes[0] * k)), 5)).reason for k in (0.8, 1.25)]
    assert winners[0].startswith("Renting wins") and winners[1].startswith("The Macs are cheaper")


def test_cost_says_how_many_gpus_and_counts_arrivals_on_both_sides():
    prices = {
        "watts_per_worker": 36,
        "price_per_kwh": 1,
        "rental_price_per_hour": 3.6,
        "rental_records_per_second": 100,
    }
    s = QUICK.replace(deadline_seconds="2h", arriving_records_per_second=200, **prices)
    cost = mn.cost(s)
    assert (cost.electricity_cost, cost.rental_cost) == pytest.approx((0.2, 20), rel=0.01)
    assert cost.rental_gpus == 4 and "4 GPUs to meet the deadline" in cost.reason
    assert mn.cost(s.replace(arriving_records_per_second=1000)).rental_cost == pytest.approx(82)


def test_an_interrupt_stops_a_long_run():
    code = (
        # A shell's background job starts with Ctrl-C ignored, and its children inherit that.
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
        "import minions_nb as mn; s = mn.read_scenario('data/scenarios/office.toml'); mn.forecast(s, 1); "
        "print(flush=True); mn.forecast(s.replace(records_per_task=1), 2000)"
    )
    with subprocess.Popen(
        [sys.executable, "-c", code], cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as run:
        try:
            run.stdout.readline()
            time.sleep(0.5)
            run.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in run.communicate(timeout=60)[1]
        finally:
            run.kill()


def test_it_runs_with_no_folder_for_the_cache(monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_LOCATOR_CLASSES", "UserProvidedCacheLocator")
    monkeypatch.setenv("NUMBA_CACHE_DIR", os.path.join(os.devnull, "cache"))  # noqa: PTH118
    code = "import minions_nb as mn; print(mn.forecast(mn.read_scenario('data/scenarios/office.toml'), 2))"
    assert "median finish" in python("-c", code, cwd=ROOT).stdout


def test_downloads_that_the_job_never_waits_for_are_not_the_cause():
    s = FOUR.replace(
        available_memory_bytes="8 GB", workers=200, cached_workers=4, records=10**5, records_per_second=17
    )
    assert mn.forecast(s, 4).summary["bottleneck"] == "compute"
    assert mn.forecast(s.replace(records_per_task="50k"), 4).summary["bottleneck"] == "task size"


def test_a_link_is_as_full_with_downloads_that_never_end():
    s = OFFICE.replace(records="600k", throughput_scale=45, shared_bytes_per_second="80 Mbit/s")
    result = mn.forecast(s, runs=5)
    assert result.median_run.unfinished_downloads > 50
    assert mn.plot.sites(result).finding == "The shared link holds the job back: it is 100% full at 80 Mbit/s"
