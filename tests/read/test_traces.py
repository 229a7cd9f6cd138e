import ast
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import minions_nb as mn
from minions_nb.read.readings import reading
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
        with refused("column= one of"):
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


CASES = Path(__file__).parents[1] / "cases" / "files"
STAGE = mn.Stage("embed", records_per_second=5)


def test_a_duration_is_not_the_time():
    load = mn.read_load(CASES / "duration_taken_for_time.csv", "1h")
    assert (load.sum(), len(load), load.index[0]) == (4, 24, pd.Timestamp("2026-03-02 09:00"))
    assert reading(load).taken == {"created": "time"}
    assert "exec_time_seconds" in reading(load).unused


@pytest.mark.parametrize("heading", ["time", "gpu_time_ms", "run_time_s"])
@pytest.mark.parametrize(
    "moments", [MOMENTS, MOMENTS.strftime("%m/%d/%y %I:%M:%S %p"), np.add(SECONDS, EPOCH)]
)
def test_dates_outrank_a_heading(write, heading, moments):
    frame = pd.DataFrame({heading: [32, 43, 36, 32, 50, 7], "created": moments})
    assert mn.read_load(write("a.csv", frame.to_csv(index=False)), 60).tolist() == [3, 2, 0, 1]
    with refused("pass time_column="):
        mn.read_load(frame[[heading]])


def test_load_testers_and_web_servers(write):
    assert mn.read_load(CASES / "locust_history.csv").tolist() == [10, 20, 20]
    assert mn.read_load(CASES / "k6.csv").tolist() == [1, 0, 1]
    load = mn.read_load(CASES / "access.log", 60)
    assert (load.tolist(), load.index[0]) == ([2, 1], pd.Timestamp("2026-03-02 09:00:03Z"))
    common = '::1 - ann [02/Mar/2026:10:00:03 +0100] "GET /{}?q=1 HTTP/1.0" 200 -\n'
    load = mn.read_load(write("a.txt", "".join(map(common.format, "aab")) + "::1 - an"), column="/a")
    assert (load.tolist(), load.index[0]) == ([2], pd.Timestamp("2026-03-02 09:00:03Z"))
    assert "1 line" in repr(reading(load))
    rows = [f"{EPOCH + i}000,80,embed,200,OK,9" for i in range(3)]
    rows += [
        f'{EPOCH}000,240,all,200,"Number of samples in transaction : 3, number of failing samples : 0",9'
    ]
    jmeter = write("a.jtl", lines("timeStamp,elapsed,label,responseCode,responseMessage,bytes", rows))
    assert mn.read_load(jmeter).tolist() == [1, 1, 1]
    points = [{"type": "Metric", "metric": "http_reqs", "data": {"type": "counter"}}]
    for metric in ("http_reqs", "vus", "http_reqs"):
        points.append({"type": "Point", "metric": metric, "data": {"time": START.isoformat(), "value": 1}})
    assert mn.read_load(write("k6.jsonl", "\n".join(map(json.dumps, points)))).tolist() == [2]


def test_a_series_per_pod_is_summed_on_request(write):
    load = mn.read_load(CASES / "qps_per_container.csv", 60, "rate", sum_series=True)
    assert load.tolist() == [180, 120]
    # Each pod has its own counter, is sampled at its own moments, and one restarts.
    rows = [f"{EPOCH + 60 * i},a,{n}" for i, n in enumerate([900, 960, 60])]
    rows += [f"{EPOCH + 60 * i + 7},b,{n}" for i, n in enumerate([5, 15, 25])]
    path = write("a.csv", lines("time,pod,value", rows))
    with refused("a series for each pod"):
        mn.read_load(path, values="counter")
    assert mn.read_load(path, values="counter", sum_series=True).sum() == pytest.approx(140)


@pytest.mark.parametrize(
    ("heading", "cell", "per_minute"),
    [
        ("kreq/s", 2, 120_000),
        ("requests per minute (thousands)", 2, 2000),
        ("api", "2 kreq/s", 120_000),
        ("api", "1.5K ops/m", 1500),
        ("api", "500 mreq/s", 30),
        ("api", "2 c/s", 120),
        ("api", "2 evt/s", 120),
        ("api", "2 rpm", 2),
        ("sum by (job) (rate(http_duration_seconds_count[5m]))", 2, 120),
        ("sum(increase(requests_total[5m]))", 300, 60),
        ("increase(requests_total[30s])", 30, 60),
    ],
)
def test_units_and_windows(write, heading, cell, per_minute):
    load = mn.read_load(write("a.csv", series(f"Time,{heading}", [cell] * 3)), 60)
    assert load.tolist() == pytest.approx([per_minute] * 3)
    assert load.index[0].timestamp() == EPOCH - (60 if "[" in heading else 0)


