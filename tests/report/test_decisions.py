"""The review's decision, what flips it, what changed, and growth. All figures are synthetic."""

import math
import os
import re
from pathlib import Path

import pandas as pd
import pytest
from matplotlib.figure import Figure

import minions_nb as mn
from minions_nb.basics import human
from tests.common import FOUR, refused
from tests.report.test_review import first_screen, words

# 36,000 records at 4 x 1/s take 2.5 h, and 10 Mac-hours at 100 W and $1 a kWh cost $1.
JOB = FOUR.replace(
    available_memory_bytes="8 GB",
    cached_workers=4,
    records=36_000,
    records_per_second=1,
    throughput_error=0,
    records_per_task=100,
    deadline_seconds="5 h",
)
PRICED = JOB.replace(watts_per_worker=100, price_per_kwh=1, api_price_per_record=0.001, currency="$")


@pytest.fixture
def review(tmp_path):
    return lambda given, name="r.html", **options: mn.review(given, tmp_path / name, **options)


def said(path):
    return " ".join(words(path.read_text("utf-8")).split())


@pytest.mark.parametrize(
    ("change", "decision"),
    [
        ({}, "Run it on the Macs, for $1.00"),
        ({"api_price_per_record": 1e-7}, "Send it to the API, for $0.0036"),
        ({"deadline_seconds": "1 h"}, "Send it to the API, for $36.00"),
        ({"model_resident_bytes": "20 GB"}, "Send it to the API, for $36.00"),
        (
            {"records": "1M", "rental_price_per_hour": 3.6, "rental_records_per_second": 10},
            "Rent GPUs, for $100.00",
        ),
        ({"deadline_seconds": "1 h", "api_price_per_record": None}, "Do not count on the Macs"),
    ],
)
def test_it_opens_with_the_decision_and_its_cost(review, change, decision):
    page = review(PRICED.replace(**change))
    assert page.verdict.startswith(decision) and decision in first_screen(page.read_text("utf-8"))


def test_cost_takes_the_cheaper_of_renting_and_an_api():
    cost = mn.cost(PRICED.replace(setup_cost=70))
    assert cost.api_cost == pytest.approx(36) and math.isnan(cost.rental_cost)
    assert cost.reason.startswith("The API wins: $71.00 on the Macs, against $36.00")
    assert cost.break_even_records == pytest.approx(70 / (0.001 - 1 / 36_000), rel=0.01)
    both = PRICED.replace(setup_cost=70, rental_price_per_hour=2, rental_records_per_second=10)
    assert mn.cost(both).reason.startswith("Renting wins")
    with refused("rental_records_per_second: is missing"):
        mn.cost(PRICED.replace(rental_price_per_hour=2))


def test_the_pick_is_the_cheapest_on_time_or_with_no_prices_the_soonest(review):
    def candidates(s, **hungry):
        return {
            "slow": s.replace(records_per_second=0.1),
            "lean": s,
            "fast": s.replace(records_per_second=2, **hungry),
        }

    assert review(candidates(PRICED, watts_per_worker=400)).verdict.startswith("Pick lean")
    assert review(candidates(JOB)).verdict.startswith("Pick fast")


def test_a_job_ruled_out_on_disk_is_told_about_disk(review):
    fleet = [
        {"host": "a", "memory": 64, "disk_free": "3 GB"},
        {"host": "b", "memory": 8, "disk_free": "1 TB"},
    ]
    s = FOUR.replace(
        fleet=fleet, cached_workers=0, model_resident_bytes="10 GB", model_download_bytes="10 GB"
    )
    screen = first_screen(review(s).read_text("utf-8"))
    assert "The nearest Mac, a, needs 7 GB more free disk" in screen
    assert "a model download of at most 3 GB" in screen and "memory of at most" not in screen


def test_room_that_an_owner_can_make_is_offered(review):
    fleet = [
        {"host": name, "memory": 64, "disk_free": f"{gb} GB"}
        for name, gb in zip("abc", (3, 8, 50), strict=True)
    ]
    s = JOB.replace(fleet=fleet, workers=None, cached_workers=0, model_download_bytes="10 GB")
    for changes, flip in (
        ({"workers": 2, "deadline_seconds": "11 h"}, "on time with 2 GB more free disk on b."),
        ({"workers": 2, "deadline_seconds": "6 h"}, "on time with 7 GB more free disk on a, b."),
        ({"deadline_seconds": "6 h"}, "on time with 2 GB more free disk on b."),  # c alone is too slow
        (
            {"fleet": fleet[2:], "model_resident_bytes": "55 GiB", "deadline_seconds": "11 h"},
            "GiB higher on c.",
        ),
    ):
        assert flip in first_screen(review(s.replace(**changes)).read_text("utf-8"))


def test_the_parts_of_a_change_add_up(review, tmp_path):
    # 2.5 h becomes 10 h. Twice the records add 2.5 h first, or 5 h second, and so does half the rate.
    now = JOB.replace(records=72_000, records_per_second=0.5, deadline_seconds="6 h")
    for previous in (review(JOB), JOB.save(tmp_path / "s.toml"), JOB):
        page = said(review(now, previous=previous))
        assert "Records: 36,000 to 72,000 +3.75 h −3.75 h" in page
        assert "Deadline: 5 h to 6 h no change +1 h" in page and "In all +7.5 h −6.5 h −100 points" in page
    assert "No input has changed" in said(review(now, previous=tmp_path / "r.html"))


