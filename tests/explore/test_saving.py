import json
import random
import shutil
from datetime import datetime

import pandas as pd
import pytest
import tomli_w

import minions_nb as mn
from minions_nb.explore.controls import Entry
from tests.common import FOUR, OFFICE, ROOT, refused

STORED = sorted(path.relative_to(ROOT).as_posix() for path in (ROOT / "tests/formats").glob("*/*"))
TYPED = [f"data/scenarios/{name}" for name in ("office.toml", "three_sites.toml", "four_macs.json")]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    shutil.copytree(ROOT / "tests/formats", tmp_path / "tests/formats")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def office(folder):
    return folder / TYPED[0]


def opened(path, make=mn.explore.budget):
    return make(mn.read_scenario(path), save_to=path)


def press(explorer, button="Save"):
    assert explorer.buttons[button].layout.display != "none"
    explorer.buttons[button].click()
    return explorer.status.value


def upload(explorer, content, name="macs.csv"):
    file = {"name": name, "type": "", "size": 0, "last_modified": datetime.now()}
    content = content.encode() if isinstance(content, str) else content
    explorer.controls["fleet"].upload.value = [file | {"content": memoryview(content)}]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_only_the_changed_values_of_a_typed_file_change(office, newline):
    text = office.read_text().replace('"40M"', '"40M"  # Ann counted').replace("\n", newline)
    office.write_bytes(text.encode())
    explorer = opened(office)
    explorer.controls["records"].text.value = "55M"
    explorer.controls["deadline_seconds"].text.value = "100 min"
    explorer.controls["model_resident_bytes"].value = 1_234_567_891
    assert office.read_bytes() == text.encode()
    said = press(explorer)
    expected = text.replace("40M", "55M").replace("60h", "100 min")
    assert office.read_bytes().decode().replace(f"model_resident_bytes = 1234567891{newline}", "") == expected
    assert "Records 55M" in said and "Run All now uses it" in said
    assert mn.read_scenario(office) == explorer.scenario


def test_a_new_line_leaves_a_table_with_its_comment(office):
    top = office.read_text().partition("currency")[0].rstrip() + "\n"
    rates, fleet = "\n# Measured by Ann\n[records_per_second]\nM1 = 1.5\n", "\n# The export\n[fleet]\npath"
    top, link = (
        top.replace(line := 'fleet = "../fleets/synthetic_office.csv"\n', ""),
        line.removeprefix("fleet"),
    )
    office.write_text(top + rates + fleet + link)
    explorer = mn.explore.forecast(mn.read_scenario(office), runs=1, save_to=office)
    explorer.controls["schedule"].value = "always"
    explorer.controls["records_per_second of other chips"].value = 3
    assert explorer.save().read_text() == f'{top}schedule = "always"\n{rates}other = 3\n{fleet}{link}'


def test_a_json_file_keeps_its_layout(write):
    text = (
        '{\n\t"records": 1e6,\n\t"available_memory_bytes": ["8 GB", "8 GB"],\n\t"model": "all-MiniLM-L6-v2",'
    )
    text += '\n\t"input_bytes_per_record": "2kB", "shared_bytes_per_second": "1 Gbps"\n}\n'
    explorer = opened(path := write("s.json", text))
    explorer.controls["shared_bytes_per_second"].text.value = "2"
    explorer.save()
    assert path.read_text() == text.replace("1 Gbps", "2 Gbit/s").replace('kB", ', 'kB",\n\t')


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", [*TYPED, *STORED])
def test_any_file_reads_back_as_what_was_on_show(folder, name):
    chance = random.Random(name)
    explorer = opened(path := folder / name)
    before = path.read_bytes()
    explorer.save()
    assert path.read_bytes() == before or name.endswith("two_spellings.toml")
    sliders = [
        control for control in explorer.controls.values() if isinstance(control, Entry) and control.stops
    ]
    for target in (path, folder / "else/where.json", folder / "else/where.toml", path):
        for control in chance.sample(sliders, 3):
            was, control.value = control.value, chance.choice([None, *control.stops[1:4]])
            if explorer.error:
                control.value = was
        assert mn.read_scenario(explorer.save(target)) == explorer.scenario


