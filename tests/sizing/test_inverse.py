import pytest

import minions_nb as mn
from tests.common import BOUND, FOUR, OFFICE, refused

SAME = FOUR.replace(available_memory_bytes="8 GB", deadline_seconds=150)


@pytest.mark.parametrize(
    ("s", "field", "step"),
    [
        (FOUR.replace(deadline_seconds=600), "records", 1),
        (FOUR.replace(deadline_seconds=600), "vector_dimensions", 1),
        (FOUR.replace(deadline_seconds=600), "input_bytes_per_record", 1),
        (SAME, "workers", 1),
        (SAME, "cached_workers", -1),
        (SAME, "shared_bytes_per_second", -1),
        (OFFICE.replace(deadline_seconds=3500, records_per_second=None), "workers", 1),
    ],
    ids=range(7),
)
def test_the_answer_meets_the_deadline_and_one_more_does_not(s, field, step):
    value = mn.solve(s, field).value
    at, past = mn.sweep(s, **{field: [value, value + step]})[BOUND]
    assert at <= s.deadline_seconds < past


@pytest.mark.parametrize(
    ("change", "field", "reason"),
    [
        ({}, "records", "model downloads bind"),
        ({"records": "1bn"}, "cached_workers", "the dataset binds"),
        ({"fleet": [{"host": "a", "memory": 128, "disk_free_gb": 1}]}, "records", "disk binds"),
        ({"available_memory_bytes": "1 GB"}, "shared_bytes_per_second", "memory binds"),
    ],
)
def test_where_nothing_works_it_says_what_binds(change, field, reason):
    answer = mn.solve(SAME.replace(**change), field)
    assert answer.value is None and reason in answer.reason


def test_it_needs_a_deadline():
    with refused("deadline_seconds"):
        mn.solve(FOUR, "records")


def test_the_gate_says_by_how_much():
    s = FOUR.replace(deadline_seconds=600)
    assert "passed" in mn.gate(s, headroom_bytes="2 GB", spare_seconds=389)
    with pytest.raises(AssertionError, match=r"1\.86 GiB, 141 MiB short of the 2 GiB.*10\.7 s short"):
        mn.gate(s, headroom_bytes="2 GiB", spare_seconds=400)
    with pytest.raises(AssertionError, match="short of the 120 required"):
        mn.gate(OFFICE)
    assert "on 100 Macs" in mn.gate(OFFICE.replace(records_per_second=None), usable_workers=100)


def test_one_cached_mac_takes_the_download_off_the_floor():
    s = FOUR.replace(deadline_seconds=60)
    assert [mn.forecast(s.replace(cached_workers=n)).summary["verdict"] for n in (0, 1)] == [
        "ruled out",
        "unknown",
    ]
