from decimal import Decimal
from itertools import product

import numpy as np
import pandas as pd
import pytest

import minions_nb as mn
from minions_nb.sizing import census
from tests.common import BOUND, FOUR, GIB, OFFICE, ROOT, TEN_FIELDS, cases, each_case, refused

MOVED = [
    "model_transfer_bytes",
    "input_bytes",
    "raw_output_bytes",
    "dataset_transfer_bytes",
    "total_transfer_bytes",
]


@each_case("budget.jsonl.gz")
def test_calculate_gives_the_recorded_answer(case):
    if "refused" in case:
        with refused(case["refused"] or "."):
            mn.calculate(case["input"])
        return
    ours, theirs = mn.calculate(case["input"]), dict(case["output"])
    assert Decimal(ours.pop(BOUND)) == Decimal(theirs.pop(BOUND))
    assert ours.pop("assumptions") and ours == theirs


def test_a_table_gives_the_recorded_answers_and_refuses_overflow():
    answered = [case for case in cases("budget.jsonl.gz") if "output" in case]
    usual = [case for case in answered if not case.get("huge")]
    table = mn.budget(pd.DataFrame([case["input"] for case in usual]))
    assert table[MOVED].values.tolist() == [[case["output"][name] for name in MOVED] for case in usual]
    assert table[BOUND].tolist() == pytest.approx([float(case["output"][BOUND]) for case in usual], rel=1e-14)
    assert len(usual) < len(answered)
    for case in (case for case in answered if case.get("huge")):
        with refused("int64"):
            mn.budget(pd.DataFrame([case["input"]]))


def test_overflow_is_refused_just_past_the_edge():
    s = FOUR.replace(cached_workers=4, input_bytes_per_record=0, vector_dimensions=1, bytes_per_component=1)
    assert mn.sweep(s, records=[2**63 - 1])["total_transfer_bytes"].item() == 2**63 - 1
    for dimensions in (2, 4, 5):  # wraps to a negative, to zero, and to a plausible number
        with refused("would overflow int64"):
            mn.sweep(s, records=[1, 2**62], vector_dimensions=[dimensions])


def test_a_users_table_keeps_its_index_columns_and_every_row():
    plans = pd.DataFrame([TEN_FIELDS] * 4, index=list("wxyz")).assign(
        note="mine", cached_workers=[0, 1, 0, 5]
    )
    plans["available_memory_bytes"] = [["8 GB"] * 4, ["8 GB", "8 GB", "5 GB"], ["5 GB"], ["8 GB"]]
    table = mn.budget(plans)
    pd.testing.assert_frame_equal(table[plans.columns], plans)
    assert table["usable_workers"].tolist() == [4, 2, 0, 1]
    assert table["fits"].tolist() == [True, False, False, True]
    np.testing.assert_array_equal(table[BOUND], [210.72, 90.72, np.nan, np.nan])
    assert table["problem"].tolist()[2:] == ["no worker can hold the model", "cached_workers exceeds workers"]


@pytest.mark.parametrize(
    ("cell", "message"), [(None, "is missing"), ("lots", "cannot read"), (-1, "must be")]
)
def test_a_bad_cell_names_its_row_and_column(cell, message):
    with refused(f"row b, records: {message}"):
        mn.budget(pd.DataFrame([TEN_FIELDS, TEN_FIELDS | {"records": cell}], index=["a", "b"]))


@pytest.mark.filterwarnings("ignore:The file is not UTF-8")
def test_a_table_of_scenarios_as_a_german_spreadsheet_saves_it(write):
    clean = ROOT / "data/scenarios/what_ifs.csv"
    text = "Pläne\n\n" + clean.read_text().replace(",", ";").replace("1M", "1.000.000").replace(
        "2 kB", "2,0 kB"
    )
    saved = write("plans.csv", text.replace("cached_workers", "Cached Workers"), "cp1252")
    for path in (clean, saved):
        np.testing.assert_allclose(mn.budget(mn.read_scenarios(path))[BOUND], [210.72, 2283.52, np.nan])


