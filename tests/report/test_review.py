import base64
import html
import io
import re

import pandas as pd
import pytest

import minions_nb as mn
from tests.common import AWKWARD_NAMES, FOUR, FOUR_FILE, OFFICE, python, refused


@pytest.fixture
def review(tmp_path):
    return lambda *given, **options: mn.review(*given, tmp_path / "r.html", **options).read_text("utf-8")


def words(page):
    return html.unescape(re.sub(r"(?s)<(style|pre)>.*?</\1>|<[^>]+>", " ", page))


def first_screen(page):
    return words(re.split("<section>|<h2>", page)[0])


def attached(page, media_type):
    return [
        base64.b64decode(found)
        for found in re.findall(rf'"data:{re.escape(media_type)};base64,([^"]*)', page)
    ]


def test_a_review_with_no_forecast_does_not_wait_for_numba(tmp_path):
    code = f"import sys, minions_nb as mn; mn.review(mn.read_scenario({str(FOUR_FILE)!r}), 'r.html')"
    assert python("-c", f"{code}; print('numba' in sys.modules)", cwd=tmp_path).stdout == "False\n"


def test_ten_bare_fields(review, write):
    page = review(FOUR)
    for said in (
        "at least 3.51 min",
        "not a finish time",
        "4 of 4",
        "deadline_seconds",
        "records_per_second",
    ):
        assert said in first_screen(page)
    assert len(set(attached(page, "image/svg+xml"))) == len(attached(page, "text/csv")) == 4
    headroom = pd.read_csv(io.BytesIO(attached(page, "text/csv")[1]))
    assert headroom["headroom_bytes"].tolist() == [2 * 10**9] * 4
    assert mn.read_scenario(write("s.json", *attached(page, "application/json"))) == FOUR
    assert all(address.startswith("data:") for address in re.findall(r'(?:src|href)="([^"]*)', page))


@pytest.mark.parametrize(
    ("change", "verdict", "flip"),
    [
        ({"deadline_seconds": "1h"}, "Not ruled out", "above 67.8M records"),
        ({"deadline_seconds": 150}, "Use fewer Macs", "only the first 2 Macs"),
        ({"deadline_seconds": 60}, "Ruled out", "a link of 2.81 Gbit/s or faster"),
        ({"model_resident_bytes": "7 GB"}, "Ruled out: no Mac", "needs 954 MiB more memory"),
    ],
)
def test_the_verdict_and_what_would_flip_it(review, change, verdict, flip):
    screen = first_screen(review(FOUR.replace(**change)))
    assert verdict in screen and flip in screen
    assert not re.search("(?i)on time|will finish|finishes", screen)


def test_a_fleet_with_a_forecast_actions_prices_and_policies(review):
    load, stage = mn.loads.burst(2, 20), mn.Stage("embed", 0.5, 1, 64)
    results = [mn.simulate(load, stage, mn.PID()), mn.compare(load, stage, [mn.PID(), mn.HPA()])]
    page = review(OFFICE, actions={"Dock the laptops": {"schedule": "always"}}, simulation=results)
    assert repr(mn.forecast(OFFICE)) in first_screen(page)
    for heading in (
        "When it finishes",
        "What to change first",
        "Cost",
        "The fleet",
        "Autoscaling",
        "Not modelled",
    ):
        assert f"<h3>{heading}" in page
    assert "owner's reserve (4 GiB)" in words(page) and "default" in words(page)


def test_an_autoscaler_is_reviewed_with_no_job(review):
    load, stage = mn.loads.burst(2, 20), mn.Stage("embed", 0.5, 1, 64)
    contest = mn.tune_all(load, stage, "2 min", policies=[mn.HPA, mn.Fixed], trials=16)
    page = review(contest)
    assert f"Deploy {contest.deployable.policy_name}," in first_screen(page)
    assert contest.reason in first_screen(page) and contest.deployable.settings in html.unescape(page)
    assert not re.search("(?i)deadline|scenario|Macs", words(page))
    assert "Deploy none" in first_screen(
        review(mn.tune(load, stage.replace(max_replicas=2), mn.PID, 1, trials=4))
    )
    run = mn.simulate(load, stage, mn.PID())
    assert repr(run) in first_screen(review(run))
    assert "costs least" in first_screen(review(mn.compare(load, stage, [mn.PID(), mn.HPA()])))
    with refused("growth: is for the review of a job"):
        review(contest, growth="7%/month")


def test_several_scenarios_side_by_side_under_their_names_as_typed(review):
    scenarios = {
        name: FOUR.replace(deadline_seconds=s)
        for name, s in zip(AWKWARD_NAMES, (60, 150, 900, None), strict=True)
    }
    page = review(scenarios, title=AWKWARD_NAMES[0])
    assert "<script" not in page
    for name, verdict in zip(AWKWARD_NAMES, ("Ruled out", "Use fewer", "Not ruled", "Fits in"), strict=True):
        assert re.search(rf"{re.escape(name)}\s+{verdict}", first_screen(page))
    assert "To choose, measure each one's throughput" in first_screen(page)
    assert "Each candidate gets the whole fleet" in first_screen(page)
    names = re.findall(r'download="([^"]*)', page)
    assert len(names) == len(set(names)) > 30


