import json
import re

import openpyxl
import pandas as pd
import pytest

import minions_nb as mn
from minions_nb.read import inventory
from minions_nb.read.fleets import rows
from minions_nb.read.readings import reading
from minions_nb.scenario.migrations import from_format_1
from minions_nb.sizing.headroom import macos_26_note, why_none
from tests.common import FOUR, GIB, ROOT, refused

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
        ("host,memory\na,plenty\n", "row 2, memory: cannot read 'plenty'"),
        ("host,memory,RAM (GB)\na,16,8\n", "'memory' and 'RAM \\(GB\\)' disagree"),
        ("host,Total RAM MB\na,16\n", "which no Mac has"),
        ("host,memory,Hours idle\na,16,12\n", "row 2, Hours idle"),
        ("host,memory,schedule\na,16,nights\n", "row 2, schedule"),
        ("host,memory\na,16\nb,c,8\nd,8\n", "row 3: has more cells"),
        ('host,memory\n"a,16\nb,8\n', "quote"),
        ("host,memory,free space\na,16,45%\n", "row 2, free space: cannot read '45%'"),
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
        mn.read_fleet(pd.DataFrame({"host": range(rows.MOST_HOSTS + 1), "memory": 16}))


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


def job(fleet, **changes):
    fields = {"records": 1000, "input_bytes_per_record": 100, "shared_bytes_per_second": 10**8}
    return mn.Scenario(fleet=fleet, **(fields | {"model": "all-mpnet-base-v2"} | changes))


def reasons(fleet, **changes):
    return mn.headroom(job(fleet, **changes))["reason"].astype("str").fillna("fits").tolist()


OTHER, SILENT = "not Apple silicon", "memory not reported"


@pytest.mark.parametrize(
    ("name", "hosts", "memory_gib", "expected"),
    [
        ("jamf_pro_api.json", ["desk-01", "desk-02"], [16, 8], ["disk", OTHER]),
        ("kandji_details.json", ["desk-01", "desk-02"], [16, 32], ["fits", OTHER]),
        ("fleetctl_hosts.json", ["desk-01", "desk-02"], [16, 32], ["fits", "fits"]),
        ("fleet_pending_host.csv", ["desk-01.local", "MacBook Air (SER2)"], [16, 0], ["fits", SILENT]),
        ("fleet_same_hostname.csv", [f"MacBook-Pro.local (SER{n})" for n in (1, 2)], [16, 32], ["fits"] * 2),
    ],
)
def test_vendors_exports(name, hosts, memory_gib, expected):
    fleet = mn.read_fleet(ROOT / "tests/cases/files" / name)
    assert fleet["host"].tolist() == hosts
    assert (fleet["memory_bytes"].fillna(0) / GIB).tolist() == memory_gib
    assert reasons(fleet) == expected


@pytest.mark.parametrize(
    ("heading", "cell"),
    [
        ("Available Storage (GB)", "3"),
        ("Disk Space Free", "3 GB"),
        ("Boot Drive Available MB", "3000"),
        ("freeStorageSpaceInBytes", "3000000000"),
        ("Free storage", "3000"),
        ("available_disk", "3.0"),
        ("GB free on disk", "3"),
        ("SSD remaining", "3 GB (1%)"),
    ],
)
def test_free_disk_by_its_words(write, heading, cell):
    text = f"host,RAM,Total disk (GB),Disk used %,{heading}\na,16,494,99,{cell}\n"
    assert mn.read_fleet(write("f.csv", text))["disk_free_bytes"].tolist() == [3e9]


@pytest.mark.parametrize(
    ("headings", "rows", "expected"),
    [
        ("Chip,Processor Name", ["Apple M1,", ",Intel Core i5", "N/A,", ","], [OTHER, *["unknown chip"] * 2]),
        ("Chip,arch", [",arm64", ",64-bit", "N/A,"], ["unknown chip"] * 2),
        ("Apple Silicon", ["Yes", "No", ""], [OTHER, "unknown chip"]),
        ("Architecture Type", ["arm64", "x86_64"], [OTHER]),
        ("platform,cpu_type", ["darwin,arm64e", "ubuntu,aarch64", "windows,ARM"], [OTHER] * 2),
        ("OS", ["macOS", "Windows", "iPadOS"], [OTHER] * 2),
        ("machine_model", ['"MacBookPro17,1"', '"MacBookPro16,1"', "ThinkPad X1"], [OTHER] * 2),
        ("free disk", ["50", "-1", "", "0"], ["unknown disk", "unknown disk", "disk"]),
    ],
)
def test_hosts_are_left_out_with_their_reason(write, tmp_path, headings, rows, expected):
    text = f"host,RAM,{headings}\n" + "".join(f"h{n},16,{row}\n" for n, row in enumerate(rows))
    fleet = mn.read_fleet(write("f.csv", text))
    assert reasons(fleet) == ["fits", *expected]
    assert "h1" in repr(reading(fleet)).partition("Left out")[2]
    assert reasons(mn.read_scenario(job(fleet).save(tmp_path / "s.toml")).fleet) == ["fits", *expected]
    assert reading(job(fleet)) == reading(fleet)
    pd.testing.assert_frame_equal(job(fleet).fleet, fleet)
    assert mn.sweep(job(fleet), model_download_bytes=[10**9, 10**10])["usable_workers"].tolist() == [1, 1]


