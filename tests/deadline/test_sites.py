"""Links for each site and Mac, model caches, time zones and attendance."""

import numpy as np
import pandas as pd
import pytest

import minions_nb as mn
from tests.common import BOUND, EARLIEST, FOUR, each_case, refused

HOUR = 3600
JOB = {
    "records": 1,
    "input_bytes_per_record": 1,
    "shared_bytes_per_second": "100 Gbit/s",
    "throughput_error": 0,
}


def scenario(*macs, size="1 MB", **fields):
    fleet = [{"host": f"m{i}", "memory": 64} | mac for i, mac in enumerate(macs)]
    rate = {} if all("records_per_second" in mac for mac in macs) else {"records_per_second": 1}
    return mn.Scenario(fleet=fleet, model=mn.Model("m", size, size, 1), **JOB | rate | fields)


def finish(s, runs=200):
    return mn.forecast(s, runs).summary["p50_seconds"]


def earliest(s):
    return mn.budget(s)[EARLIEST].item()


@each_case("sites.jsonl.gz")
def test_it_agrees_with_simgrid(case):
    fleet = pd.DataFrame(case["fleet"]).assign(
        memory=64, cached_models=lambda f: np.where(f["cached"], "m", "")
    )
    model = mn.Model("m", case["model_download_bytes"], 1, case["vector_dimensions"])
    names = ["sites", "shared_bytes_per_second", "records", "records_per_task", "input_bytes_per_record"]
    s = mn.Scenario(
        fleet=fleet.drop(columns="cached"), model=model, throughput_error=0, **{n: case[n] for n in names}
    )
    assert finish(s) == pytest.approx(case["finish_seconds"], rel=0.03)
    assert earliest(s) <= finish(s)


@pytest.mark.parametrize(("cache", "seconds"), [(None, 4800), ("10 Gbit/s", 1248)])
def test_four_macs_behind_one_slow_link(cache, seconds):
    site = {"link_bytes_per_second": "100 Mbit/s", "model_cache_bytes_per_second": cache}
    s = scenario(*[{"site": "North"}] * 4, size="15 GB", sites={"north": site}, records_per_second=1e6)
    assert [finish(s), earliest(s), mn.budget(s)[BOUND].item()] == pytest.approx([seconds] * 3, rel=1e-5)
    assert mn.calculate(s)["model_transfer_bytes"] == 15e9 * (1 if cache else 4)
    assert (
        mn.forecast(s).summary["binding_link"] == "north"
        and "link of north" in mn.plot.bound(s.replace(records_per_second=None)).finding
    )


def test_what_a_slow_link_cannot_use_goes_to_the_others():
    macs = [{"link_bytes_per_second": 1e6}, {"site": "a"}, {"site": "a"}, {}]
    s = scenario(
        *macs, size="60 MB", sites={"a": {"link_bytes_per_second": 4e6}}, shared_bytes_per_second=11e6
    )
    assert finish(s.replace(records_per_second=1e6)) == pytest.approx(60 / (11 - 1 - 4), rel=1e-5)


def test_each_sites_share_of_the_work_and_of_its_link():
    sites = {"slow": {"link_bytes_per_second": 1000}, "fast": {"link_bytes_per_second": 10**6}}
    macs = [{"site": "slow"}] * 30 + [{"site": "fast"}]
    s = scenario(*macs, size=1, sites=sites, records=10**5, input_bytes_per_record=996, records_per_task=1)
    links = mn.forecast(s.replace(records_per_second=0.5)).links
    assert links["records_share"].tolist() == pytest.approx([2 / 3, 1 / 3, 1], rel=0.01)
    assert links["link_use_share"].tolist()[:2] == pytest.approx([1, 0.0005], rel=0.01)
    assert "The link of slow holds it back" in repr(mn.forecast(s.replace(records_per_second=0.5)))


