import json
import zipfile
from datetime import time, timedelta

import openpyxl
import pytest

import minions_nb as mn
from minions_nb.basics import units
from minions_nb.read.tables.table import key, read_table
from tests.common import refused

A, B, C = ({"host": host, "ram": 16} for host in "abc")


def read(path):
    return read_table(path, lambda heading: key(heading.rpartition(".")[2]) in ("host", "ram", "chip"))


def workbook(tmp_path, rows, *merged):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save(path := tmp_path / "a.xlsx")
    return read(path)


@pytest.mark.parametrize("chip", ["", ",M2"])
@pytest.mark.parametrize("place", [0, 2, 3])
@pytest.mark.parametrize(
    "label", ["Total (3 Macs)", "Sum", "Sub-total", "Grand total:", "Summe", "合计", "London total", ""]
)
def test_a_total_is_left_out_wherever_it_stands(write, label, place, chip):
    rows = [f"{host},16{chip}" for host in "abc"]
    rows.insert(place, f"{label},{16 * (place or 3)}")
    table = read(write("a.csv", "\n".join(["host,ram" + (chip and ",chip"), *rows])))
    assert table.frame["host"].tolist() == ["a", "b", "c"]
    assert f"row {place + 2} " in table.notes[0]


@pytest.mark.parametrize("row", ["Average,18.7", "Average RAM per Mac,19", "All Macs,56", "3 Macs,56"])
def test_other_summaries_are_left_out(write, row):
    assert len(read(write("a.csv", f"host,ram\na,8\nb,16\nc,32\n{row}\n")).frame) == 3


@pytest.mark.parametrize("chip", ["", ",M2"])
def test_a_subtotal_deep_in_a_long_table(write, chip):
    rows = [f"mac-{number},16{chip}" for number in range(6000)]
    rows.insert(3000, "Subtotal,48000")
    assert len(read(write("a.csv", "\n".join(["host,ram" + (chip and ",chip"), *rows]))).frame) == 6000


def test_a_table_pasted_from_markdown(write):
    assert read(write("a.csv", "```csv\nhost,ram\na,16\n```\n")).frame["host"].tolist() == ["a"]


def test_subtotals_go_and_a_remark_is_no_label(write):
    rows = "site,host,ram,owner\nL,a,16,x\nL,b,16,y\nL,Subtotal,32,\n"
    rows += "P,c,,Sum\nP,d,8,z\nP,Subtotal,8,\n,Total,40,"
    assert read(write("a.csv", rows)).frame["host"].tolist() == list("abcd")


@pytest.mark.parametrize("name", ["total-recall", "Summer's Mac", "Total Recall", "Max", "sum-01", "Media"])
def test_a_mac_with_such_a_name_stays(write, name):
    table = read(write("a.csv", f"host,ram,chip\na,16,M1\nb,16,M1\n{name},32,M2\n"))
    assert (len(table.frame), table.notes) == (3, [])


def test_a_series_named_sum_stays(write):
    rows = [f"{name},2026-03-02 09:0{minute},5" for minute in range(3) for name in ("Sum", "Average")]
    assert len(read(write("a.csv", "\n".join(["statistic,time,value", *rows]))).frame) == 6


def test_merged_cells_reach_every_row_and_heading(tmp_path):
    rows = [["Our Macs"], ["Host", "Chip", "Disk"], [None, None, "Size", "Free"], ["a", "M2", 500, 9]]
    rows += [["b", None, 500, 8], ["c", None, 500, 7]]
    table = workbook(tmp_path, rows, "A1:D1", "A2:A3", "B2:B3", "C2:D2", "B4:B6")
    assert list(table.frame) == ["Host", "Chip", "Disk Size", "Disk Free"]
    assert table.frame["Chip"].tolist() == ["M2"] * 3 and "Chip" in table.notes[0]


