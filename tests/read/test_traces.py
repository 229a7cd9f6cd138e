import json

import numpy as np
import pandas as pd
import pytest

import minions_nb as mn
from tests.common import refused

SECONDS = [0, 0.5, 1.25, 61, 61, 190]
START = pd.Timestamp("2026-03-13 23:59:30")
MOMENTS = START + pd.to_timedelta(SECONDS, "s")
EPOCH = START.value // 10**9


def lines(heading, rows):
    return "\n".join([heading, *map(str, rows)]) + "\n"


LOGS = {
    "iso.csv": lines("TIMESTAMP,ContextTokens", (f"{t:%Y-%m-%d %H:%M:%S.%f}0,{t.second}" for t in MOMENTS)),
    "unsorted.csv": lines("time", MOMENTS[::-1]),
    "zoned.csv": lines("time", (t.isoformat() for t in MOMENTS.tz_localize("Asia/Tokyo"))),
    "german.csv": lines("Zeit;timestamp", (f"x;{t:%d.%m.%Y %H:%M:%S}" for t in MOMENTS)),
    "american.csv": lines("time", (f"{t:%m/%d/%Y %I:%M:%S %p}" for t in MOMENTS)),
    "two_columns.csv": lines("Date,Time", (f"{t:%Y-%m-%d,%H:%M:%S}" for t in MOMENTS)),
    "epoch.csv": lines("ts", (EPOCH + s for s in SECONDS)),
    "epoch_ms.jsonl": "\n".join(json.dumps({"timestamp": (EPOCH + s) * 1000}) for s in SECONDS),
    "no_header.csv": "\n".join(map(str, MOMENTS)),
    "compact.csv": lines("time", (f"{t:%Y%m%d%H%M%S}" for t in MOMENTS)),
    "stated_unit.csv": lines("time_ms", (int(s * 1000) for s in SECONDS)),
}


@pytest.mark.parametrize("name", LOGS)
def test_request_logs(write, name):
    assert mn.read_load(write(name, LOGS[name]), 60).tolist() == [3, 2, 0, 1]


def test_parquet_and_a_frame(tmp_path):
    (frame := pd.DataFrame({"timestamp": MOMENTS})).to_parquet(path := tmp_path / "log.parquet")
    for source in (frame, path):
        load = mn.read_load(source, "1 min")
        assert (load.tolist(), load.index[0]) == ([3, 2, 0, 1], START)


def test_relative_times_need_their_unit(write):
    path = write("log.csv", lines("arrived_at", SECONDS))
    with refused("pass time_unit="):
        mn.read_load(path)
    assert mn.read_load(path, 60, time_unit="s").tolist() == [3, 2, 0, 1]


def series(heading, values):
    return lines(heading, (f"{EPOCH + 60 * i},{value}" for i, value in enumerate(values)))


@pytest.mark.parametrize(
    ("text", "values"),
    [
        (series("time,value", [60, 120, 30]), "count"),
        (series("time,value", [1, 2, 0.5]), "rate"),
        (series("time,value", [1000, 1060, 1180, 30]), "counter"),
        (series("time,count", [60, 120, 30]), None),
        (series("time,requests per minute", [60, 120, 30]), None),
        (series("time,rpm", [60, 120, 30]), "rate"),
        (series("time,requests per minute (avg)", [60, 120, 30]), "rate"),
        (series("time,req/5min", [300, 600, 150]), "rate"),
        (f",time,count\n0,{EPOCH},60\n1,{EPOCH + 60},120\n2,{EPOCH + 120},30\n", None),
        (series("Time,sum(rate(requests_total[1m]))", [1, 2, 0.5]), None),
        ("sep=,\n" + series("Time,api", ["1.00 req/s", "2.00 req/s", "0.5 req/s"]), None),
    ],
    ids=range(11),
)
def test_counts_rates_and_counters(write, text, values):
    assert mn.read_load(write("series.csv", text), 60, values).tolist() == pytest.approx([60, 120, 30])


@pytest.mark.parametrize("step_seconds", [0.5, 7, 60, 100, 1000])
def test_totals_are_kept(write, step_seconds):
    path = write("series.csv", series("time,count", [61, 0, 13, 999]))
    assert mn.read_load(path, step_seconds).sum() == pytest.approx(1073)


def test_gaps_are_reported(write):
    path = write("series.csv", lines("time,count", (f"{EPOCH + 60 * i},6" for i in (0, 1, 2, 5, 6))))
    with pytest.warns(UserWarning, match="1 gap.*2 min"):
        load = mn.read_load(path, 60)
    assert load.tolist() == [6, 6, 6, 0, 0, 6, 6]
    assert load.attrs["gaps"] == [(load.index[3], load.index[5])]


def test_a_daylight_saving_change(write):
    moments = pd.date_range("2026-10-25 00:00", periods=10, freq="30min", tz="Europe/Berlin")
    offsets = write("offsets.csv", lines("time,count", (f"{t.isoformat()},5" for t in moments)))
    local = write("local.csv", lines("time,count", (f"{t:%Y-%m-%d %H:%M},5" for t in moments)))
    with refused("pass timezone="):
        mn.read_load(local)
    for load in (mn.read_load(offsets, "1h"), mn.read_load(local, "1h", timezone="Europe/Berlin")):
        assert load.tolist() == [10] * 5


def prometheus(*jobs):
    result = [
        {"metric": {"job": job}, "values": [[EPOCH + 60 * i, str(n)] for i in range(3)]}
        for n, job in enumerate(jobs, 1)
    ]
    return json.dumps({"status": "success", "data": {"resultType": "matrix", "result": result}})