def test_a_copy_in_another_folder_keeps_comments_and_the_link(office, folder):
    explorer = opened(office)
    explorer.file_name.value = "mine.toml"
    assert "first cell" in press(explorer)
    assert (folder / "mine.toml").read_text() == office.read_text().replace("../fleets", "data/fleets")
    assert json.loads(explorer.save("mine.json").read_text())["fleet"] == "data/fleets/synthetic_office.csv"


def test_what_is_cleared_or_outdated_stays_as_a_comment(office):
    explorer = opened(office)
    explorer.controls["deadline_seconds"].text.value = ""
    assert "Deadline not set" in press(explorer)
    explorer = opened(office, mn.explore.fleet)
    explorer.controls["model"].dropdown.value = "intfloat/e5-small-v2"
    assert "Measured rate per Mac not set" in press(explorer)
    lines = office.read_text().splitlines()
    assert {'# deadline_seconds = "60h"', '# records_per_second."M1" = 1.5'} <= set(lines)
    assert 'model = "intfloat/e5-small-v2"' in lines and 'fleet = "../fleets/synthetic_office.csv"' in lines
    assert mn.read_scenario(office) == explorer.scenario and not explorer.scenario.has_throughput


def test_a_model_of_your_own_is_written_with_its_sizes(office):
    model = mn.Model("all-MiniLM-L6-v2", "3 GB", "2 GB", 384)
    explorer = mn.explore.fleet(OFFICE, [model], save_to=office)
    explorer.controls["model"].value = model
    assert mn.read_scenario(explorer.save()).model_sizes == model


@pytest.mark.parametrize("name", [TYPED[0], TYPED[1], "tests/formats/1/fleet_settings.toml"])
def test_an_upload_is_kept_beside_the_scenario_and_replaces_no_file(folder, name):
    path, export = folder / name, "name,RAM,chip,site\nmini,16 GB,M2,london\nstudio,64 GB,M4 Max,london\n"
    path.with_name("macs.csv").write_text("mine")
    explorer = opened(path, mn.explore.fleet)
    upload(explorer, export)
    assert "macs-2.csv" in press(explorer)
    explorer.save()
    assert {file.name: file.read_text() for file in path.parent.glob("macs*")} == {
        "macs.csv": "mine",
        "macs-2.csv": export,
    }
    assert mn.read_scenario(path) == explorer.scenario and explorer.scenario.workers == 2


def test_an_upload_keeps_the_reserve_of_the_whole_fleet(office):
    link = '"../fleets/synthetic_office.csv"'
    office.write_text(office.read_text().replace(link, f'{{path = {link}, reserve_bytes = "10 GB"}}'))
    explorer = opened(office, mn.explore.fleet)
    upload(explorer, "name,RAM,chip\nmini,16 GB,M2\n")
    assert "reserve of 10 GiB" in explorer.status.value
    assert mn.read_scenario(explorer.save()).hosts.available_memory_bytes.tolist() == [6 * 2**30]


@pytest.mark.parametrize("name", [TYPED[0], TYPED[2], "tests/formats/1/every_field.toml"])
def test_a_fleet_with_no_file_is_listed(folder, name):
    explorer = opened(folder / name, mn.explore.fleet)
    explorer.controls["fleet"].value = OFFICE.fleet.head(3)
    assert "lists its Macs" in press(explorer)
    assert mn.read_scenario(name) == explorer.scenario


def test_impossible_inputs_are_not_saved(office):
    explorer, before = opened(office), office.read_text()
    explorer.controls["records"].text.value = "lots"
    assert "Not saved" in press(explorer) and office.read_text() == before


@pytest.mark.parametrize(("button", "deadline_hours"), [("Keep both changes", 2), ("Overwrite", 60)])
def test_another_explorers_change_is_not_undone_in_silence(office, button, deadline_hours):
    first, second = opened(office), opened(office)
    first.controls["deadline_seconds"].value = "2h"
    first.save()
    second.controls["records"].value = "1M"
    saved = office.read_text()
    assert "Deadline is 2 h there and 60 h here" in press(second) and office.read_text() == saved
    press(second, button)
    assert mn.read_scenario(office) == second.scenario
    assert second.scenario == OFFICE.replace(records="1M", deadline_seconds=deadline_hours * 3600)
    assert second.controls["deadline_seconds"].value == deadline_hours * 3600