@pytest.mark.parametrize(
    ("start", "timezone", "wait_hours"),
    [
        ("Mon 12:00", "Europe/London", 12),
        ("2027-07-05 12:00", "Europe/London", 12),
        ("2027-03-22 12:00", "Europe/London", 11),  # New York has moved its clocks, and London not yet
        ("2027-07-05 12:00", "Asia/Kolkata", 16.5),
        ("Mon 12:00", "Asia/Kolkata", 17.5),
        ("2027-07-05T12:00+05:30", None, 16.5),
        ("2027-07-05T06:30Z", "Asia/Kolkata", 16.5),
        ("Mon 12:00", None, 7),
    ],
)
def test_schedules_are_local(start, timezone, wait_hours):
    mac = {"schedule": "Mon 19:00-23:00", "site": "ny"}
    by_site = scenario(mac, sites={"ny": {"timezone": "America/New_York"}}, start=start, timezone=timezone)
    own = by_site.replace(
        fleet=by_site.fleet.assign(timezone="America/New_York"), sites={"ny": {"timezone": "UTC"}}
    )
    assert [finish(by_site), earliest(by_site), finish(own)] == pytest.approx([wait_hours * HOUR] * 3, abs=2)


def test_a_deadline_counts_the_hour_that_the_clocks_lose():
    s = FOUR.replace(start="2027-03-26 19:00", timezone="Europe/Berlin")
    assert [s.replace(deadline_seconds=d).deadline_seconds for d in ("Mon 07:00", "2027-03-29 07:00")] == [
        59 * HOUR
    ] * 2


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"timezone": "Europe/Berln"}, "did you mean 'Europe/Berlin'"),
        ({"timezone": "Mumbai"}, "'Mumbai'; write a name"),  # and not Dubai
        ({"sites": {"north": {"timezone": "New York"}}}, "did you mean 'America/New_York'"),
        ({"sites": {"nort": {"link_bytes_per_second": 1}}}, "did you mean 'north'"),
        ({"sites": {"north": {"link": 1}}}, "north: unknown field 'link'"),
        (
            {"sites": {"north": {"timezone": "UTC"}, "south": {"timezone": "Asia/Tokyo"}}},
            "timezone: is missing",
        ),
    ],
)
def test_an_unknown_zone_or_site(fields, message):
    with refused(message):
        mn.forecast(scenario({"site": "north", "schedule": "Sat"}, {"site": "south"}, **fields))


def test_a_mac_that_misses_a_window_misses_all_of_it():
    s = scenario({"schedule": "daily 01:00-02:00"}, records=3000, attendance=0.25)
    days, within = np.divmod(mn.forecast(s, 2000).runs["finish_seconds"], 24 * HOUR)
    assert np.allclose(within, HOUR + 3000, atol=1) and days.mean() == pytest.approx(3, rel=0.1)
    assert earliest(s) == pytest.approx(HOUR + 3000, abs=1)


def test_a_mac_that_is_always_free_misses_days_and_a_column_wins():
    s = scenario({"attendance": 0.5}, {"attendance": 0}, records=100 * 86_400, records_per_task=3600)
    assert finish(s, 40) == pytest.approx(200 * 86_400, rel=0.08)
    with refused("attendance column wins"):
        s.replace(attendance=0.9)


@pytest.mark.parametrize("seed", range(80))
def test_no_run_beats_the_earliest_finish_or_a_link(seed):
    rng = np.random.default_rng(seed)
    macs = [
        {
            "site": "abc"[i % 3],
            "schedule": rng.choice(["always", "daily 19:00-07:00", "Sat-Sun"]),
            "records_per_second": 10 ** rng.uniform(0, 2),
            "link_bytes_per_second": rng.choice([None, None, 10 ** rng.uniform(4, 7)]),
            "cached_models": rng.choice(["", "", "m"]),
        }
        for i in range(rng.integers(3, 20))
    ]
    sites = {
        name: {
            "link_bytes_per_second": rng.choice([None, 10 ** rng.uniform(4, 7)]),
            "model_cache_bytes_per_second": rng.choice([None, 10 ** rng.uniform(6, 9)]),
            "timezone": rng.choice(["Asia/Kolkata", "America/Denver", None]),
        }
        for name in "abc"
    }
    s = scenario(
        *macs,
        size=int(10 ** rng.uniform(6, 10)),
        sites=sites,
        timezone="UTC",
        records=int(10 ** rng.uniform(2, 6.5)),
        input_bytes_per_record=4000,
        shared_bytes_per_second=10 ** rng.uniform(5, 8),
        attendance=rng.choice([1, 1, 0.7]),
        mean_seconds_between_interruptions=rng.choice([None, HOUR]),
    )
    runs = mn.forecast(s, 3, seed).runs
    assert (runs["records_done"] == s.records).all() and earliest(s) <= runs["finish_seconds"].min()
    grid = mn.sweep(s, records=[s.records, 5], shared_bytes_per_second=[s.shared_bytes_per_second, 7])
    assert grid[[BOUND, EARLIEST]].iloc[0].tolist() == pytest.approx(
        mn.budget(s)[[BOUND, EARLIEST]].iloc[0].tolist()
    )