@pytest.mark.parametrize("values", [None, "rate"])
@pytest.mark.parametrize(
    "query", ["histogram_quantile(0.95, rate(x_bucket[5m]))", "sum(rate(http_duration_seconds_sum[5m]))"]
)
def test_latency_is_not_arrivals(write, query, values):
    with refused("not arrivals"):
        mn.read_load(write("a.csv", series(f'Time,"{query}"', [0.2, 0.3, 0.2])), values=values)


def test_counts_with_grouping_points(write):
    with refused("ambiguous"):
        mn.read_load(write("a.csv", series("time,count", ["1.500", "980", "12.800"])))
    with refused("ambiguous"):
        mn.read_load(write("a.csv", series("time,count,cpu", ["1.500,0.5", "980,0.25", "12.800,1.5"])))


def sparse(write, **options):
    points = [[EPOCH + 60 * minute, "1"] for minute in (0, 5, 10, 11, 30, 40)]
    data = {"resultType": "matrix", "result": [{"metric": {}, "values": points}]}
    path = write("a.json", json.dumps({"status": "success", "data": data}))
    return mn.read_load(path, values="rate", **options)


@pytest.mark.filterwarnings("ignore:.*in the trace")
def test_a_long_gap_stays_unknown(write):
    load = sparse(write)
    assert (load.sum(), load.isna().sum(), load.index[0].timestamp()) == (360, 18 * 60, EPOCH - 60)
    saved = mn.read_load(write("saved.csv", load.to_csv()), values="count")
    for changed in (load, load * 2, load.iloc[100:], saved):
        with refused("gaps='quiet'"):
            mn.simulate(changed, STAGE, mn.Fixed(1))
    assert "gap" not in mn.simulate(load.iloc[:700], STAGE, mn.Fixed(1)).setting
    assert "gap of 18 min" in mn.simulate(sparse(write, gaps="quiet"), STAGE, mn.Fixed(1)).setting
    assert sparse(write, gaps="interpolate", step_seconds=41).to_numpy() == pytest.approx(41)


def test_a_counter_that_was_reset_in_a_long_gap(write):
    rows = (
        f"{EPOCH + 60 * minute},{n}" for minute, n in ((0, 500), (1, 560), (2, 620), (90, 120), (91, 180))
    )
    with pytest.warns(UserWarning, match="1 gap"):
        load = mn.read_load(write("a.csv", lines("time,value", rows)), 60, "counter")
    assert (load.dropna().tolist(), len(load)) == ([60] * 5, 91)


def test_cloudwatch(write):
    times = [f"2026-03-02T09:0{minute}:00+00:00" for minute in (2, 1, 0)]

    def statistics(name, unit):
        points = [{"Timestamp": t, name: n, "Unit": unit} for t, n in zip(times, (7, 6, 5), strict=True)]
        return write("a.json", json.dumps({"Label": "Anything", "Datapoints": points}))

    assert mn.read_load(statistics("Sum", "Count"), 60).tolist() == [5, 6, 7]
    with refused("--statistics Sum"):
        mn.read_load(statistics("Average", "Count"))
    with refused("--statistics SampleCount"):
        mn.read_load(statistics("Sum", "Seconds"))
    result = {"Id": "m1", "Label": "RequestCount", "Timestamps": times, "Values": [7, 9, 5]}
    reply = {"MetricDataResults": [result]}
    assert mn.read_load(write("a.json", json.dumps(reply)), 60).tolist() == [5, 9, 7]
    with refused("NextToken"):
        mn.read_load(write("a.json", json.dumps(reply | {"NextToken": "abc"})))
    earlier = result | {"Timestamps": ["2026-03-02T08:59:00+00:00"], "Values": [8]}
    pages = [reply | {"NextToken": "abc"}, {"MetricDataResults": [earlier]}]
    assert mn.read_load(write("a.json", "\n".join(map(json.dumps, pages))), 60).tolist() == [8, 5, 9, 7]


