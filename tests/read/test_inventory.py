import json

import openpyxl
import pandas as pd
import pytest

import minions_nb as mn
from minions_nb.read import inventory
from tests.common import FOUR, GIB, refused

ROWS = [
    ["Zoë’s Mac", "16", "Apple M1", "120.5"],
    ["007", "36", "Apple M3 Pro", "80.25"],
    ["NA", "8", "M9", "7"],
]
CLEAN = "\n".join(map(",".join, [["host", "RAM (GB)", "chip", "disk_free_gb"], *ROWS])) + "\n"


def check(fleet):
    assert fleet["host"].tolist() == ["Zoë’s Mac", "007", "NA"]
    assert fleet["memory_bytes"].tolist() == [16 * GIB, 36 * GIB, 8 * GIB]
    assert fleet["available_memory_bytes"].tolist() == [16 * GIB * 2 // 3, 27 * GIB, 4 * GIB]
    assert fleet["chip"].tolist() == ["Apple M1", "Apple M3 Pro", "M9"]


SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "a stated separator": "sep=;\n" + CLEAN.replace(",", ";"),
    "a title": "Our Macs\nExported,2026-01-05\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n,,,\n\n"),
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "capitals": CLEAN.replace("host", "HOST").replace("chip", " Chip "),
    "spaces": CLEAN.replace(",", ", "),
    "a total": CLEAN + "Total,60,,\n",
    "a second header": CLEAN.replace("\nNA", "\n" + CLEAN.splitlines()[0] + "\nNA"),
    "empty columns": CLEAN.replace("\n", ",,\n"),
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("how", SAVED)
def test_files_as_people_save_them(write, how, encoding):
    check(fleet := mn.read_fleet(write("fleet.csv", SAVED[how], encoding)))
    assert fleet["disk_free_bytes"].tolist() == [120.5e9, 80.25e9, 7e9]


@pytest.mark.parametrize("suffix", [".csv", ".json"])
@pytest.mark.parametrize(
    ("headings", "memory"),
    [
        (["hostname", "physical_memory", "cpu_brand"], lambda gib: str(gib * GIB)),
        (["computer_name", "memory", "cpu_brand"], lambda gib: gib * GIB),
        (["Computer Name", "Total RAM MB", "Processor Type"], lambda gib: gib * 1024),
        (["Device Name", "RAM", "chip"], lambda gib: f"{gib} GB"),
        (["name", "Memory", "chip"], lambda gib: gib),
        (["host", "memory", "chip"], lambda gib: f"{gib * GIB:.5E}"),
    ],
    ids=["osquery", "Fleet", "Jamf", "typed", "bare", "rounded by a spreadsheet"],
)
def test_exports(write, suffix, headings, memory):
    frame = pd.DataFrame([[host, memory(int(gib)), chip] for host, gib, chip, _ in ROWS], columns=headings)
    text = frame.to_csv(index=False) if suffix == ".csv" else frame.to_json(orient="records")
    check(mn.read_fleet(write(f"fleet{suffix}", text)))


def test_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Macs")
    for row in (["Our Macs"], [], ["Host", "RAM (GB)", "Chip"], *([h, int(m), c] for h, m, c, _ in ROWS)):
        sheet.append(row)
    sheet["CAA9"] = " "
    book.save(path := tmp_path / "fleet.xlsx")
    check(mn.read_fleet(path))
    book.copy_worksheet(sheet)
    book.save(path)
    with refused("several sheets"):
        mn.read_fleet(path)
    check(mn.read_fleet(path, sheet="Macs"))


def test_a_folder_of_system_profiler_files(write):
    hardware = {"physical_memory": "16 GB", "chip_type": "Apple M2", "number_processors": "proc 8:4:4"}
    path = write("macs/mini.json", json.dumps({"SPHardwareDataType": [hardware]}))
    for source in (path, path.parent):
        row = mn.read_fleet(source).iloc[0]
        assert row[["host", "memory_bytes", "chip", "cores"]].tolist() == ["mini", 16 * GIB, "Apple M2", 8]


