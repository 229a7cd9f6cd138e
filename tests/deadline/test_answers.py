import math
import re

import pandas as pd
import pytest

import minions_nb as mn
from minions_nb.basics import human
from tests.common import FOUR, refused

QUICK = FOUR.replace(records_per_second=100, cached_workers=4, shared_bytes_per_second="1000 TB/s")
CHANCY = QUICK.replace(deadline_seconds=2000, throughput_spread=0.2, mean_seconds_between_interruptions="1h")
PRICED = QUICK.replace(
    watts_per_worker=36, price_per_kwh=1, rental_price_per_hour=3.6, rental_records_per_second=1000
)


def test_rank_is_best_first_and_keeps_changes_with_no_effect():
    actions = {
        "no effect": {"extra_memory_bytes": 0},
        "unmeasured": {"model": "all-MiniLM-L6-v2"},
        "faster": {"records_per_second": 500},
        "slower": {"records_per_second": 50},
    }
    table = mn.rank(CHANCY, actions, 40)
    assert table.index.tolist() == ["faster", "no effect", "slower", "unmeasured"]
    assert table["verdict"].tolist() == ["on time", "late", "late", "unknown"]
    assert table.loc["no effect", "saved_seconds"] == 0  # the same random draws
    with refused("action 'typo': unknown field"):
        mn.rank(CHANCY, {"typo": {"record": 1}})


def test_most_records():
    value = mn.most_records(CHANCY).value
    verdicts = [
        mn.forecast(CHANCY.replace(records=round(n))).summary["verdict"] for n in (value, 1.01 * value)
    ]
    assert verdicts == ["on time", "at risk"]


def test_fewest_macs_and_which():
    fleet = pd.DataFrame({"host": list("abcde"), "memory": 32, "records_per_second": [50, 400, 10, 200, 900]})
    s = QUICK.replace(fleet=fleet.assign(schedule=["always"] * 4 + ["Sun"]), deadline_seconds=2000)
    answer = mn.fewest_macs(s)
    assert (answer.value, answer.hosts) == (2, ("b", "d"))
    assert mn.fewest_macs(s.replace(deadline_seconds=60)).value is None


def test_fewest_macs_says_which_in_words():
    fleet = pd.DataFrame({"host": list("abcdefghi"), "memory": 32, "chip": ["M1"] * 6 + ["M3 Max"] * 3})
    s = QUICK.replace(fleet=fleet, workers=None, records_per_second={"M1": 100, "M3 Max": 300})
    s = s.replace(throughput_error=0, cached_workers=9)
    assert repr(mn.fewest_macs(s.replace(deadline_seconds=2000))).endswith("at 90% odds: g, h")
    assert "5 × M1, 3 × M3 Max. They are g, h, i, a" in repr(mn.fewest_macs(s.replace(deadline_seconds=740)))


def test_each_search_says_when_the_whole_fleet_misses_the_odds():
    s = CHANCY.replace(deadline_seconds=2700)
    odds = mn.forecast(s).summary["on_time_probability"]
    assert 0.1 < odds < 0.9
    assert f"With all 4 that fit and have free hours, the odds are {human.odds(odds)}" in repr(
        mn.fewest_macs(s)
    )
    assert repr(mn.most_records(s)).endswith("fewer than the job's 1M")
    assert "No size of task meets the 45 min deadline" in repr(mn.best_task_size(s))
    for search in (mn.fewest_macs, mn.most_records, mn.best_task_size):
        assert not re.search("No number|fewer|No size", repr(search(s.replace(deadline_seconds="2h"))))
        assert "no Mac can take a model that needs" in repr(search(s.replace(model_resident_bytes="1 TB")))


def test_best_task_size_avoids_long_lost_tasks():
    s = CHANCY.replace(records_per_task=100_000, task_timeout_seconds=10)
    best = s.replace(records_per_task=mn.best_task_size(s).value)
    assert mn.forecast(best).summary["p90_seconds"] < 0.8 * mn.forecast(s).summary["p90_seconds"]


@pytest.mark.parametrize("own", [100, 20_000, 1_000_000])
def test_best_task_size_is_the_best_of_whole_forecasts(own):
    s = CHANCY.replace(records_per_task=own, task_timeout_seconds=10)
    sizes = [step * 10**power for power in range(7) for step in (1, 2, 5)][2:-2]
    p90 = {size: mn.forecast(s.replace(records_per_task=size), 10).summary["p90_seconds"] for size in sizes}
    near = [size for size in sizes if p90[size] <= 1.01 * min(p90.values())]
    assert mn.best_task_size(s, 10).value == (own if own in near else max(near))


@pytest.mark.parametrize("own", [100, 20_000])
def test_best_task_size_spares_only_runs_that_cannot_change_it(own):
    s = CHANCY.replace(records_per_task=own, task_timeout_seconds=10, deadline_seconds=None)
    sizes = [100, 200, 500, 1000, 2000, 5000, 10_000, 20_000]
    p90 = {size: mn.forecast(s.replace(records_per_task=size), 60).summary["p90_seconds"] for size in sizes}
    near = [size for size in sizes if p90[size] <= 1.01 * min(p90.values())]
    assert mn.best_task_size(s, 60).value == (own if own in near else max(near))
    # Where only the very best size makes the deadline, nearly the best will not do.
    tight = s.replace(deadline_seconds=(p90[max(near)] + p90[500]) / 2)
    assert p90[500] < p90[max(near)] and p90[mn.best_task_size(tight, 60).value] <= tight.deadline_seconds


def test_one_more_mac_can_make_it_slower():
    chart = mn.plot.macs(FOUR.replace(available_memory_bytes="8 GB", workers=60, records_per_second=200))
    assert chart.data["p50_seconds"].idxmin() in (10, 11, 12)  # 40 n + 5,000 / n is least at 11
    assert "more make it slower" in chart.finding


def test_cost_worked_by_hand():
    cost = mn.cost(PRICED.replace(setup_cost=9))  # 10,000 Mac-seconds at 36 W, against 1,000 GPU-seconds
    assert (cost.electricity_cost, cost.rental_cost, cost.break_even_records) == pytest.approx((0.1, 1, 1e7))
    assert cost.reason.startswith("Renting wins")
    assert mn.cost(PRICED).reason.startswith("The Macs are cheaper")
    assert mn.cost(PRICED.replace(price_per_kwh=20)).break_even_records == math.inf


def test_no_price_is_assumed():
    with refused("price_per_kwh: is missing"):
        mn.cost(PRICED.replace(price_per_kwh=None))


def test_an_action_that_the_fleets_own_rates_would_hide_is_refused():
    s = QUICK.replace(fleet=[{"host": "a", "memory": 32, "records_per_second": 2}], cached_workers=1)
    with refused("column wins"):
        mn.rank(s, {"faster": {"records_per_second": 20}})


def test_the_searches_agree_with_the_forecast_where_macs_are_absent():
    s = FOUR.replace(available_memory_bytes="8 GB", workers=12, records_per_second=2, attendance=0.6)
    s = s.replace(deadline_seconds="4d", records_per_task=2000)
    most = mn.most_records(s, runs=50).value
    verdicts = [mn.forecast(s.replace(records=round(most * more)), 50).verdict for more in (1, 1.02)]
    assert verdicts == ["on time", "at risk"]