def totals_by_following_offers(path, **passed):
    """Every offer in every error must end in a load."""
    try:
        return {round(mn.read_load(path, 60, **passed).sum())}
    except mn.InputError as error:
        message = str(error)
    offers = re.findall(r"(\w+)=('\w+'|True)", message)
    for name, choices in re.findall(r"(\w+)= one of (.*?)(?:, or |$)", message):
        offers += [(name, repr(choice)) for choice in ast.literal_eval(f"[{choices}]")]
    following = [passed | {name: ast.literal_eval(text)} for name, text in offers]
    assert following, message
    assert passed not in following, message
    return set().union(*(totals_by_following_offers(path, **options) for options in following))


STACKED = [f"{EPOCH + 60 * i},{pod},{code},3" for i in range(3) for pod in "ab" for code in ("ok", "bad")]


@pytest.mark.filterwarnings("ignore:.*in the trace")
@pytest.mark.parametrize(
    ("text", "total"),
    [
        (lines("time,token_count,status", (f"{moment},512,200" for moment in MOMENTS)), 6),
        (lines("time,item_count,status", (f"{moment},512,200" for moment in MOMENTS)), 6),
        (series("time,request_count", [100000, 100060, 100120, 100180]), 180),
        (series("time,request_count", [100000, 100060, 30, 90]), 150),
        (series("time,latency_ms", [80, 70, 90]), 3),
        (series("time,api,web", ["1,2"] * 3), 9),
        (lines("time,pod,outcome,count", STACKED), 36),
        (lines("time,pod,outcome,hits,misses", (row + ",1" for row in STACKED)), 9),
        (lines("start,end", (f"{moment},{moment}" for moment in MOMENTS)), 6),
        (prometheus("api", "web"), 540),
    ],
    ids=range(10),
)
def test_each_offer_works(write, text, total):
    assert total in totals_by_following_offers(write("a.json" if text[0] == "{" else "a.csv", text))


@pytest.mark.parametrize(
    "times",
    [
        ["3/13/26 11:59 PM", "3/13/26 11:59:30 PM", "3/14/26", "3/14/26 12:00:30.5 AM"],
        ["13.03.2026 23:59", "13.03.2026 23:59:30", "14.03.2026", "14.03.2026 00:00:30,5"],
        ["2026/03/13 23:59:00.000000000", "2026/03/13 23:59:30", "2026/03/14 0:00", "2026/03/14 0:00:30.5"],
    ],
)
def test_a_spreadsheet_drops_zeros(times):
    load = mn.read_load(pd.DataFrame({"time": times}), 30)
    assert (load.tolist(), load.index[0]) == ([1] * 4, pd.Timestamp("2026-03-13 23:59"))


SERVER_LOGS = {
    "IIS": ("#Fields: date time s-ip cs-method cs-uri-stem", "{t:%Y-%m-%d %H:%M:%S} 10.0.0.1 GET {path}"),
    "CloudFront": ("#Fields: date time x-edge-location cs-uri-stem", "{t:%Y-%m-%d\t%H:%M:%S}\tLAX\t{path}"),
    "ALB": ("", 'h2 {t:%Y-%m-%dT%H:%M:%S.%f}Z app/a/1 10.0.0.1:28 - 200 "GET https://a:443{path} HTTP/2"'),
    "Envoy": ("", '[{t:%Y-%m-%dT%H:%M:%S}.000Z] "POST {path} HTTP/2" 204 - 154'),
    "HAProxy": ("", 'haproxy[1]: 10.0.1.2:33 [{t:%d/%b/%Y:%H:%M:%S}.000] in a/b 200 "GET {path} HTTP/1.1"'),
    "Flask": ("", '10.0.0.1 - - [{t:%d/%b/%Y %H:%M:%S}] "GET {path} HTTP/1.1" 200 -'),
    "nginx as JSON": ("", '{{"time_local": "{t:%d/%b/%Y:%H:%M:%S} +0100", "uri": "{path}", "status": 200}}'),
}