def test_inputs_that_make_no_sense_apart_share_a_row(review):
    fleet = [{"host": name, "memory": 32} for name in "abcdefgh"]
    page = said(review(JOB.replace(fleet=fleet, workers=None), previous=JOB))
    assert re.search(r"Available memory: [^;]* to none; Fleet: none to 8 hosts", page)


def test_candidates_are_set_against_their_own_names(review):
    before = review({"a": JOB, "b": JOB.replace(records=18_000), "c": JOB})
    page = said(review({"b": JOB, "a": JOB}, previous=before))
    assert (
        "Records: 18,000 to 36,000 +1.25 h" in page and "No input has changed" in page and "c is gone" in page
    )
    with refused("previous: has no name in common"):
        review({"x": JOB, "y": JOB}, previous=before)


def test_growth_names_the_month(review):
    # 1.07 ** 10 is 1.97, and 1.07 ** 11 is 2.10.
    assert "stop being enough in month 11 from now" in said(review(JOB, growth="7%/month"))
    assert "month 11 (2027-02)" in said(review(JOB.replace(start="2026-03-02 09:00"), growth="125% a year"))
    for s, growth, why in (
        (JOB, 0.07, "period"),
        (JOB, "-2%/month", "above 0"),
        (FOUR, "7%/month", "deadline"),
    ):
        with refused(f"growth: .*{why}"):
            review(s, growth=growth)


def test_a_plan_is_one_answer_for_all_its_jobs(review):
    jobs = {"first": PRICED.replace(deadline_seconds="4 h"), "second": PRICED.replace(records=54_000)}
    plan = mn.plan(jobs)
    page = review(plan, growth="7%/month")
    for text in (*plan.decision, *plan.table["reason"], "in month 5 from now, when second"):
        assert text in said(page)
    assert said(page).count("On time,") == 1 and page.read_text("utf-8").count("<img") == 1
    later = mn.plan(jobs | {"second": jobs["second"].replace(deadline_seconds="7 h")})
    assert "Deadline of second: 5 h to 7 h +1 −$35.00 +$35.00" in said(review(later, previous=page))
    with refused("actions:"):
        review(plan, actions={"Dock": {"schedule": "always"}})


def test_the_assumptions_can_be_checked_by_hand(review):
    hours = [f"Mon-Fri {hour}:00-23:00" for hour in range(10, 16)]
    fleet = pd.DataFrame({"host": list("abcdef"), "memory": 32, "schedule": hours})
    fleet["records_per_second"] = [1.2345, 1.2345, 3, None, None, None]
    s = PRICED.replace(
        fleet=fleet, workers=None, records=36_123_456, throughput_scale=200, api_price_per_record=1.25e-8
    )
    page = said(review(s.replace(records_per_task=None)))
    for text in (
        "36,123,456",
        "$0.0000000125",
        "1.2345/s to 3/s, as listed for 3 Macs; for the others, 1/s",
        "2 246.9/s",
    ):
        assert text in page
    assert all(schedule in page for schedule in s.fleet["schedule"])


def test_times_that_are_compared_never_read_alike():
    finish_seconds = mn.forecast(JOB).summary["p50_seconds"]
    close = mn.forecast(JOB.replace(deadline_seconds=8999))
    for sentence in (repr(close), close.bound.finding):
        finish, deadline = re.findall(r"([\d.]+) h", sentence)
        assert float(deadline) < 2.5 <= float(finish) < finish_seconds / 3600 + 1e-3
    assert human.durations_beside(3600, 3599)(3599) == "59.98 min"


def test_a_review_shows_its_verdict_and_is_a_path(review, tmp_path):
    page = review(JOB)
    assert isinstance(page, Path) and page == tmp_path / "r.html" and os.fspath(page) == str(page)
    assert "On time" in repr(page) and page.fingerprint in repr(page) and repr(page.parent) == repr(tmp_path)
    assert repr(review(JOB.replace(records_per_second=1 + 2e-16))) == repr(page)
    assert review(JOB.replace(task_timeout_seconds=901)).fingerprint != page.fingerprint


def test_a_scenarios_text_covers_its_fleet():
    def text(gib, rate):
        return repr(FOUR.replace(fleet=[{"host": "a", "memory": gib, "records_per_second": rate}]))

    assert text(16, 0.3) == text(16, 0.1 + 0.2) != text(32, 0.3)


def test_any_chart_takes_a_title():
    chart = mn.plot.transfer(FOUR, title="Mine")
    assert chart.figure.get_suptitle() == "Mine" and chart.finding == mn.plot.transfer(FOUR).finding
    mn.plot.transfer(FOUR, ax=(ax := Figure().subplots()), title="Mine")
    assert ax.get_title("left") == "Mine"


@pytest.mark.parametrize("prices", [{}, {"watts_per_worker": 30, "price_per_kwh": 0.2}])
def test_a_candidate_that_gains_under_one_percent_is_not_picked_over_the_first(prices, tmp_path):
    now = FOUR.replace(records_per_second=2, records="3M", deadline_seconds="9d", **prices)
    candidates = {"now": now, "a faster link": now.replace(shared_bytes_per_second="10 Gbit/s")}
    assert mn.review(candidates, tmp_path / "review.html").verdict.startswith("Pick now.")
    candidates["faster Macs"] = now.replace(throughput_scale=1.1)
    assert mn.review(candidates, tmp_path / "review.html").verdict.startswith("Pick faster Macs.")