def test_edits_by_hand(office):
    s = mn.read_scenario(office)
    office.write_text(text := office.read_text().replace("40M", "41M"))
    with refused("41M there"):  # it changed even before the explorer was made
        mn.explore.budget(s, save_to=office).save()
    explorer = opened(office)
    office.write_text(text + "records = ")
    with refused("cannot be read now"):
        explorer.save()
    office.write_text(text + "# a later thought\n")
    assert explorer.save().read_text().endswith("thought\n")


@pytest.mark.parametrize("save_to", [None, "new.toml"])
def test_another_file_is_overwritten_only_on_request(office, save_to):
    explorer, before = mn.explore.budget(FOUR, save_to=save_to), office.read_text()
    explorer.file_name.value = str(office)
    assert "already exists" in press(explorer)
    press(explorer, "Cancel")
    with refused("already exists"):
        explorer.save(merge=True)
    assert office.read_text() == before
    press(explorer)
    press(explorer, "Overwrite")
    assert mn.read_scenario(office) == FOUR


@pytest.mark.parametrize(
    ("name", "words"),
    [("", "type the name"), ("a.csv", ".json or .toml"), ("data/README.md/a.toml", "Not saved")],
)
def test_a_name_that_cannot_be_written(folder, name, words):
    explorer = mn.explore.budget(FOUR)
    explorer.file_name.value = name
    assert words in press(explorer)


def test_a_plan_saves_the_chosen_job_and_names_what_is_left(folder):
    files = {name: folder / f"data/scenarios/queue/{name}.toml" for name in ("nightly", "backfill")}
    explorer = mn.explore.plan(
        {name: mn.read_scenario(f) for name, f in files.items()}, runs=1, save_to=files
    )
    explorer.controls["records"].value = "1M"
    explorer.controls["job"].value = "backfill"
    explorer.controls["records"].value = "3M"
    explorer.controls["order"].value = "backfill"
    said = press(explorer)
    assert "Not saved yet: nightly" in said and "order = ['backfill']" in said
    assert [mn.read_scenario(file).records for file in files.values()] == [2_000_000, 3_000_000]


def test_a_second_explorer_saves_what_the_first_left_unsaved(office):
    first = opened(office, mn.explore.fleet)
    upload(first, "name,RAM,chip\nmini,16 GB,M2\n")
    second = mn.explore.budget(first.scenario, save_to=office)
    second.controls["records"].value = "3M"
    third = mn.explore.headroom(second.scenario, save_to=office)
    third.controls["extra_memory_bytes"].value = "3 GiB"
    assert "Records 3M" in press(third) and 'fleet = "macs.csv"' in office.read_text()
    assert mn.read_scenario(office) == third.scenario


def test_a_stale_scenario_undoes_no_save_and_keeps_its_own_change(office):
    first, other = opened(office), opened(office)
    first.controls["records"].value = "3M"
    stale = first.scenario
    other.controls["deadline_seconds"].value = "2h"
    other.save()
    second = mn.explore.headroom(stale, save_to=office)
    assert "Deadline is 2 h there" in (asked := press(second)) and "Records" not in asked
    assert "Deadline 2 h (was 60 h here)" in press(second, "Keep both changes")
    assert mn.read_scenario(office) == OFFICE.replace(records="3M", deadline_seconds="2h")


JOB = {"model": "all-mpnet-base-v2", "records": 9, "input_bytes_per_record": 9}
JOB |= {"shared_bytes_per_second": "1 Gbps"}
RATED = "host,chip,memory,records_per_second\na,M1,16 GB,1.5\n"