def test_one_of_several_series(write):
    stacked = lines("time,job,count", (f"{EPOCH + 60 * i},{j}" for i in range(3) for j in ("api,1", "web,2")))
    files = {
        "a.json": prometheus("api", "web"),
        "b.csv": series("time,api,web", ["1,2"] * 3),
        "c.csv": stacked,
    }
    for name, text in files.items():
        with refused("pass column="):
            mn.read_load(write(name, text), 60, "count")
        assert mn.read_load(write(name, text), 60, "count", column="web").tolist() == [2, 2, 2]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", series("time,value", [1, 2]), "pass values="),
        ("a.json", prometheus(), "holds no series"),
        ("a.csv", series("time,count", [1, -2]), "row 3, count: must be 0 or more"),
        ("a.csv", "time\n01/02/2026 10:00\n01/03/2026 10:00\n", "pass day_first="),
        ("a.csv", "time\n2026-01-01 10:00\nyesterday\n", "row 3: cannot read 'yesterday'"),
        ("a.csv", "time\n1.77E+12\n1.77E+12\n", "a spreadsheet has rounded"),
        ("a.csv", series("time,count", ["", "", ""]), "holds no values"),
        ("a.csv", lines("time,n", (f"{EPOCH + 60 * i},1000" for i in (0, 1, 3, 6))), "pass values="),
        ("a.tsv", series("time,count", ["1.200", "950"]).replace(",", "\t"), "'1.200' is ambiguous"),
        ("a.csv", "time\n46095.5\n46095.6\n", "spreadsheet's day numbers"),
        ("a.csv", "a,b\nx,y\n", "pass time_column="),
        ("a.csv", "time\n2020-01-01 10:00\n2026-01-01 10:00\n", "over the limit of 50,000,000"),
    ],
    ids=range(12),
)
def test_it_never_guesses(write, name, text, message):
    with refused(message):
        mn.read_load(write(name, text))


def test_a_long_log_is_counted_exactly(tmp_path):
    offsets = np.random.default_rng(0).integers(0, 10**9, 50_000)
    pd.DataFrame({"time": START + pd.to_timedelta(offsets, "us")}).to_csv(tmp_path / "log.csv", index=False)
    assert (
        mn.read_load(tmp_path / "log.csv").tolist()
        == np.bincount((offsets - offsets.min()) // 10**6).tolist()
    )


def test_a_series_that_is_mostly_blank_is_no_request_log(write):
    with pytest.warns(UserWarning, match="1 gap"):
        assert mn.read_load(write("a.csv", series("time,count", ["NaN"] * 30 + [500, 500]))).sum() == 1000


def test_a_label_picks_requests_from_a_log(write):
    path = write("a.csv", series("time,job", "aba"))
    assert [mn.read_load(path, 60, values, column="a").sum() for values in (None, "requests")] == [2, 2]


def test_a_date_beside_an_hour(write):
    path = write("a.csv", "Date,Hour,Count\n2026-03-13,23,5\n2026-03-14,0,7\n")
    assert mn.read_load(path, "1h").tolist() == [5, 7]


MORNINGS = pd.date_range("2026-03-12 00:00:03", periods=6, freq="7h")


@pytest.mark.parametrize(
    "layout",
    [
        "%m/%d/%Y %I:%M:%S %p",
        "%m/%d/%y %H:%M:%S",
        "%d.%m.%y %H:%M:%S",
        "%d/%m/%Y %H:%M:%S +0000",
        "%Y/%m/%d %H:%M:%S",
        "%Y-%m-%d %H:%M:%S,000",
        "%Y年%m月%d日 %H:%M:%S",
        "%d %b %Y %H:%M:%S",
        "%a, %d %b %Y %H:%M:%S GMT",
    ],
)
def test_a_later_row_settles_the_order_of_day_and_month(layout):
    load = mn.read_load(pd.DataFrame({"time": MORNINGS.strftime(layout)}), "1h")
    assert load[load > 0].index.tz_localize(None).tolist() == MORNINGS.tolist()


@pytest.mark.parametrize(
    ("times", "day_first", "message"),
    [
        (["01.02.2026 10:00"], None, "pass day_first="),
        (["3/12/26 10:00", "3/13/26 10:00"], True, "row 3: cannot read"),
        (["13/3/26 10:00", "3/14/26 10:00"], None, "cannot read"),
        (["26-03-13 10:00"], None, "may start with its year"),
        (["2026-03-13 10:00 CST"], None, "pass timezone="),
        (["2026-03-13 10:00 GMT+2"], None, "pass timezone="),
        (["10:00:03"], None, "has no date"),
        (["Mar 13 10:00:03"], None, "cannot read"),
        (["2026-03-13 10:00", "now"], None, "row 3: cannot read 'now'"),
    ],
)
def test_an_unclear_date_is_refused(write, times, day_first, message):
    with refused(message):
        mn.read_load(write("a.csv", lines("time", times)), day_first=day_first)


@pytest.mark.parametrize(("day_first", "month"), [(True, 2), (False, 1)])
def test_day_first_is_obeyed_unless_the_year_leads(write, day_first, month):
    for text, expected in (("01/02/2026 10:00", month), ("2026/01/02 10:00", 1)):
        assert (
            mn.read_load(write("a.csv", lines("time", [text])), day_first=day_first).index[0].month
            == expected
        )


def test_a_saved_load_reads_back(write):
    load = mn.loads.steady(5, 600)
    for source in (load, write("a.csv", load.to_csv())):
        pd.testing.assert_series_equal(mn.read_load(source, values="count"), load)


def test_a_total_of_tokens_is_no_count_of_requests(write):
    path = write("a.csv", lines("time,total_tokens", (f"{moment},500" for moment in MOMENTS)))
    assert mn.read_load(path, 60).tolist() == [3, 2, 0, 1]
