"""Known rates and hours are recovered from synthetic logs, and a running job is forecast from its own."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import minions_nb as mn
from minions_nb.basics.schedules import windows
from tests.common import FOUR, refused

MONDAY = pd.Timestamp("2027-01-04")
SAME = FOUR.replace(available_memory_bytes="8 GB", workers=4, shared_bytes_per_second=1e12)
FLEET = pd.DataFrame({"host": list("abcd"), "memory_gib": 32, "chip": ["M1", "M1", "M2", "M3"]})
NAMED = SAME.replace(fleet=FLEET)
NIGHTS = "Mon-Fri 19:00-07:00"


def dated(rows):
    log = pd.DataFrame(rows, columns=["host", "start", "end", "records"][: len(rows[0])])
    return log.assign(
        **{name: MONDAY + pd.to_timedelta(log[name], "s").dt.round("ms") for name in ("start", "end")}
    )


def tasks(rates, count=40, noise=0.0, warm_up_seconds=300, extra_seconds=0):
    rng, rows = np.random.default_rng(0), []
    for host, rate in rates.items():
        seconds = 500 / rate * rng.normal(1, noise, count) + extra_seconds
        seconds[0] += warm_up_seconds
        ends = np.cumsum(seconds)
        rows += [(host, end - took, end, 500) for end, took in zip(ends, seconds, strict=True)]
    return dated(rows)


def on_one_link(macs, rate, link, until_seconds=4000, step=0.05):
    """Macs fetch, compute and return, sharing the link equally at each small step of time."""
    rng, rows = np.random.default_rng(1), []
    phase, left, began = np.zeros(macs, int), np.full(macs, 1e6), np.zeros(macs)
    for now in np.arange(step, until_seconds, step):
        left -= step * np.where(phase == 1, 1, link / max(1, (phase != 1).sum()))
        for mac in np.flatnonzero(left <= 1e-9):
            if phase[mac] == 2:
                rows.append((f"mac-{mac}", began[mac], now, 500))
                began[mac] = now
            phase[mac] = (phase[mac] + 1) % 3
            left[mac] = (500 * 2000, 500 / rate * rng.normal(1, 0.2), 500 * 3072)[phase[mac]]
    return dated(rows)


def rates(s):
    return s.hosts.records_per_second * s.throughput_scale


def test_each_mac_gets_its_rate_and_nothing_older_hides_it(tmp_path):
    old = NAMED.replace(fleet=FLEET.assign(records_per_second=99), throughput_scale=3)
    s = mn.calibrate(old, tasks({"a": 5, "b": 8, "C.local": 20, "d": 40}, noise=0.05))
    assert rates(s) == approx([5, 8, 20, 40], rel=0.03)
    assert 0 < s.throughput_spread < 0.02  # the Macs' differences are in their rates already
    for name in ("s.json", "s.toml"):
        assert mn.read_scenario(s.save(tmp_path / name)) == s


@pytest.mark.parametrize("s", [SAME, NAMED])
def test_a_steady_log_removes_doubt_only_for_the_share_of_the_job_that_it_covers(s):
    def steady(hours):
        return tasks(dict.fromkeys("abcd", 10), count=72 * hours, warm_up_seconds=0)

    s = s.replace(records=40 * 3600 * 80)  # 80 hours of work
    errors = [mn.calibrate(s, steady(hours)).throughput_error for hours in (4, 40, 80)]
    assert errors == approx([0.095, 0.05, 0], abs=1e-3)
    running = mn.forecast(s, progress=steady(4))
    assert running.finish_seconds(0.9) == approx((4 + 76 * 1.129) * 3600, rel=0.01)
    # A pilot that is the whole of a small job has still not seen a day.
    small = s.replace(records=40 * 3600 * 6)
    assert mn.calibrate(small, steady(6)).throughput_error == approx(0.075, abs=1e-3)
    assert mn.forecast(small, progress=steady(3)).scenario.throughput_error == approx(0.05, abs=1e-3)


def test_macs_with_no_evidence_are_named_and_nothing_is_invented():
    old = NAMED.replace(records_per_second={"M1": 1, "M2": 7}, throughput_scale=2)
    with pytest.warns(UserWarning, match="no task after warm-up") as caught:
        s = mn.calibrate(old, pd.concat([tasks({"a": 5}), tasks({"c": 50}, count=1)]))
    assert rates(s) == approx([5, 5, 14, np.nan], nan_ok=True)
    assert [str(w.message).split(" for ")[1][:11] for w in caught] == [
        "b. They tak",
        "c. They kee",
        "d. They hav",
    ]


def test_without_a_fleet_the_macs_differences_are_the_spread():
    true = np.random.default_rng(2).normal(10, 2, 40)
    s = mn.calibrate(SAME.replace(workers=400, throughput_error=0), tasks(dict(enumerate(true)), noise=0.02))
    assert s.records_per_second == approx(true.mean(), rel=0.01)
    assert s.throughput_spread == approx(true.std(ddof=1) / true.mean(), rel=0.05)
    assert s.throughput_error == approx(s.throughput_spread / 40**0.5, rel=0.15)


def test_a_macs_own_slow_link_is_not_counted_twice():
    s = NAMED.replace(fleet=FLEET.assign(link_bytes_per_second=5072 * 10))
    assert rates(mn.calibrate(s, tasks(dict.fromkeys("abcd", 10), extra_seconds=50))) == approx(10, rel=1e-3)


@pytest.mark.parametrize(("macs", "link"), [(1, 1e5), (4, 2.5e5), (8, 5e5)])
def test_waits_on_a_slow_shared_link_are_not_counted_twice(macs, link):
    log = on_one_link(macs, 10, link)
    s = mn.calibrate(SAME.replace(workers=macs, cached_workers=macs, shared_bytes_per_second=link), log)
    assert s.records_per_second == approx(10, rel=0.05)
    again = mn.forecast(s.replace(records=log["records"].sum(), records_per_task=500), 20)
    assert again.summary["p50_seconds"] == approx(4000, rel=0.05)


def test_tasks_that_overlap_are_slots_and_a_repeated_row_is_not():
    one = tasks({"a": 5})
    assert mn.calibrate(SAME, pd.concat([one, one, one])).records_per_second == approx(15)
    with pytest.warns(UserWarning, match="repeats"):
        assert mn.calibrate(SAME, pd.concat([one, one[5:12]])).records_per_second == approx(5)


def test_token_rates_keep_their_ratio():
    job = NAMED.replace(input_tokens_per_record=1000, output_tokens_per_record=100, kv_bytes_per_token=1000)
    log = tasks({"a": 1, "b": 1, "c": 2, "d": 2})
    assert rates(mn.calibrate(job, log)) == approx([1, 1, 2, 2])
    s = mn.calibrate(job.replace(input_tokens_per_second=200, output_tokens_per_second=20), log)
    assert rates(s) == approx([1, 1, 2, 2])
    assert rates(s.replace(output_tokens_per_record=300)) == approx([0.5, 0.5, 1, 1])


def test_a_log_as_people_save_it(tmp_path):
    text = "Pilot\n\nWorker;Started At;Finished At;Rows;Status\n" + "\n".join(
        f"a;14.01.2027 10:{row}"
        for row in (
            "00;14.01.2027 10:09;600;OK",
            "09;14.01.2027 10:10;600;OK",
            "10;14.01.2027 10:30;600;Failed",
            "30;;;Running",
        )
    )
    (tmp_path / "log.csv").write_text(text)
    for source in (tmp_path / "log.csv", {"name": "log.csv", "content": text.encode()}):
        with pytest.warns(UserWarning, match="as (failed: row 6|unfinished: row 7)"):
            assert mn.calibrate(SAME, source).records_per_second == approx(10)


def test_an_accent_may_be_written_apart_from_its_letter():
    s = SAME.replace(fleet=[{"host": "caf\u00e9", "memory_gib": 32}])
    assert rates(mn.calibrate(s, tasks({"cafe\u0301": 5}))) == approx([5])


def test_bad_logs_are_refused(tmp_path):
    log = tasks({"a": 5})
    with refused("ends before it starts"):
        mn.calibrate(NAMED, log.assign(end=log["start"], start=log["end"]))
    with refused("did you mean 'a'"):
        mn.calibrate(NAMED, log.assign(host="aa"))
    with refused("is the records"):
        mn.calibrate(NAMED, log.drop(columns="records"))
    with refused("warm-up"):
        mn.calibrate(NAMED, log[:1])
    with refused("faster than the scenario's links"):
        mn.calibrate(NAMED.replace(shared_bytes_per_second=1000), log)
    (path := tmp_path / "log.csv").write_text("host,start,end,records\na,0,9000,5\na,9000,10000,5\n")
    with refused("'time_unit'"):
        mn.calibrate(SAME, path)
    assert mn.calibrate(SAME, {"path": path, "time_unit": "ms"}).records_per_second == approx(5)


def nights(attendance, weeks=20):
    rng = np.random.default_rng(3)
    days = [day for day in range(7 * weeks) if day % 7 < 5]
    opens = [
        (host, (24 * day + 19) * 3600)
        for host in attendance
        for day in days
        if rng.random() < attendance[host]
    ]
    return dated([(host, at + rng.normal(0, 60), at + 43_200 + rng.normal(0, 60)) for host, at in opens])


def test_schedules_and_attendance(tmp_path):
    with pytest.warns(UserWarning, match="keep their hours: c, d"):
        s = mn.calibrate(
            NAMED.replace(schedule="Sun", attendance=0.5), availability=nights({"a": 1, "b": 0.7})
        )
    assert list(map(windows, s.hosts.schedule)) == list(map(windows, [NIGHTS, NIGHTS, "Sun", "Sun"]))
    assert s.hosts.attendance == approx([1, 0.7, 0.5, 0.5], abs=0.07)
    assert mn.read_scenario(s.save(tmp_path / "s.toml")) == s
    pooled = mn.calibrate(SAME, availability=nights(dict.fromkeys("abcd", 0.8)))
    assert (windows(pooled.schedule), pooled.attendance) == (windows(NIGHTS), approx(0.8, abs=0.04))


def test_schedules_are_local_across_a_change_of_the_clocks():
    zones = {"a": "Europe/Berlin", "b": "America/New_York", "c": "Asia/Kolkata", "d": "UTC"}
    s = NAMED.replace(fleet=FLEET.assign(timezone=list(zones.values())), timezone="UTC")
    local = nights(dict.fromkeys(zones, 1))
    log = local.copy()
    for name in ("start", "end"):
        log[name] = [
            at.tz_localize(zones[host]).timestamp() for host, at in zip(log["host"], log[name], strict=True)
        ]
    for source in (log, {"path": local, "timezone": "local"}):
        assert set(map(windows, mn.calibrate(s, availability=source).hosts.schedule)) == {windows(NIGHTS)}
    with refused("state no zone"):
        mn.calibrate(s, availability=local)


def so_far(log, seconds):
    return log[log["end"] <= MONDAY + pd.Timedelta(seconds=seconds)]


@pytest.mark.parametrize("s", [SAME, NAMED, NAMED.replace(records_per_second=50, throughput_scale=2)])
def test_a_running_job_ends_when_its_log_does(s):
    log = tasks(dict.fromkeys("abcd", 10), count=100)  # it ends at 5,300 s
    s = s.replace(records=200_000, deadline_seconds=5000, model_download_bytes="1000 TB", throughput_error=0)
    result = mn.forecast(s, 20, progress=so_far(log, 1340))
    assert result.summary["p50_seconds"] == approx(5300, rel=0.002)
    assert result.summary["earliest_finish_seconds"] == approx(5300, rel=0.002)
    assert (result.verdict, result.odds, result.bottleneck) == ("late", 0, "compute")
    assert result.required_records_per_second == approx(160_000 / 4 / 3700)
    curve = result.backlog["p50_records"]
    assert (curve[0], curve[1300], curve.iloc[-1]) == (200_000, 160_000, 0)
    assert curve.is_monotonic_decreasing
    assert curve.index[-1] == approx(5300, rel=0.01)
    assert mn.forecast(s, progress=log).summary["p90_seconds"] == 5300
    with refused("only 1,000"):
        mn.forecast(s.replace(records=1000), progress=log)
    with refused("whole job"):
        mn.rank(result, {})
    with refused("whole job"):
        mn.plot.times(result)


def test_the_rest_follows_the_schedule_from_the_logs_own_date():
    s = SAME.replace(records=200_000, schedule="Mon-Fri 00:00-01:00", start="Sat 12:00")
    result = mn.forecast(s, 20, progress=so_far(tasks(dict.fromkeys("abcd", 10), 100), 1340))
    assert result.summary["p50_seconds"] == approx(86_400 + 1700, abs=60)


def test_a_mac_that_has_stopped_is_not_counted_on():
    log = pd.concat([tasks(dict.fromkeys("abc", 10), 100, 0, 0), tasks({"d": 10}, 10, 0, 0)])
    with pytest.warns(UserWarning, match="have stopped.*: d"):
        result = mn.forecast(NAMED.replace(records=305_000), 20, progress=log)
    assert result.summary["p50_seconds"] == approx(10_000, rel=0.01)


def test_the_burndown_shows_what_was_done_against_the_plan():
    s = SAME.replace(records=200_000, records_per_second=20)
    result = mn.forecast(s, 20, progress=so_far(tasks(dict.fromkeys("abcd", 10), 100), 1340))
    lines = {line.get_label(): line.get_xydata() for line in mn.plot.burndown(result).figure.axes[0].lines}
    assert lines["done"][-1].tolist() == lines["P50"][0].tolist() == [1300, 160_000]
    assert lines["plan"][lines["plan"][:, 1].argmin()] == approx([2500, 0], rel=0.02)