@pytest.mark.parametrize(
    ("row", "reason", "words"),
    [
        ({"memory": 0}, SILENT, "reported its memory"),
        ({"memory": 16, "chip": "N/A"}, "unknown chip", "known to have Apple silicon"),
        ({"memory": 16, "free disk": -1}, "unknown disk", "known to have .* of free disk"),
        ({"memory": "512 MB", "platform": "ubuntu"}, OTHER, "no Mac has Apple silicon"),
    ],
)
def test_every_answer_gives_the_reason(row, reason, words):
    s = job([{"host": "a", **row}])
    assert reasons(s.fleet) == [reason]
    assert re.search(words, why_none(s)[1])
    with refused(rf"a \({reason}\)"):
        mn.calculate(s)
    with pytest.raises(AssertionError, match="at most 0 Macs"):
        mn.gate(s)
    assert mn.plot.fleet(s).data[OTHER if reason == OTHER else "not reported"].sum() == 1


def test_a_host_that_has_not_reported_offers_ray_nothing():
    path = ROOT / "tests/cases/files/fleet_pending_host.csv"
    placed = [mn.place(path, {"bundles": [{"CPU": 1, "GPU": 1}] * n}).placed for n in (1, 2)]
    assert placed == [True, False]


@pytest.mark.parametrize(
    ("heading", "cell"),
    [
        ("Disk (GB)", "37"),
        ("Disk free %", "12"),
        ("Boot Drive Percentage Full", "99"),
        ("Free RAM", "3 GB"),
        ("Busy hours", "9am-5pm"),
        ("Throughput", "40"),
        ("Qty ordered", "4"),
        ("Kept for owner (RAM)", "8"),
        ("Spec", "Intel Core i5"),
        ("Software", "Windows 11"),
    ],
)
def test_a_column_that_may_matter_is_asked_about(write, heading, cell):
    path = write("f.csv", f"host,RAM,{heading}\na,16,{cell}\n")
    with refused(re.escape(f"columns={{{heading!r}: None}}")):
        mn.read_fleet(path)
    fleet = mn.read_fleet(path, {heading: None})
    assert reading(fleet).unused == (heading,)
    assert job(fleet).fleet[f"{heading} (not used)"].tolist() == [cell]


def test_columns_that_do_not_matter_are_not_asked_about(write):
    cells = {
        "Storage": "512 GB",
        "Memory Type": "LPDDR5",
        "Available RAM Slots": "0",
        "Battery Cycle Count": "40",
        "Reserved": "yes",
        "Idle since": "2026-01-05 19:00",
        "Processor Speed MHz": "3200",
    }
    fleet = mn.read_fleet([{"host": "a", "RAM": 16, "Core Count": 8, **cells}])
    assert (len(fleet), fleet["cores"][0], reading(fleet).unused) == (1, 8, tuple(cells))


def test_a_mapping_can_state_the_unit():
    rows = [{"host": "a", "RAM": 16, "AvailableDiskSpace": 3_000_000}]
    with refused("no evident unit"):
        mn.read_fleet(rows)
    assert mn.read_fleet(rows, {"disk_free_kb": "AvailableDiskSpace"})["disk_free_bytes"][0] == 3e9


@pytest.mark.parametrize(("heading", "cell"), [("Reserve %", 25), ("Reserve (%)", 0.25), ("reserve", "25%")])
def test_a_reserve_as_a_share_of_memory(heading, cell):
    assert job([{"host": "a", "RAM": 32, heading: cell}]).fleet["reserve_bytes"][0] == 8 * GIB


def test_hours_rates_and_counts(write):
    text = "Model,RAM,count,idle_hours,Records per minute\nmini,16,40,7pm to 7am,120\nair,8,60,,60\n"
    fleet = mn.read_fleet(write("f.csv", text))
    assert len(fleet) == 100
    assert fleet.loc[39, ["host", "schedule", "records_per_second"]].tolist() == ["mini 40", "7pm to 7am", 2]