@pytest.mark.parametrize("server", SERVER_LOGS)
def test_other_servers_logs(write, server):
    heading, line = SERVER_LOGS[server]
    rows = (line.format(t=t, path="/embed" if t.second == 31 else "/") for t in MOMENTS)
    path = write("access.log", lines(heading, rows).lstrip())
    assert mn.read_load(path, 60).tolist() == [3, 2, 0, 1]
    assert mn.read_load(path, column="/embed").sum() == 3


def each_minute(**columns):
    return pd.DataFrame({"time": pd.date_range(START, periods=3, freq="min"), **columns})


def test_a_total_is_not_added_to_its_parts():
    wide = each_minute(a=[1, 1, 1], b=[0, 2, 1], Total=[1, 3, 2])
    for frame in (wide, wide.melt("time", var_name="pod")):
        load = mn.read_load(frame, values="rate", sum_series=True)
        assert load.sum() == pytest.approx(360)
        assert "Left out 'Total'" in str(reading(load))
        assert mn.read_load(frame, values="rate", column="Total").sum() == pytest.approx(360)
    with refused("do not add up to it"):
        mn.read_load(wide.assign(Total=9), values="rate", sum_series=True)
    counters = each_minute(a_total=[0, 1, 2], b_total=[0, 1, 2])
    assert mn.read_load(counters, values="counter", sum_series=True).sum() == pytest.approx(4)


def test_only_like_columns_are_added_up():
    with refused("'replicas' may not"):
        mn.read_load(each_minute(rps=1, replicas=7), values="rate", sum_series=True)


@pytest.mark.parametrize("scale", ["('000)", "(000s)", "(x1000)", "× 1,000"])
def test_a_heading_may_state_thousands_in_figures(scale):
    assert mn.read_load(each_minute(**{f"Requests per minute {scale}": 2})).sum() == pytest.approx(6000)


@pytest.mark.parametrize("heading", ["MiB/s", "Mbit/s", "bits per second"])
def test_bandwidth_is_not_taken_for_arrivals(heading):
    with refused("does not say how"):
        mn.read_load(each_minute(**{heading: 2}))


def test_a_histograms_sum_of_times_is_not_taken_for_arrivals():
    with refused("measures time"):
        mn.read_load(each_minute(request_duration_seconds_sum=[1, 2, 3]), values="counter")


@pytest.mark.parametrize("seconds", [[0, 3, 4, 76, 119], [0, 3, 3, 76, 119]])
@pytest.mark.parametrize(("heading", "values"), [("count", None), ("batch_size", "count")])
def test_counts_at_uneven_times_are_events(write, seconds, heading, values):
    counts = [7, 2, 9, 3, 4]
    rows = (f"{EPOCH + second},{count}" for second, count in zip(seconds, counts, strict=True))
    load = mn.read_load(write("a.csv", lines(f"ts,{heading}", rows)), values=values)
    assert load.tolist() == np.bincount(seconds, counts).tolist()


def test_counts_that_are_sampled_a_little_late_are_still_a_series(write):
    rows = (f"{EPOCH + second},60" for second in (0, 55, 121, 178, 243, 300))
    assert mn.read_load(write("a.csv", lines("ts,count", rows))).max() < 1.2


@pytest.mark.parametrize("heading", ["num_inputs", "n", "chunks", "size", "Anzahl", "user_inputs"])
@pytest.mark.parametrize("counts", [[3, 1, 40, 2, 2, 7], [32] * 6, [1, 1, 1, 1, 1, 9]])
def test_a_log_is_asked_about_any_column_that_may_count_its_records(write, heading, counts):
    rows = (f"{EPOCH + s},{count},200" for s, count in zip(SECONDS, counts, strict=True))
    path = write("log.csv", lines(f"ts,{heading},status", rows))
    with refused(f"values='requests'.*{heading}"):
        mn.read_load(path)
    assert mn.read_load(path, values="count", column=heading).sum() == sum(counts)
    assert mn.read_load(path, values="requests").sum() == 6


def test_numbers_that_cannot_count_records_leave_a_log_a_log():
    sizes = [512, 90, 4000, 17, 17, 300]
    others = dict.fromkeys(["user_id", "input_length", "latency_ms", "Response Size"], sizes)
    log = pd.DataFrame({"ts": MOMENTS, "line": range(6), "n": 1, "score": 0.25, "status": 200, **others})
    assert mn.read_load(log, 60).tolist() == [3, 2, 0, 1]