def test_merged_cells_in_an_open_document(tmp_path):
    def cell(text, spans=""):
        return (
            f'<table:table-cell office:value-type="string" {spans}><text:p>{text}</text:p></table:table-cell>'
        )

    rows = [cell("host") + cell("chip"), cell("a") + cell("M2", 'table:number-rows-spanned="2"')]
    rows.append(cell("b") + "<table:covered-table-cell/>")
    body = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    spaces = (
        f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table", "text")
    )
    with zipfile.ZipFile(path := tmp_path / "a.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr(
            "content.xml",
            f"<office:document-content {' '.join(spaces)}><office:body><office:spreadsheet>"
            f'<table:table table:name="Macs">{body}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    assert read(path).frame["chip"].tolist() == ["M2", "M2"]


def test_durations_and_times_in_a_workbook(tmp_path):
    table = workbook(tmp_path, [["host", "up"], ["a", timedelta(hours=36)], ["b", time(1, 30)]])
    assert table.parsed("up", units.DURATION.parse).tolist() == [36 * 3600, 5400]


PAGES = [
    [{"totalCount": 3, "results": [A, B]}, {"totalCount": 3, "results": [C]}],
    [{"next": "page2", "previous": None, "results": [A, B]}, {"next": None, "previous": "1", "results": [C]}],
    [{"@odata.nextLink": "page2", "value": [A, B]}, {"value": [C]}],
    [
        {"hosts": [A, B], "meta": {"has_next_results": True}},
        {"hosts": [C], "meta": {"has_next_results": False}},
    ],
    [{"data": {"devices": [A, B], "nextPageToken": "x"}}, {"data": {"devices": [C]}}],
]


@pytest.mark.parametrize("pages", PAGES)
def test_one_page_is_refused_and_all_pages_are_the_whole(write, pages):
    with refused("part of a paged reply.*every page"):
        read(write("a.json", json.dumps(pages[0])))
    for name, text in (("a.json", json.dumps(pages)), ("a.jsonl", "\n".join(map(json.dumps, pages)))):
        assert read(write(name, text)).frame["host"].tolist() == ["a", "b", "c"]
    assert len(read(write("a.json", "".join(json.dumps(page, indent=1) for page in pages))).frame) == 3


def test_a_page_saved_twice_does_not_stand_for_another(write):
    with refused("totalCount is 3"):
        read(write("a.json", json.dumps([PAGES[0][0]] * 2)))


@pytest.mark.parametrize("copies", [1, 2])
def test_records_one_after_another_keep_their_lists(write, copies):
    text = json.dumps({"kind": "host", "spec": A | {"disks": [{"free": 5}]}}) * copies
    assert read(write("a.json", text)).frame["spec.disks"].tolist() == [[{"free": 5}]] * copies


@pytest.mark.parametrize("title", ["", "Our Macs,London\nExported,2026-01-05\n"])
@pytest.mark.parametrize("heading", ["50%", "99.9%", "2xx", "503", "10.0.0.1:9090", "2FA", "5 min load"])
def test_a_heading_may_start_with_a_digit(write, title, heading):
    frame = read(write("a.csv", f"{title}host,ram,{heading}\na,16,1\nb,8,2\n")).frame
    assert frame.to_dict("list") == {"host": ["a", "b"], "ram": ["16", "8"], heading: ["1", "2"]}


def test_a_row_that_stands_for_several_macs_is_named_once(write):
    table = read(write("a.csv", "host,ram\na,16\nb,8\n"))
    table.frame = table.frame.iloc[[0, 0, 0, 1]]
    assert table.rows([True, True, True, False]) == "row 2"


@pytest.mark.parametrize("facts", [{"rows": 50}, {"numFound": 50}, {"more_to_follow": True}])
def test_other_signs_of_more_pages(write, facts):
    with refused("only part of a paged reply"):
        read(write("a.json", json.dumps({"response": {"devices": [A, B], **facts}})))


@pytest.mark.parametrize("rule", [",-", "----,------", "====,"])
def test_a_rule_under_the_header_is_no_row(write, rule):
    assert mn.read_fleet(write("f.csv", f"host,memory\n{rule}\na,16\n"))["host"].tolist() == ["a"]