def test_columns_maps_anything_else_and_the_rest_is_kept(write):
    path = write("fleet.csv", "Asset,Size,Owner\na,16 GB,007\n")
    with refused("no host column among Asset, Size, Owner"):
        mn.read_fleet(path)
    fleet = mn.read_fleet(path, {"host": "Asset", "memory_bytes": "Size"})
    assert fleet[["host", "memory_bytes", "Owner"]].values.tolist() == [["a", 16 * GIB, "007"]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("host,memory\na,16\nb,\n", "row 3: 'b' has no memory figure"),
        ("host,memory\na,16\nb,8\na,8\n", "rows 2, 4: the name 'a' is repeated"),
        ("host,memory\n,16\n", "row 2: no host name"),
        ("host,memory\na,plenty\n", "row 2, memory: cannot read 'plenty'"),
        ("host,memory,RAM (GB)\na,16,8\n", "'memory' and 'RAM \\(GB\\)' disagree"),
        ("host,Total RAM MB\na,16\n", "which no Mac has"),
        ("host,memory,schedule\na,16,nights\n", "row 2, schedule"),
        ("host,memory\na,16\nb,c,8\nd,8\n", "row 3: has more cells"),
        ('host,memory\n"a,16\nb,8\n', "quote"),
        ("host,memory,free space\na,16,45%\n", "row 2, free space: cannot read '45%'"),
        ("host,memory\na,16\n#2,\n", "row 3: '#2' has no memory figure"),
        ("host,memory\n", "lists 0 hosts"),
        ("", "empty"),
    ],
)
def test_the_message_names_the_cause(write, text, message):
    with refused(f"fleet.csv: .*{message}"):
        mn.read_fleet(write("fleet.csv", text))


def test_limits_per_fleet_and_per_host(write):
    path = write("fleet.csv", "host,memory,iogpu.wired_limit_mb,reserve\na,32,26000,\nb,32,0,20 GB\nc,32,,\n")

    def available(**settings):
        return mn.read_fleet(path, **settings)["available_memory_bytes"].tolist()

    assert available() == [26000 * 2**20, 12 * GIB, 32 * GIB * 2 // 3]
    assert available(gpu_fraction="75%") == [26000 * 2**20, 12 * GIB, 24 * GIB]
    assert available(reserve_bytes="16 GiB") == [16 * GIB, 12 * GIB, 16 * GIB]


def test_a_fleet_reads_as_itself(write):
    fleet = mn.read_fleet(write("fleet.csv", CLEAN), reserve_bytes="6 GB")
    pd.testing.assert_frame_equal(mn.read_fleet(fleet), fleet)
    pd.testing.assert_frame_equal(mn.read_fleet(write("again.csv", fleet.to_csv(index=False))), fleet)


def test_past_the_limits(tmp_path):
    with (path := tmp_path / "huge.csv").open("wb") as file:
        file.truncate(inventory.MOST_BYTES + 1)
    with refused("over the limit of 200 MB"):
        mn.read_fleet(path)
    with refused("1,000,001 hosts"):
        mn.read_fleet(pd.DataFrame({"host": range(inventory.MOST_HOSTS + 1), "memory": 16}))


def test_a_new_setting_replaces_an_earlier_one_but_not_a_hosts_own_figure(write):
    first = mn.read_fleet(
        write("fleet.csv", "host,memory,available_memory\na,32,\nb,32,3\n"), gpu_fraction=0.5
    )
    assert first["available_memory_bytes"].tolist() == [16 * GIB, 3 * GIB]
    assert mn.read_fleet(first, gpu_fraction=0.75)["available_memory_bytes"].tolist() == [24 * GIB, 3 * GIB]


def test_a_typed_sheet_with_quantities_models_and_availability(write):
    text = "Name,Model,RAM,Qty,Availability\nmini,Mac mini,16,2,Sat-Sun\nold,MacBook Pro (Intel 2019),16,,\n"
    s = FOUR.replace(fleet=write("fleet.csv", text))
    assert s.fleet["host"].tolist() == ["mini 1", "mini 2", "old"]
    assert s.fleet["schedule"].tolist()[:2] == ["Sat-Sun"] * 2
    assert mn.headroom(s)["fits"].tolist() == [True, True, False]
    assert "schedule" not in mn.read_fleet(write("fleet.csv", "host,RAM,Availability\na,16,Online\n"))