def test_output_bytes_round_up_per_record():
    s = FOUR.replace(records=10, vector_dimensions=100, bytes_per_component="binary", vectors_per_record=1.5)
    assert mn.budget(s)["raw_output_bytes"].item() == mn.calculate(s)["raw_output_bytes"] == 190


SWEEPS = [
    (
        FOUR,
        {"records": ["1M", "40M"], "shared_bytes_per_second": ["1 Gbit/s", 1e8], "cached_workers": [0, 3]},
    ),
    (FOUR, {"available_memory_bytes": ["5 GB", "8 GB"], "workers": [1, 9], "vectors_per_record": [1, 2.5]}),
    (FOUR, {"bytes_per_component": ["base64", "int8"], "deadline_seconds": ["1h", "2h"]}),
    (OFFICE, {"model_resident_bytes": ["1 GB", "20 GB", "1 TB"], "workers": [1, 50, 120]}),
    (OFFICE, {"model_download_bytes": ["1 GB", "300 GB"], "model": ["e5-small-v2", "all-mpnet-base-v2"]}),
]


@pytest.mark.parametrize(("s", "axes"), SWEEPS, ids=range(len(SWEEPS)))
def test_each_row_of_a_sweep_is_that_scenarios_budget(s, axes):
    grid = mn.sweep(s, **axes)
    each = [s.replace(**dict(zip(axes, row, strict=True))) for row in product(*axes.values())]
    expected = mn.budget(dict(enumerate(each)))
    deadline = ["deadline_seconds"] if s.deadline_seconds and "deadline_seconds" not in axes else []
    spare = ["spare_seconds"] if "deadline_seconds" in axes else []
    assert list(grid) == [*axes, *expected, *deadline, *spare, "held"]
    pd.testing.assert_frame_equal(grid[expected.columns], expected)
    assert grid[list(axes)].values.tolist() == [[getattr(one, name) for name in axes] for one in each]
    assert grid["usable_workers"].tolist() == [mn.headroom(one)["fits"].sum() for one in each]


def test_a_sweeps_columns_are_ordinary_and_its_own():
    records = np.array([1, 2, 3])
    grid = mn.sweep(FOUR, records=records)
    before = grid.copy()
    grid.loc[0, ["records", "usable_workers"]] = 99
    assert (grid != before).drop(columns="problem").sum().sum() == 2
    assert records.tolist() == [1, 2, 3]


def test_a_huge_sweep_is_refused_before_it_allocates():
    with refused("20,000,001 rows.*max_rows=20000001"):
        mn.sweep(FOUR, records=range(1, 20_000_002))
    with refused("over the limit"):
        mn.sweep(FOUR, records=range(1, 10**30), vector_dimensions=range(1, 10**6))
    assert len(mn.sweep(FOUR, records=range(1, 7), max_rows=6)) == 6


@pytest.mark.parametrize(
    ("axes", "message"),
    [
        ({"record": [1]}, "did you mean 'records'"),
        ({"records": []}, "no values"),
        ({"records": [1, 0]}, "above 0"),
    ],
)
def test_a_bad_axis(axes, message):
    with refused(message):
        mn.sweep(FOUR, **axes)


@pytest.mark.parametrize("most_cells", [census._MOST_CELLS, 50])
def test_fleet_counts_agree_with_counting_host_by_host(monkeypatch, most_cells):
    monkeypatch.setattr(census, "_MOST_CELLS", most_cells)
    rng = np.random.default_rng(0)
    memory, disk = rng.integers(1, 60, (2, 300)) * GIB
    fleet = pd.DataFrame({"host": range(300), "available_memory_bytes": memory, "disk_free_bytes": disk})
    sizes = np.arange(1, 64, 7) * GIB
    s = FOUR.replace(fleet=fleet, extra_memory_bytes=0)
    grid = mn.sweep(s, model_resident_bytes=sizes, model_download_bytes=sizes, workers=[1, 77, 300])
    expected = [((memory >= a) & (disk >= b))[:n].sum() for a, b, n in product(sizes, sizes, [1, 77, 300])]
    assert grid["usable_workers"].tolist() == expected


