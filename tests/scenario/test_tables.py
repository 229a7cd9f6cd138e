import pandas as pd
import pytest

import minions_nb as mn
from minions_nb.read.readings import reading
from tests.common import ROOT, refused

BASE = {
    "available_memory_bytes": "16 GiB",
    "workers": 4,
    "model": "all-mpnet-base-v2",
    "records": 1000,
    "input_bytes_per_record": 2000,
    "shared_bytes_per_second": "1 Gbit/s",
}


def table(**columns):
    return pd.DataFrame([BASE | columns])


@pytest.mark.parametrize(
    ("heading", "cell", "field", "value"),
    [
        ("extra_memory", "12 GiB", "extra_memory_bytes", "12 GiB"),
        ("Working memory", "12 GiB", "extra_memory_bytes", "12 GiB"),
        ("Working memory (GiB)", 1.125, "extra_memory_bytes", "1152 MiB"),
        ("extra_ram_gb", 12, "extra_memory_bytes", "12 GB"),
        ("Link", "100 Mbit/s", "shared_bytes_per_second", "100 Mbit/s"),
        ("link_mbps", 100, "shared_bytes_per_second", "100 Mbit/s"),
        ("Records per second", 5, "records_per_second", 5),
        ("Rate (records/min)", 120, "records_per_second", 2),
        ("Records (millions)", 2, "records", 2_000_000),
        ("Number of Macs", 7, "workers", 7),
        ("Deadline (h)", 8, "deadline_seconds", 8 * 3600),
    ],
)
def test_a_heading_is_matched_by_its_words(write, heading, cell, field, value):
    exact = table(**{field: value})
    expected = mn.budget(exact).drop(columns=list(exact))
    own = exact.drop(columns=field).assign(**{heading: cell})
    pd.testing.assert_frame_equal(mn.budget(own), pd.concat([own, expected], axis=1))
    read = mn.read_scenarios(write("a.csv", own.to_csv(index=False).replace("1.125", "1.1250")))
    assert mn.budget(read)[list(expected)].reset_index(drop=True).equals(expected)
    assert reading(read).taken[heading] == field


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"Peak RAM": "12 GiB"}, "did you mean 'extra_memory_bytes'"),
        ({"Working memory": 12}, "has no unit"),
        ({"Deadline": 8}, "has no unit"),
        ({"Link": "10 Mbit/s"}, "several columns"),
    ],
)
def test_a_doubtful_column_is_asked_about(columns, message):
    with refused(message):
        mn.budget(table(**columns))


def test_labels_and_results_are_harmless():
    labels = {"plan": "Average", "note": "12 GiB", "worker": 3, "Link": "wiki/plan", "memory note": "1 GB"}
    once = mn.budget(table(records_per_second=5, **labels))
    assert once["usable_workers"].item() == 4
    pd.testing.assert_frame_equal(mn.budget(once), once)


def test_a_plan_named_average_stays(write):
    plans = pd.concat(table(plan=plan, records=n) for n, plan in enumerate(["Low", "Average", "Max"], 1))
    assert len(mn.read_scenarios(write("a.csv", plans.to_csv(index=False)))) == 3


def test_two_rates_for_one_chip():
    s = mn.read_scenario(ROOT / "data/scenarios/office.toml")
    with refused("same chip as 'M2'"):
        s.replace(records_per_second={"M2": 10, "Apple M2": 20})


@pytest.mark.parametrize(("heading", "cell"), [("KV cache", "12 GiB"), ("SLA", "8h"), ("Buffers", "1.5 GB")])
def test_sizes_and_durations_do_not_pass_as_labels(heading, cell):
    with refused(f"unknown column '{heading}'"):
        mn.budget(table(**{heading: cell}))
    labels = {f"{heading} note": cell, "plan": cell, "Parameters": "7B"}
    assert mn.budget(table(**labels))["usable_workers"].item() == 4