def test_every_mac_gets_a_name_of_its_own(write):
    text = "host,RAM,Serial Number\na,16,\na,8,\na 1,8,\n,8,S1\n,8,\nb,8,S2\nb,8,S2\n"
    fleet = mn.read_fleet(write("f.csv", text))
    assert fleet["host"].tolist() == ["a 2", "a 3", "a 1", "S1", "row 6", "b"]
    assert "Skipped row 8" in repr(reading(fleet))


def test_the_gpu_limit_follows_the_macos_version():
    versions = ["macOS 26.1", "15.6", None, "26.0"]
    fleet = pd.DataFrame({"host": list("abcd"), "RAM": [32, 32, 32, 24], "OS Version": versions})
    need = {"model_resident_bytes": "23 GiB", "extra_memory_bytes": 0}
    available_gib = mn.read_fleet(fleet)["available_memory_bytes"] / GIB
    assert available_gib.round(2).tolist() == [24.96, 21.33, 21.33, 16]
    assert reasons(fleet, **need) == ["fits", "GPU limit", "GPU limit", "memory"]
    assert "macOS 26 would admit 1 Mac" in why_none(job(fleet[1:], **need))[1]
    assert macos_26_note(job(fleet[:2], **need)) == macos_26_note(job(fleet)) == ""