def test_a_zone_for_only_some_macs_does_not_place_the_start():
    sites = {"north": {"timezone": "Asia/Tokyo"}}
    night, south = {"schedule": "daily 19:00-07:00"}, {"site": "south"}
    s = scenario({"site": "north"} | night, south | night, sites=sites, start="Mon 12:00")
    for answer in (mn.forecast, mn.budget):
        with refused("timezone: is missing; only some Macs have a zone"):
            answer(s)
    assert finish(s.replace(timezone="UTC")) == pytest.approx(1, abs=0.1)  # it is night in Tokyo
    # The zone does not matter to a Mac that is always free, nor its lack to one that never is.
    assert finish(scenario({"site": "north"}, south | night, sites=sites)) == pytest.approx(1, abs=0.1)
    alone = scenario({"site": "north"} | night, south | {"schedule": "never"}, sites=sites, start="Mon 12:00")
    assert finish(alone) == pytest.approx(7 * HOUR, abs=2)


@pytest.mark.parametrize("name", ["EST", "cet", "WEST", "IST", "PT"])
def test_an_abbreviation_is_called_one(name):
    with refused("is an abbreviation"):
        FOUR.replace(timezone=name)


def test_a_site_that_its_link_keeps_out_of_the_job_binds():
    s = mn.read_scenario("data/scenarios/three_sites.toml")
    lisbon = s.sites["lisbon"] | {"link_bytes_per_second": "10 Mbit/s"}
    result = mn.forecast(s.replace(sites=s.sites | {"lisbon": lisbon}, records="150k"), 20)
    assert result.links.loc["lisbon", "records_share"] == 0
    assert (result.bottleneck, result.binding_link) == ("link", "lisbon")
    assert "one shared bottleneck" not in mn.calculate(s)["assumptions"]


def test_the_link_that_binds_is_not_the_full_one_of_a_small_site():
    sites = {"small": {"link_bytes_per_second": 1}, "large": {"link_bytes_per_second": 10_000}}
    s = scenario({"site": "small"}, *[{"site": "large"}] * 10, sites=sites, records=3000)
    result = mn.forecast(s)
    assert result.links["link_use_share"].idxmax() == "small" and result.binding_link == "large"


@pytest.mark.parametrize("cache", [None, "1 Gbit/s"])
def test_a_download_that_the_end_cuts_short_counts_what_it_moved(cache):
    sites = {"far": {"link_bytes_per_second": 1000, "model_cache_bytes_per_second": cache}}
    macs = [{"cached_models": "m"}, {"site": "far"}, {"site": "far"}, {"link_bytes_per_second": 200}]
    links = mn.forecast(scenario(*macs, sites=sites, records=100)).links
    assert links["transfer_bytes"][["far", "home workers"]].tolist() == pytest.approx([1e5, 2e4], rel=1e-3)


