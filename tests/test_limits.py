"""Input just past a stated limit. Those of sweeps, loads, placements and forecasts are tested with them."""

import os
import tracemalloc
import zipfile

import pytest

import minions_nb as mn
from tests.common import FOUR, refused


@pytest.mark.parametrize(
    ("read", "name", "size_bytes", "words"),
    [(mn.read_scenario, "s.json", 10**8, "100 MB"), (mn.read_load, "t.csv", 10**9, "1 GB")],
)
def test_a_large_file(write, read, name, size_bytes, words):
    os.truncate(path := write(name, ""), size_bytes + 1)
    with refused(f"over the limit of {words}"):
        read(path)


def test_a_small_file_does_not_cost_the_memory_of_the_limit(write):
    mn.read_load(path := write("t.csv", "time,count\n2026-03-02 09:00,5\n2026-03-02 09:01,7\n"))
    tracemalloc.start()
    try:
        assert mn.read_load(path).sum() == pytest.approx(12)
        assert tracemalloc.get_traced_memory()[1] < 10**7
    finally:
        tracemalloc.stop()


def test_a_workbook_that_unzips_too_large(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "f.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book:
        book.writestr("sheet", bytes(200_000_001))
    with refused("unzips to over 200 MB"):
        mn.read_fleet(path)


def test_too_many_columns(write):
    with refused("2,001 columns"):
        mn.read_fleet(write("f.csv", "host,memory" + ",other" * 1999 + "\na,16" + ",1" * 1999))


def test_too_long_a_trace():
    with refused("20,000,020 rows"):
        mn.simulate(mn.loads.steady(1, 1_000_001), [mn.Stage(n, 1) for n in range(20)], mn.PID())


def test_too_many_scenarios(tmp_path):
    with refused("1 to 16 scenarios"):
        mn.review(dict.fromkeys(range(17), FOUR), tmp_path / "r.html")