@pytest.mark.parametrize("is_uploaded", [False, True])
@pytest.mark.parametrize(
    ("link", "heading"),
    [
        ("own.csv", "records_per_second"),
        ({"path": "own.csv", "columns": {"records_per_second": "Pace"}}, "Pace"),
    ],
)
def test_another_model_keeps_the_link_to_an_inventory_with_rates(write, link, heading, is_uploaded):
    inventory = write("own.csv", export := RATED.replace("records_per_second", heading))
    explorer = opened(path := write("s.toml", tomli_w.dumps(JOB | {"fleet": link})), mn.explore.fleet)
    before, choice = explorer.scenario, explorer.controls["model"].dropdown
    if is_uploaded:
        upload(explorer, export, "own.csv")
    for model in ("intfloat/e5-small-v2", before.model, "intfloat/e5-small-v2"):
        choice.value = model
        assert ("Measured rate per Mac" in explorer.status.value) == (model != before.model)
        saved = mn.read_scenario(explorer.save())
        assert saved == explorer.scenario and saved.has_throughput == (model == before.model)
        assert "no input changed" in press(explorer)
    inventory.write_text(export + "b,M2,16 GB,2\n")
    assert mn.read_scenario(path).workers == 2 and not mn.read_scenario(path).has_throughput


@pytest.mark.parametrize("has_file", [True, False])
@pytest.mark.parametrize("pair", [{"host": "Asset"}, {"Asset": "host"}])
@pytest.mark.parametrize("heading", ["Asset", "host"])
def test_an_upload_takes_the_columns_that_it_has(write, pair, heading, has_file):
    write("own.csv", "Asset,chip,memory,site\na,M1,16 GB,north\n")
    path = write("s.json", json.dumps(JOB | {"fleet": {"path": "own.csv", "columns": pair | {"site": None}}}))
    explorer = mn.explore.fleet(mn.read_scenario(path), save_to=path if has_file else None)
    upload(explorer, f"{heading},chip,memory,site\nx,M2,16 GB,north\n")
    saved = mn.read_scenario(explorer.save(path, overwrite=True))
    assert saved == explorer.scenario and "macs.csv" in path.read_text()
    assert saved.hosts.name.tolist() == ["x"] and saved.hosts.site.tolist() == [None]


@pytest.mark.parametrize(
    "sites",
    ["sites.B.{0}", "sites.A.{0}\nsites.B.{0}", "sites.B.{0}\nworkers = 2\nsites.A.{0}", "[sites]\nB.{0}"],
)
def test_a_dotted_site_can_lose_its_only_setting(write, sites):
    write("own.csv", "host,memory,site\na,16 GB,A\nb,16 GB,B\n")
    text = f'fleet = "own.csv"\n{tomli_w.dumps(JOB)}' + sites.format('link_bytes_per_second = "5 Mbps"')
    explorer = opened(write("s.toml", text))
    for speed in (None, "7 Mbps"):
        explorer.controls["link of B"].value = speed
        assert mn.read_scenario(explorer.save()) == explorer.scenario


def test_an_upload_names_the_rates_that_it_inherits(folder):
    explorer = opened(folder / "data/scenarios/my_job.toml", mn.explore.fleet)
    upload(explorer, "name,RAM,chip\na,16 GB,M2\nb,64 GB,M1 Max\n")
    said = explorer.status.value
    assert "still the scenario's earlier ones" in said and "M1 1.5" in said and "M2 Ultra 12" in said
    assert "There is no rate for M1 Max." in said


def test_an_upload_takes_the_sheet_if_it_has_it(folder):
    with pd.ExcelWriter(book := folder / "own.xlsx") as sheets:
        for name in ("old", "new"):
            pd.DataFrame({"host": [name], "memory": ["16 GB"]}).to_excel(sheets, sheet_name=name, index=False)
    (path := folder / "s.toml").write_text(
        tomli_w.dumps(JOB | {"fleet": {"path": book.name, "sheet": "new"}})
    )
    explorer = opened(path, mn.explore.fleet)
    for content, name in [(book.read_bytes(), "new.xlsx"), ("host,memory\nother,8 GB\n", "other.csv")]:
        upload(explorer, content, name)
        assert mn.read_scenario(explorer.save()).hosts.name.tolist() == [name.partition(".")[0]]


def test_an_upload_with_no_schedule_says_that_its_macs_count_as_always_free(office):
    explorer = opened(office, mn.explore.fleet)
    upload(explorer, "host,chip,memory\na,M1,16 GB\n")
    assert "always free" in explorer.status.value
    upload(explorer, "host,chip,memory,schedule\na,M1,16 GB,Sat-Sun\n")
    assert "always free" not in explorer.status.value