@pytest.mark.parametrize("link", [None, "1 Gbit/s"])
def test_a_slow_model_cache_is_named_as_what_binds(link, tmp_path):
    sites = {"north": {"link_bytes_per_second": link, "model_cache_bytes_per_second": 1000}}
    s = scenario(*[{"site": "north"}] * 4, sites=sites, records=4000, deadline_seconds=3500)
    result = mn.forecast(s)  # 4,000 s to hand out four copies, and then 1,000 s of work
    assert result.links.loc["north", "cache_use_share"] == pytest.approx(0.8, rel=0.01)
    assert result.binding_link == "north"
    for said in (repr(result), mn.plot.sites(result).finding, mn.plot.times(result).finding):
        assert "The model cache of north holds" in said
    assert mn.rank(result).loc["Model cache of north at 16 kbit/s", "saved_seconds"] == pytest.approx(2000)
    for one in (s, s.replace(records_per_second=None)):
        page = mn.review(one, tmp_path / "r.html").read_text("utf-8")
        assert "<dd>The model cache of north" in page and "with the model cache of north at 16 kbit/s" in page


def test_macs_that_may_be_absent_still_take_turns_on_their_link():
    sites = {"far": {"link_bytes_per_second": 1000}}
    s = scenario(*[{"site": "far"}] * 9, size=3_600_000, sites=sites, records=9 * 20 * HOUR, attendance=0.9)
    assert earliest(s) == pytest.approx((20 + 8.8) * HOUR, rel=0.01)  # 8 Macs in step, for the first day
    on_own_links = s.replace(fleet=s.fleet.assign(link_bytes_per_second=10**6))
    assert earliest(on_own_links) == pytest.approx((20 + 3) * HOUR, rel=0.01)


@pytest.mark.parametrize("seed", range(60))
def test_no_turnout_beats_the_earliest_finish_where_downloads_take_much_of_the_job(seed):
    rng = np.random.default_rng([2, seed])
    schedule, own = rng.choice(["always", "daily 19:00-07:00", "00:00-02:00"]), rng.random() < 0.3
    macs = [
        {
            "site": "a",
            "schedule": schedule,
            "records_per_second": 10 ** rng.uniform(-1, rng.choice([-1, 0])),
            "link_bytes_per_second": 10 ** rng.uniform(4, 7) if own else None,
            "cached_models": "m" if rng.random() < 0.1 else "",
        }
        for _ in range(rng.integers(2, 12))
    ]
    site = {"link_bytes_per_second": 1e6, "model_cache_bytes_per_second": rng.choice([None, None, 2e6])}
    s = scenario(
        *macs,
        size=int(10 ** rng.uniform(9, 10.5)),
        sites={"a": site},
        records=int(10 ** rng.uniform(2.5, 5)),
        records_per_second=None,
        attendance=rng.choice([0.3, 0.6, 0.9]),
    )
    assert earliest(s) <= mn.forecast(s, 60, seed).runs["finish_seconds"].min()


def hourly_log(first_by_host):
    return pd.DataFrame(
        {"host": host, "start": start, "end": start + pd.Timedelta("1h"), "records": 3600}
        for host, first in first_by_host.items()
        for start in pd.date_range(first, periods=6, freq="h")
    )


def test_a_log_is_not_put_on_the_zone_that_only_some_macs_have():
    macs = [{"site": site, "schedule": "daily 19:00-07:00"} for site in "ab"]
    s = scenario(*macs, sites={"a": {"timezone": "Asia/Tokyo"}}, records=10**6)
    log = hourly_log(dict.fromkeys(["m0", "m1"], "2027-01-08 19:00Z"))
    with refused("timezone: is missing"):
        mn.calibrate(s, availability=log.drop(columns="records"))
    with refused("timezone: is missing"):
        mn.forecast(s, progress=log)


def test_a_running_job_whose_macs_each_log_their_own_time():
    s = scenario({}, {"timezone": "Asia/Tokyo"}, timezone="UTC", records=20 * 3600)
    on_one_clock = hourly_log(dict.fromkeys(["m0", "m1"], "2027-01-08 10:00"))
    assert mn.forecast(s, progress=on_one_clock).summary["p50_seconds"] == pytest.approx(10 * HOUR, rel=0.01)
    with refused("each Mac seems to have written its own"):
        mn.forecast(s, progress=hourly_log({"m0": "2027-01-08 10:00", "m1": "2027-01-08 19:00"}))