def test_a_format_1_file_opens_whatever_its_rows_carried():
    fleet = mn.read_scenario(ROOT / "tests/cases/files/saved_with_unread_columns.json").fleet
    assert fleet["host"].tolist() == ["a", "b", "c"]
    assert fleet["available_memory_bytes"].tolist() == [16 * GIB * 2 // 3] * 3
    assert fleet["count (not used)"].tolist() == ["40", "60", "1"]
    assert fleet["Busy hours (not used)"].tolist() == ["9am-5pm"] * 3
    assert reasons(fleet) == ["fits", "unknown chip", "disk"]


def two_macs(heading, cells):
    return pd.DataFrame({"host": ["a", "b"], "memory": "16 GB", heading: cells})


@pytest.mark.parametrize(
    ("heading", "cells", "column", "expected"),
    [
        ("link_bytes_per_second", ["100 Mbit/s", 5e6], "link_bytes_per_second", [12.5e6, 5e6]),
        ("Link", ["100 Mbps", "5 MB/s"], "link_bytes_per_second", [12.5e6, 5e6]),
        ("link_mbps", [100, 40], "link_bytes_per_second", [12.5e6, 5e6]),
        ("Home link (Mbit/s)", [100, "1 Gbit/s"], "link_bytes_per_second", [12.5e6, 125e6]),
        ("Link speed (MB/s)", [100, 5], "link_bytes_per_second", [100e6, 5e6]),
        ("Link speed (Mb/s)", [100, 40], "link_bytes_per_second", [12.5e6, 5e6]),
        ("Time Zone", ["europe/berlin", "UTC+5:30"], "timezone", ["Europe/Berlin", "UTC+05:30"]),
        ("TZ", ["America/New York", "UTC"], "timezone", ["America/New_York", "UTC"]),
        ("attendance", [0.8, 0], "attendance", [0.8, 0]),
        ("Attendance", ["80%", 1], "attendance", [0.8, 1]),
        ("Attendance (%)", [80, 100], "attendance", [0.8, 1]),
        ("Prompt tok/s", [250, "1.2k tok/s"], "input_tokens_per_second", [250, 1200]),
        ("prompt eval rate", ["250 tokens/s", 90], "input_tokens_per_second", [250, 90]),
        ("Generation (tokens/sec)", [21, 8.5], "output_tokens_per_second", [21, 8.5]),
        ("output_tokens_per_second", ["21 tok/s", 8.5], "output_tokens_per_second", [21, 8.5]),
    ],
)
def test_links_zones_attendance_and_token_rates(heading, cells, column, expected):
    fleet = mn.read_fleet(two_macs(heading, cells))
    assert fleet[column].tolist() == expected
    assert mn.read_fleet(fleet).equals(fleet)


@pytest.mark.parametrize(
    ("heading", "cells", "message"),
    [
        ("uplink", ["100 Mbit/s", "1 Gbit/s"], "one that a site shares goes in the scenario's sites"),
        ("Bandwidth (Mbps)", [100, 50], "cannot tell whether 'Bandwidth (Mbps)' is link_bytes_per_second"),
        ("Link speed", [100, 50], "100 has no unit"),
        ("tok/s", [21, 9], "cannot tell whether 'tok/s' is output_tokens_per_second"),
        ("timezone", ["Europe/Berln", "UTC"], "did you mean 'Europe/Berlin'"),
    ],
)
def test_a_doubtful_link_zone_or_token_rate_is_asked_about(heading, cells, message):
    with pytest.raises(mn.InputError, match=re.escape(message)):
        mn.read_fleet(two_macs(heading, cells))


def test_a_web_address_and_memory_bandwidth_are_no_link():
    for heading, cells in {
        "Link": ["https://a.example/1", None],
        "Memory bandwidth": ["100 GB/s"] * 2,
    }.items():
        assert "link_bytes_per_second" not in mn.read_fleet(two_macs(heading, cells))


@pytest.mark.parametrize(
    ("heading", "fine", "other", "reason"),
    [
        ("Apple Silicon", "Ja", "Nein", "not Apple silicon"),
        ("Apple Silicon", "✓", "✗", "not Apple silicon"),
        ("Apple Silicon", "Yes", "ask IT", "unknown chip"),
        ("OS", "macOS 11.7.10", "macOS 10.15.7", "not Apple silicon"),
        ("Model", "MacBook Air (M1, 2020)", "MacBook Air (Retina, 13-inch, 2020)", "not Apple silicon"),
        ("Model", "Mac14,2", "VMware7,1", "not Apple silicon"),
    ],
)
def test_other_signs_that_a_host_lacks_apple_silicon(heading, fine, other, reason):
    fleet = mn.read_fleet(pd.DataFrame({"host": ["a", "b"], "RAM": 16, heading: [fine, other]}))
    assert reading(fleet).notes == (f"Left out ({reason}): b.",)


@pytest.mark.parametrize(
    ("heading", "cell"),
    [
        ("Overnight", "7pm to 7am"),
        ("Verfügbarkeit", "19:00-07:00"),
        ("Unattended", "Mon-Fri 7-11pm"),
        ("Start", "19:00"),
        ("End time", "7 am"),
        ("Class", "WINDOWS_WORKSTATION"),
        ("Asset", "MacBookPro16,1"),
        ("Gerät", "Dell XPS 13"),
        ("Freier Speicher (GB)", "3"),
        ("Espace libre (Go)", "3"),
        ("Libre", "3 Go"),
        ("Available", "no"),
        ("Status", "Decommissioned"),
        ("Retired", "yes"),
        ("Sentences per second", "5"),
        ("Pages/min", "5"),
        ("Seconds per record", "5"),
        ("Anzahl", "40"),
        ("Headcount", "40"),
    ],
)
def test_cells_that_may_matter_are_asked_about_under_any_heading(heading, cell):
    macs = two_macs(heading, [None, cell])
    with refused(re.escape(f"columns={{{heading!r}: None}}")):
        mn.read_fleet(macs)
    assert reasons(mn.read_fleet(macs, {heading: None})) == ["fits"] * 2
    saved = [{"host": "a", "memory_bytes": 16 * GIB, "available_memory_bytes": GIB, heading: cell}]
    assert from_format_1({"fleet": saved})["fleet"][0][f"{heading} (not used)"] == cell


def test_the_question_names_the_macs_that_are_out_of_use(write):
    with refused("'Status' says that some Macs are out of use; remove rows 3, 4,"):
        mn.read_fleet(write("f.csv", "host,RAM,Status\na,16,Active\nb,16,Lost\nc,16,Retired\n"))


def test_a_full_exports_other_columns_are_not_asked_about():
    cells = {
        "Backup window": "01:00-03:00",
        "Maintenance Start": "02:00",
        "Last Check-in": "2026-01-05T10:00:00-05:00",
        "Warranty End": "2027-01-05",
        "Uptime (s)": "86400",
        "Status": "offline",
        "Lost Mode Status": "Disabled",
        "FileVault Enabled": "No",
        "is_missing": "False",
        "Display": "Dell U2720Q",
        "Managed by": "Microsoft Intune",
        "Drive Capacity MB": "494384",
        "Cache Size KB": "4096",
        "VRAM": "1536 MB",
        "Phone": "555-0100",
        "Total Number of Cores": "8",
    }
    assert reasons([{"host": "a", "RAM": 16, **cells}]) == ["fits"]


@pytest.mark.parametrize(
    ("heading", "other"),
    [("Product Name", "MacBookPro16,1"), ("Hardware", "Dell XPS"), ("Device Family", "iPad")],
)
def test_other_headings_for_the_model(heading, other):
    assert reasons(two_macs(heading, ["Mac14,2", other])) == ["fits", OTHER]


@pytest.mark.parametrize(
    ("heading", "cell"),
    [
        ("Speed (rec/s)", 4),
        ("Pages per minute", 240),
        ("Records per second per Mac", 4),
        ("Seconds per record", 0.25),
        ("sec/doc", 0.25),
        ("Time per record (ms)", 250),
        ("Time per record", "250 ms"),
    ],
)
def test_a_rate_or_the_time_for_one_record(heading, cell):
    fleet = mn.read_fleet(two_macs(heading, cell), {"records_per_second": heading})
    assert fleet["records_per_second"].tolist() == [4, 4]


@pytest.mark.parametrize(
    ("cell", "gib"),
    [
        ("#REF!", 0),
        ("#N/A", 0),
        ("#DIV/0!", 0),
        ("512 MB", 0),
        ("2 x 8 GB", 16),
        ("2x8GB DDR4", 16),
        ("16 Go", 16),
    ],
)
def test_one_odd_memory_cell_leaves_the_rest(write, cell, gib):
    fleet = mn.read_fleet(write("f.csv", f"host,RAM\na,{cell}\nb,32 GB\n"))
    assert (fleet["memory_bytes"].fillna(0) / GIB).tolist() == [gib, 32]
    assert reasons(fleet) == ["fits" if gib else SILENT, "fits"]


@pytest.mark.parametrize("cell", ["3 GB of 256 GB", "3 GB free of 1 TB", "3/256 GB", "3 Go"])
def test_free_disk_beside_the_whole(cell):
    assert mn.read_fleet(two_macs("Free space", cell))["disk_free_bytes"][0] == 3e9


def test_a_bare_fraction_may_be_a_size_or_a_share():
    for heading in ("Reserve", "gpu_limit"):
        with refused("0.5 may be 0.5 GiB or 50% of memory"):
            mn.read_fleet(two_macs(heading, 0.5))
    for heading, cells in (("Reserve (GiB)", 0.5), ("Reserve", [0.5, 4])):
        assert mn.read_fleet(two_macs(heading, cells))["reserve_bytes"][0] == GIB / 2


def test_what_a_quantity_settles_is_not_asked_on_a_later_read():
    fleet = mn.read_fleet([{"Model": "Mac mini", "RAM": 16, "Qty": 2, "Total": 1198}])
    assert reasons(fleet) == ["fits"] * 2


@pytest.mark.parametrize(
    ("heading", "cell", "reason"),
    [
        ("chip", "Apple M2", "unknown chip"),
        ("Chip Name", "Apple M2", "unknown chip"),
        ("arch", "arm64", "unknown chip"),
        ("Apple Silicon", "Yes", "unknown chip"),
        ("Storage Available (GB)", 80, "unknown disk"),
    ],
)
def test_a_blank_stays_unknown_without_the_macs_that_have_a_value(tmp_path, heading, cell, reason):
    export = two_macs(heading, [cell, None])
    assert reasons(export) == ["fits", reason]
    for blank in (export[1:], mn.read_fleet(export)[1:]):
        blank.to_csv(tmp_path / "f.csv", index=False)
        saved = mn.read_scenario(job(blank).save(tmp_path / "s.json"))
        assert reasons(blank) == reasons(tmp_path / "f.csv") == reasons(saved.fleet) == [reason]


def test_a_renamed_mac_counts_once(write):
    text = (
        "host,RAM,Serial\nold,16,C02XK1JHJG5J\nother,8,FVFGHKLMNP\nnew,16,c02xk1jhjg5j\nagain,8,FVFGHKLMNP\n"
    )
    fleet = mn.read_fleet(write("f.csv", text))
    assert fleet["host"].tolist() == ["old", "other"]
    assert "Skipped rows 4, 5" in repr(reading(fleet))


@pytest.mark.parametrize("serial", ["Not Specified", "REDACTED", "XXXXXXXXXXXX", "0123456789", "1", "N/A"])
def test_a_stand_in_for_a_serial_number_joins_no_macs(serial):
    assert len(mn.read_fleet(two_macs("Serial No", serial))) == 2


def test_like_macs_of_one_row_stay_apart_when_read_again():
    fleet = mn.read_fleet(two_macs("serial", ["S1", "S2"]).assign(quantity=[3, 1]))
    assert len(mn.read_fleet(fleet)) == 4


def test_a_format_1_file_keeps_macs_that_share_a_serial_number():
    rows = [{"host": host, "available_memory_bytes": GIB, "serial": "S1"} for host in "ab"]
    assert len(mn.read_fleet(from_format_1({"fleet": rows})["fleet"])) == 2
