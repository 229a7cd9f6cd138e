import openpyxl
import pytest

import minions_nb as mn
from minions_nb.basics import units
from minions_nb.read.tables.table import read_table
from tests.common import refused


def rates(path):
    return read_table(path, lambda heading: heading == "rate").parsed("rate", units.RATE.parse).tolist()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("host;rate\na;1.500\nb;2,5\n", [1500, 2.5]),
        ("host;rate\na;1,500 rps\nb;2,5 rps\n", [1.5, 2.5]),
        ("host;rate\na;1.500\nb;1.000.000\n", [1500, 10**6]),
        ("host;rate\na;1,500\nb;0.125\n", [1500, 0.125]),
        ("disk;rate\n2,5;1.500\n3;980\n", [1500, 980]),
        ("os;rate\n14.5;1,500\n15;2,5\n", [1.5, 2.5]),
        ("host,rate\na,1.125\nb,2.375\n", [1.125, 2.375]),
        ('host,rate\na,"1,500"\nb,980\n', [1500, 980]),
    ],
)
def test_the_numbers_around_a_cell_settle_its_mark(write, text, expected):
    assert rates(write("a.csv", text)) == expected


@pytest.mark.parametrize(
    "text",
    [
        "host;rate\na;1.500\n",
        "host\trate\na\t1,500\n",
        "host,rate\na,1.500\nb,980\n",
        'host,rate\na,1.500\nb,"2,5"\nc,2.5\n',
    ],
)
def test_an_unsettled_mark_is_asked_about(write, text):
    with refused("row 2, rate: '1.500' is ambiguous; write 1500"):
        rates(write("a.csv", text))


@pytest.mark.parametrize("counts", [["1.500", "980", "12.800"], ["1.500", "12.800"]])
def test_counts_are_not_taken_for_fractions(write, counts):
    rows = "".join(f"2026-03-13 10:0{minute},{count}\n" for minute, count in enumerate(counts))
    with refused("'1.500' is ambiguous"):
        mn.read_load(write("a.csv", "time,count\n" + rows))


def test_a_workbooks_number_has_one_reading(tmp_path):
    book = openpyxl.Workbook()
    for row in (["host", "rate"], ["a", 1.125], ["b", "2,5"]):
        book.active.append(row)
    book.save(path := tmp_path / "a.xlsx")
    assert rates(path) == [1.125, 2.5]