def test_each_misfit_has_its_reason_and_the_cache_counts_only_usable_macs():
    fleet = pd.DataFrame(
        [
            ("fine", 64, "Apple M9", None, 100, ""),
            ("has it", 64, "M1 Max", None, 1, "big"),
            ("small", 16, "M1", None, 100, "big"),
            ("capped", 32, "M1 Max", 26000, 100, "other"),
            ("full", 64, "M1 Max", None, 4, ""),
            ("old", 64, "Intel(R) Core(TM) i9", None, 100, "big"),
        ],
        columns=["host", "memory", "chip", "iogpu.wired_limit_mb", "disk_free_gb", "cached_models"],
    )
    model = mn.Model("big", "10 GB", "27 GiB", 8)
    s = FOUR.replace(fleet=fleet, model=model, extra_memory_bytes=0, cached_workers=None)
    hosts = mn.headroom(s)
    assert hosts["fits"].tolist() == [True] * 2 + [False] * 4
    assert hosts["reason"].tolist()[2:] == ["memory", "GPU limit", "disk", "not Apple silicon"]
    assert hosts["lacks_bytes"].tolist()[2:5] == [27 * GIB - 16 * GIB * 2 // 3, 1648 * 2**20, 6 * 10**9]
    assert (s.cached_workers, mn.budget(s)["model_transfer_bytes"].item()) == (1, 10**10)


def test_readable():
    row = mn.readable(mn.budget(FOUR)).iloc[0]
    assert row[["fits", "total_transfer_bytes", BOUND, "problem"]].tolist() == [
        "True",
        "21.1 GB",
        "3.51 min",
        "",
    ]


def test_fractions_of_a_byte_are_exact():
    s = FOUR.replace(records=1, vector_dimensions=2**53 + 1, bytes_per_component="binary")
    assert mn.calculate(s)["raw_output_bytes"] == 2**50 + 1
    grid = mn.sweep(FOUR, records=1, vector_dimensions=1000, vectors_per_record=np.float32([1.1]))
    assert grid["raw_output_bytes"].item() == 4400


def test_a_table_as_pandas_saves_it_with_a_users_headings(write):
    plans = pd.DataFrame([TEN_FIELDS]).assign(Workers=2, worker="mine")
    table = mn.budget(pd.read_csv(write("plans.csv", plans.to_csv())))
    assert table[["usable_workers", "worker"]].values.tolist() == [[2, "mine"]]
    with refused("row 0, workers: more than the Macs listed"):
        mn.budget(plans.assign(Workers=9))


def test_a_mac_with_exactly_enough_can_take_the_model():
    need = FOUR.required_memory_bytes
    disks = [FOUR.model_download_bytes] * 2 + [FOUR.model_download_bytes - 1]
    fleet = pd.DataFrame({"host": list("abc"), "available_memory_bytes": [need, need - 1, need]})
    s = FOUR.replace(fleet=fleet.assign(disk_free_bytes=disks))
    assert mn.headroom(s)["fits"].tolist() == [True, False, False]
    assert mn.sweep(s, extra_memory_bytes=s.extra_memory_bytes + np.arange(-1, 2))[
        "usable_workers"
    ].tolist() == [2, 1, 0]
    assert mn.sweep(FOUR, available_memory_bytes=[need - 1, need])["usable_workers"].tolist() == [0, 4]


def test_a_cache_on_macs_that_are_left_out_saves_no_more_than_every_download():
    s = FOUR.replace(available_memory_bytes=["8 GB", "1 GB", "1 GB"], cached_workers=3)
    assert mn.budget(s)["model_transfer_bytes"].item() == 0


def test_the_least_headroom_is_among_the_first_workers():
    s = FOUR.replace(available_memory_bytes=["9 GB", "7 GB", "8 GB"])
    assert mn.sweep(s, workers=[1, 2, 3])["min_headroom_bytes"].tolist() == [3 * 10**9, 10**9, 10**9]


def test_a_sweep_keeps_its_deadline_through_a_merge():
    grid = mn.sweep(FOUR.replace(deadline_seconds=600), records=["1M", "100M"])
    merged = grid.merge(pd.DataFrame({"records": [10**6, 10**8], "note": ["a", "b"]}))
    before, after = mn.plot.sweep(grid), mn.plot.sweep(merged)
    assert "10 min deadline in 1 of 2" in after.finding and after.footer == before.footer