def test_a_failed_review_leaves_the_earlier_file_whole(review, tmp_path):
    before = review(FOUR)
    with refused("simulation: expected"):
        review(FOUR, simulation="none")
    assert (tmp_path / "r.html").read_text("utf-8") == before


def test_what_would_flip_it_does(review):
    late = FOUR.replace(records_per_second=97, deadline_seconds=600)
    enough = re.search(r"on time with a deadline of (.*?min)", first_screen(page := review(late)))[1]
    assert mn.forecast(late.replace(deadline_seconds=enough)).summary["verdict"] == "on time"
    assert re.search(r"Schedule\s+always\s+default", words(page))


def test_no_answer_beside_a_forecast_disagrees_with_it(review):
    few_have_it = FOUR.replace(
        available_memory_bytes="32 GB",
        workers=200,
        cached_workers=4,
        model_download_bytes="15 GB",
        records=60_000,
        records_per_second=10,
        deadline_seconds="1h",
    )
    page = review(few_have_it)
    said = " ".join([words(page), *(svg.decode() for svg in attached(page, "image/svg+xml"))])
    assert "On time" in first_screen(page) and "100%" not in words(page)
    assert set(re.findall(r"at least\s+([\d.]+ (?:s|min|h))\b", said)) == {"3.04 s"}  # 304 MB at 100 MB/s
    assert not re.search("Use fewer Macs|Transfers alone would|before any compute|must cross", said)
    assert re.search(r"Earliest finish at the given rates\s+2[45][\d.]* min", first_screen(page))
    assert re.search(r"Error in all rates\s+10%\s+default", words(page))
    assert re.search(r"Records per task\s+\d+\s+chosen to suit the job", words(page))


def test_a_job_that_is_too_slow_is_told_what_would_bring_its_finish_in(review):
    late = FOUR.replace(available_memory_bytes="8 GB", records_per_second=97, deadline_seconds="30 min")
    screen = first_screen(review(late))
    scale, workers = re.search(r"(?s)with rates ([\d.]+) times as high.* with (\d+) Macs", screen).groups()
    records = re.search(r"at most (\S+) records", screen)[1]
    for change in ({"throughput_scale": scale}, {"workers": workers}, {"records": records}):
        result = mn.forecast(late.replace(**change))
        assert result.verdict == "on time" and result.summary["p90_seconds"] > 1500
    assert "link" not in screen and "more memory" not in screen


SMALL = FOUR.replace(records="50k", records_per_second=5, records_per_task=500, model_download_bytes="1 MB")
POWER = {"watts_per_worker": 30, "price_per_kwh": 0.2, "currency": "$"}


def test_a_recurring_job_is_on_time_only_if_every_round_is(review):
    daily = SMALL.replace(every_seconds="daily")
    assert "Run it on the Macs" in first_screen(review(daily))
    assert "Do not count on the Macs" in first_screen(review(daily.replace(records="3M")))
    by_day = daily.replace(deadline_seconds="10h", start="Sat 08:00", schedule="Mon-Fri 19:00-07:00; Sat-Sun")
    page = first_screen(review(by_day))
    assert "Do not count on the Macs" in page and "not every round" in page
    assert "on time with a deadline of 24 h" in page
    assert "would fit with a deadline of 24 h" in mn.plan({"a": by_day}).table["reason"].item()


def test_where_no_candidate_is_best_on_the_macs_the_cheapest_elsewhere_wins(review):
    s = SMALL.replace(deadline_seconds="2h", **POWER)
    a = s.replace(records_per_second=0.1, api_price_per_record=1e-6)
    b = s.replace(setup_cost=500, api_price_per_record=1e-4)
    assert "Pick a. Send it to the API, for $0.05" in first_screen(review({"a": a, "b": b}))


def test_a_candidate_does_not_win_for_having_no_deadline(review):
    candidates = {"a": SMALL.replace(deadline_seconds=600), "b": SMALL.replace(records_per_second=0.5)}
    assert "To choose, give b a deadline too" in first_screen(review(candidates))


def test_a_price_that_flips_the_decision_is_a_change(review):
    old = SMALL.replace(deadline_seconds="2h", api_price_per_record=1e-4, **POWER)
    page = words(review(old.replace(api_price_per_record=1e-8), previous=old))
    assert "Last time's decision: Run it on the Macs" in page and "$0.02" in page.partition("Last time's")[2]


def test_a_lack_of_disk_is_in_one_unit(review):
    fleet = [{"host": "a", "memory": 64, "disk_free_gb": 5}]
    page = words(review(FOUR.replace(fleet=fleet, model_download_bytes="15 GB")))
    assert page.count("10 GB") >= 2 and "9.31 GiB" not in page


def test_a_policy_that_was_scored_on_its_own_tuning_is_not_simply_to_be_deployed(review):
    load, stage = mn.loads.steady(4, "5 min"), mn.Stage("embed", 0.5, 1, 64)
    contest = mn.tune_all(load, stage, "2 min", policies=[mn.Fixed], trials=16)
    assert contest.held_back is None
    assert "Deploy Fixed only after you have scored it on more traffic" in first_screen(review(contest))


def test_a_review_shows_a_link_to_itself(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shown = mn.review({"<b>": FOUR, "other": FOUR}, "out/my review.html")._repr_html_()
    assert '<a href="out/my%20review.html">' in shown and "<b>" not in shown
    assert mn.review(FOUR, tmp_path / "review.html")._repr_html_() is None
