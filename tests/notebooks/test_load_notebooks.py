"""The scaling and autoscaler notebooks answer for the load and the pipeline in their first cell."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

import minions_nb as mn
from minions_nb.plot.chart import Chart
from tests.notebooks.running import run

OPENING = pd.Timestamp("2026-05-04 08:00")
OCR = {"name": "ocr", "records_per_second": 1, "min_replicas": 1, "max_replicas": 40, "startup_seconds": 15}
CHAIN = [
    {"name": "split", "records_per_second": 5, "replica_memory_bytes": "1 GiB", "outputs_per_record": 3},
    {"name": "rank", "records_per_second": 2, "replica_memory_bytes": "2 GiB", "startup_seconds": 30},
    {"name": "save", "records_per_second": 25, "replica_memory_bytes": "1 GiB"},
]


def request_log(folder, load):
    """A row for each request."""
    seconds = np.repeat(np.arange(len(load)), load.astype(int))
    seconds = np.sort(seconds + np.random.default_rng(0).random(len(seconds)))
    times = (OPENING + pd.to_timedelta(seconds, "s")).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    pd.DataFrame({"timestamp": times, "path": "/ocr"}).to_csv(folder / "requests.csv", index=False)
    return {"load_file": folder / "requests.csv"}


def counts(folder, load):
    pd.DataFrame({"time": OPENING + load.index, "count": load}).to_csv(folder / "counts.csv", index=False)
    return {"load_file": folder / "counts.csv"}


def prometheus(folder, load):
    values = [[OPENING.timestamp() + 30 * i, str(records / 30)] for i, records in enumerate(load)]
    data = {"resultType": "matrix", "result": [{"metric": {"job": "ocr"}, "values": values}]}
    (folder / "reply.json").write_text(json.dumps({"status": "success", "data": data}))
    return {"load_file": folder / "reply.json", "load_options": {"values": "rate"}}


HOUR = mn.loads.burst(3, 9, "1h", every_seconds="10 min")
SILENT = mn.loads.burst(0, 4, "8h", every_seconds="2h", lasting_seconds="10 min")
# How the load is saved, the load, the other inputs, and a replica's seconds on each record.
CASES = {
    "an hour's log": (request_log, HOUR, {}, 1),
    "five minutes": (request_log, mn.loads.steady(6, "5 min"), {}, 1),
    "a week of counts": (counts, mn.loads.daily(1, 12, "7d", step_seconds=300), {"step_seconds": 60}, 1),
    "Prometheus": (prometheus, mn.loads.burst(2, 7, "6h", step_seconds=30), {"pipeline": CHAIN}, 1.82),
    "silences": (request_log, SILENT, {"pipeline": [OCR | {"min_replicas": 0}]}, 1),
    "fast": (request_log, HOUR, {"pipeline": [OCR | {"records_per_second": 900}]}, 1 / 900),
    "slow": (
        request_log,
        HOUR,
        {
            "pipeline": [OCR | {"records_per_second": "1/min", "max_replicas": 900}],
            "p95_wait_seconds": "2 min",
        },
        60,
    ),
    "too few": (request_log, HOUR, {"pipeline": [OCR | {"max_replicas": 3}]}, 1),
    "too soon": (request_log, HOUR, {"pipeline": [OCR | {"max_replicas": 6}], "p95_wait_seconds": 5}, 1),
    "minimums": (request_log, HOUR, {"pipeline": [OCR | {"min_replicas": 12}], "max_replicas": 8}, 1),
}
HOLDING = ["an hour's log", "five minutes", "a week of counts", "Prometheus", "silences", "fast", "slow"]


def answers(notebook, folder, case, **more):
    save, load, inputs, _ = CASES[case]
    usual = {"pipeline": [OCR], "max_replicas": None, "memory_bytes": None, "p95_wait_seconds": "45 s"}
    result = run(notebook, folder, **usual | save(folder, load) | inputs | more)
    assert result.warnings == []
    assert result.names["load"].sum() == pytest.approx(load.sum())
    return result


def charts(result):
    return [value for value in result.shown if isinstance(value, Chart)]


def work_hours(case):
    _, load, _, seconds_each = CASES[case]
    return load.sum() * seconds_each / 3600


@pytest.mark.parametrize("case", HOLDING)
def test_the_scaling_notebook_simulates_the_readers_load(tmp_path, case):
    result = answers("03", tmp_path, case, gains={"kp": 0.03})
    names, comparison = result.names, result.names["comparison"]
    assert comparison["least_replica_hours"].tolist() == pytest.approx([work_hours(case)] * 5)
    assert names["run"].policy == names["explorer"].policy == mn.PID(kp=0.03)
    assert names["explorer"].simulation.totals == names["run"].totals == tuple(comparison.loc["PID"])
    target_seconds = 120 if case == "slow" else 45
    holding = comparison.query(f"p95_wait_seconds <= {target_seconds} and backlog_grows == 0")
    assert "Fixed" in holding.index
    cheapest = holding["replica_hours"].round(6).idxmin()
    assert result.under("side by side").startswith(f"{cheapest} is the cheapest")
    for chart in charts(result):
        assert names["pipeline"][0]["name"] in chart.footer and "synthetic" not in chart.footer
        assert ("with no records counts as quiet" in chart.footer) == (case == "silences")


def test_the_scaling_notebook_says_when_nothing_holds(tmp_path):
    result = answers("03", tmp_path, "too few")
    assert "The maximum of ocr cut" in result.under("baseline")
    assert result.under("side by side").startswith("There is no policy here that holds a p95 wait of 45 s")


def test_the_scaling_notebook_goes_on_when_the_minimums_do_not_fit(tmp_path):
    result = answers("03", tmp_path, "minimums")
    for heading in ("baseline", "Move the gains", "side by side"):
        assert re.search("min_replicas need 12, but .* is 8", result.under(heading))
    assert "over the replica limit" in result.under("nv-ingest")


@pytest.mark.parametrize("case", HOLDING)
def test_the_autoscaler_notebook_follows_the_policy_that_won(tmp_path, case):
    result = answers("07", tmp_path, case, trials=32)
    names, contest = result.names, result.names["contest"]
    scored = contest.seen if contest.held_back is None else contest.held_back
    tuned = {name: tuning.best for name, tuning in contest.tunings.items() if tuning.best}
    scores = mn.compare(scored, names["stages"], tuned)
    assert scores["least_replica_hours"].iloc[0] == pytest.approx(
        work_hours(case) * scored.sum() / names["load"].sum()
    )
    target_seconds = 120 if case == "slow" else 45
    holding = scores.query(
        f"p95_wait_seconds <= {target_seconds} and backlog_grows == 0 and reversals_per_hour <= 6"
    )["replica_hours"]
    winner = contest.winner.policy_name
    assert holding[winner] == pytest.approx(holding.min())
    assert result.under("The answer").count(f"{winner} is the cheapest") == 2  # in words, and as a chart
    assert names["explorer"].policy == tuned[winner]
    deployable = holding.drop("PID", errors="ignore")
    named = re.match(r"# (.+?)\. It holds", result.under("settings to deploy"))[1]
    assert deployable[named] == pytest.approx(deployable.min())
    assert list(yaml.safe_load_all(result.under("settings to deploy"))) == list(
        yaml.safe_load_all(contest.tunings[named].settings)
    )
    review = Path(tmp_path, "notebooks/out/autoscalers.html").read_text("utf-8")
    assert f"Deploy {named}" in review and "Macs" not in review


def test_a_short_log_says_everywhere_that_nothing_was_held_back(tmp_path):
    result = answers("07", tmp_path, "five minutes", trials=32)
    words = "the 5 min of traffic used for tuning, and no other"
    assert result.under("The answer").startswith(f"On {words}, ")
    assert words in charts(result)[0].finding and words in result.under("settings to deploy")


def test_one_fixed_replica_wins_where_it_is_enough(tmp_path):
    result = answers("07", tmp_path, "fast", trials=32)
    assert result.names["explorer"].policy == mn.Fixed(1)
    assert yaml.safe_load(result.under("settings to deploy")) == {"ocr": 1}
    assert "It ties with" in result.under("The answer") and "tied with 4 others" in charts(result)[0].finding
    assert result.under("a shorter wait").startswith("Fixed holds")


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        ("too few", r"the load needs [34]\.?\d* replicas of ocr, which can have 3\."),
        ("too soon", r"comes nearest: on the 30 min of traffic held back, it waits \d+ s"),
        ("minimums", "min_replicas need 12, but max_replicas is 8"),
    ],
)
def test_the_autoscaler_notebook_names_no_winner_where_there_is_none(tmp_path, case, cause):
    result = answers("07", tmp_path, case, trials=32)
    assert result.under("The answer").startswith("No policy holds")
    assert re.search(cause, result.under("The answer")) and "cheapest" not in result.text
    assert "no settings to deploy" in result.under("settings to deploy")
    assert "Deploy none" in Path(tmp_path, "notebooks/out/autoscalers.html").read_text("utf-8")


@pytest.mark.parametrize(("notebook", "inputs"), [("03", {}), ("07", {"trials": 1})])
def test_the_examples_charts_say_that_their_load_is_synthetic(tmp_path, notebook, inputs):
    result = run(notebook, tmp_path, **inputs)
    for chart in (*charts(result), result.names["explorer"].chart):
        assert chart.footer.startswith("Simulation on synthetic load.")


@pytest.mark.parametrize(("notebook", "questions"), [("03", 4), ("07", 6)])
def test_unknown_gaps_stop_no_cell(tmp_path, notebook, questions):
    load = mn.loads.steady(3, "6h", step_seconds=60)
    result = run(notebook, tmp_path, **counts(tmp_path, load.drop(load.index[100:200])))
    assert result.text.count("Not answered") == questions
    assert "gaps='quiet'" in result.text and not charts(result)
    if notebook == "07":
        assert result.text.count("what to change in the first cell") == questions - 1
        assert not Path(tmp_path, "notebooks/out/autoscalers.html").exists()


def test_a_load_too_long_to_trace_is_told_a_step_that_fits(tmp_path, monkeypatch):
    monkeypatch.setattr("minions_nb.scaling.runs.MOST_TRACE_ROWS", 1000)
    result = answers("03", tmp_path, "an hour's log")
    for heading in ("baseline", "Move the gains", "nv-ingest"):
        assert "step_seconds (4 or more)" in result.under(heading)
    assert "is the cheapest" in result.under("side by side")
    assert "Not answered" not in answers("03", tmp_path, "an hour's log", step_seconds=4).text


@pytest.mark.parametrize(("notebook", "inputs"), [("03", {}), ("07", {"trials": 8})])
@pytest.mark.parametrize("records", [[0, 0, 0], [1, 0], [1e9, 1e9], [1e14, 1e14]], ids=str)
def test_an_odd_load_stops_no_cell(tmp_path, notebook, inputs, records):
    load = pd.Series(records, pd.to_timedelta(range(len(records)), "s"))
    result = run(notebook, tmp_path, **counts(tmp_path, load), **inputs)
    assert ("load_options" in result.text) == (records[0] == 1e14)
