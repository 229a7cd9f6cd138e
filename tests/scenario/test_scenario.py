import json
import pickle
from pathlib import Path

import pandas as pd
import pytest

import minions_nb as mn
from tests.common import AWKWARD_NAMES, BOUND, FOUR, FOUR_FILE, GIB, OFFICE, ROOT, TEN_FIELDS, refused

JOB = {"records": "1M", "input_bytes_per_record": "2 kB", "shared_bytes_per_second": "1 Gbit/s"}


def test_one_error_names_every_wrong_field():
    with pytest.raises(mn.InputError) as caught:
        mn.Scenario(**TEN_FIELDS | {"records": -1, "vector_dimensions": "wide", "deadline_second": 5})
    for words in ("records: must be above 0", "vector_dimensions: cannot read", "mean 'deadline_seconds'"):
        assert words in str(caught.value)


@pytest.mark.parametrize("name", TEN_FIELDS)
def test_none_of_the_ten_fields_has_a_default(name):
    with refused(f"{name}: is missing"):
        mn.Scenario(**TEN_FIELDS | {name: None})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"cached_workers": 5}, "more than the 4 workers"),
        ({"workers": 5}, "more than the 4 Macs"),
        ({"available_memory_bytes": []}, "empty"),
        ({"records_per_second": {"M1": 2}}, "needs a fleet with a chip"),
        ({"start": "soon"}, "start"),
        ({"model": "all-MiniLM-L6-v3"}, "did you mean 'all-MiniLM-L6-v2'"),
    ],
)
def test_impossible_scenarios(change, message):
    with refused(message):
        FOUR.replace(**change)


def test_it_is_a_value():
    assert FOUR.replace(records="1M") == FOUR != FOUR.replace(records=2)
    assert len({OFFICE, OFFICE.replace(), pickle.loads(pickle.dumps(OFFICE))}) == 1
    with pytest.raises(AttributeError, match="frozen"):
        FOUR.records = 1


def test_it_shares_nothing_mutable():
    fleet, rates = pd.DataFrame({"host": ["a"], "memory_gib": [16], "chip": ["M1"]}), {"M1": 2}
    s = FOUR.replace(fleet=fleet, records_per_second=rates)
    handed_out = s.fleet
    fleet.loc[0, "host"] = handed_out.loc[0, "host"] = "changed"
    rates["M1"] = s.records_per_second["M1"] = 9
    assert (s.fleet["host"].item(), s.records_per_second) == ("a", {"M1": 2})


def test_another_model_brings_its_sizes_and_clears_throughput():
    small = OFFICE.replace(model="all-MiniLM-L6-v2")
    assert (small.vector_dimensions, small.model_resident_bytes) == (384, 90_868_376)
    assert small.records_per_second is None
    assert small.cached_workers != OFFICE.cached_workers
    assert OFFICE.replace(model="all-MiniLM-L6-v2", records_per_second=9).records_per_second == 9
    measured = OFFICE.replace(fleet=OFFICE.fleet.assign(records_per_second=3))
    assert "records_per_second" not in measured.replace(model="all-MiniLM-L6-v2").fleet


def test_working_memory_never_defaults_to_zero():
    s = mn.Scenario(model="all-mpnet-base-v2", available_memory_bytes=["8 GB"], **JOB)
    assert s.extra_memory_bytes == 2 * GIB


@pytest.mark.parametrize("suffix", [".json", ".toml"])
def test_a_saved_file_stands_alone(tmp_path, suffix):
    hosts = [*AWKWARD_NAMES, "007", "NA"]
    fleet = pd.DataFrame(
        {"host": hosts, "RAM": "16 GB", "owner": ["a", None, "1", "b", "c", "d"], "age": 1.5}
    )
    fleet = fleet.assign(kind=pd.Categorical([" q"] * 6), pair=[(1, None)] * 6)
    own = mn.Scenario(
        fleet=fleet, model=mn.Model("mine", "1 GB", "1 GB", 8), bytes_per_component="base64", **JOB
    )
    for s in (FOUR, OFFICE, own, FOUR.replace(records=10**30, deadline_seconds=0.1)):
        again = mn.read_scenario(s.save(tmp_path / f"s{suffix}"))
        assert (again, again.given) == (s, s.given)


def test_a_failed_save_leaves_the_old_file_whole(tmp_path, monkeypatch):
    path = FOUR.save(tmp_path / "s.json")

    def full(*_):
        raise OSError("no space left")

    monkeypatch.setattr(Path, "replace", full)
    with pytest.raises(OSError, match="no space"):
        OFFICE.save(path)
    assert mn.read_scenario(path) == FOUR
    assert list(tmp_path.iterdir()) == [path]


def test_paths_are_relative_to_the_file(write, monkeypatch):
    write("plans/hosts.csv", "host,memory\na,16\n")
    path = write("plans/s.json", json.dumps(JOB | {"fleet": "hosts.csv", "model": "e5-small-v2"}))
    monkeypatch.chdir(ROOT)
    assert mn.read_scenario(path).fleet["host"].tolist() == ["a"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_files_as_windows_saves_them(write, encoding):
    assert mn.read_scenario(write("s.json", FOUR_FILE.read_text().replace("\n", "\r\n"), encoding)) == FOUR


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("s.json", '{"records": 1, "records": 2}', "given twice: records"),
        ("s.json", '{"records": 1,}', "not valid JSON.*line 1"),
        ("s.json", "[1]", "fields by name"),
        ("s.json", "[" * 100_000, "not valid JSON"),
        ("s.json", '{"format_version": 3}', "newer minions-nb"),
        ("s.toml", "records = 40M", "needs straight quotes"),
        ("s.toml", "[records_per_second]\nM1 = 2\nsetup_cost = 4", "setup_cost: is a field, not a chip"),
    ],
    ids=range(7),
)
def test_a_bad_file_is_named_with_its_cause(write, name, content, message):
    with refused(f"(?s){name}: .*{message}"):
        mn.read_scenario(write(name, content))


@pytest.mark.parametrize("name", ["every_field.json", "every_field.toml"])
def test_files_of_format_1_open_whole(name):
    """Never rewrite these files: they stand for what users have stored."""
    s = mn.read_scenario(ROOT / "tests/formats/1" / name)
    assert len(s.given) == 27
    assert (s.model, s.records_per_second, s.start) == ("synthetic model", {"M1": 2, "M4": 3.5}, "Fri 19:00")
    assert s.fleet["host"].tolist() == ["007", "北京", "old"]
    assert s.fleet["available_memory_bytes"].tolist() == [11_453_246_122, 48 * GIB, 4 * GIB]
    assert mn.budget(s)[BOUND].item() == pytest.approx((10**9 + 10**6 * (2000 + 1536)) / 125e6)


@pytest.mark.parametrize(
    ("name", "fields", "cache_bytes"),
    [("embedding.toml", 33, 0), ("completion.json", 36, 4 * (4096 * 2**15 + 1024 * 2**16 + 2**20))],
)
def test_files_of_format_2_open_whole(name, fields, cache_bytes):
    s = mn.read_scenario(ROOT / "tests/formats/2" / name)
    assert (len(s.given), s.required_memory_bytes) == (fields, 2 * GIB + cache_bytes)
    assert (s.deadline_seconds, s.every_seconds, s.currency) == (60 * 3600, 7 * 86400, "EUR")
    assert s.hosts.timezone.tolist() == ["Europe/Berlin", "Asia/Shanghai", "Europe/Berlin"]
    assert s.hosts.available_memory_bytes.tolist() == [10 * GIB, 48 * GIB, 0]
    assert s.hosts.attendance.tolist() == [0.8, 0.9, 0.9]


def test_format_1_opens_with_what_is_now_refused():
    s = mn.read_scenario(ROOT / "tests/formats/1/two_spellings.toml")
    assert s.records_per_second == {"M2": 4, "Apple M2": 4}
    assert s.fleet["timezone (not used)"].tolist() == ["Pacific Standard Time", "CET"]
    assert s.fleet["uplink (not used)"].tolist() == ["fibre", "100 Mbit/s"]


def test_another_spelling_of_the_model_keeps_its_throughput():
    same = OFFICE.replace(model="sentence-transformers/all-mpnet-base-v2")
    assert same.records_per_second == OFFICE.records_per_second


def test_a_file_can_pass_options_to_read_fleet(write):
    write("hosts.csv", "Asset,memory\na,16\n")
    fleet = {"path": "hosts.csv", "columns": {"host": "Asset"}, "reserve_bytes": "10 GB"}
    s = mn.read_scenario(write("s.json", json.dumps(JOB | {"fleet": fleet, "model": "e5-small-v2"})))
    assert s.fleet[["host", "available_memory_bytes"]].values.tolist() == [["a", 6 * GIB]]


@pytest.mark.parametrize(
    ("start", "deadline", "hours"),
    [
        ("Fri 19:00", "Mon 07:00", 60),
        ("Fri 19:00", "friday 7pm", 168),
        ("2027-01-08 19:00", "Mon 07:00", 60),
        ("2027-01-08 19:00", "2027-01-19", 245),
        ("2027-01-08T19:00+05:30", "2027-01-11 07:00", 60),
        ("2027-01-08T19:00+05:30", "2027-01-11 07:00-06:00", 71.5),
        (pd.Timestamp("2027-01-08 19:00", tz="Asia/Tokyo"), pd.Timestamp("2027-01-08 19:00", tz="UTC"), 9),
    ],
)
def test_a_deadline_may_be_a_moment(tmp_path, start, deadline, hours):
    s = FOUR.replace(start=start, deadline_seconds=deadline)
    assert s.deadline_seconds == hours * 3600
    assert mn.read_scenario(s.save(tmp_path / "s.toml")) == s


def test_a_moment_follows_the_start_and_an_offset_is_kept():
    s = FOUR.replace(start="Fri 19:00", deadline_seconds="Mon 07:00")
    assert s.replace(start="Sun 07:00").deadline_seconds == 86_400
    assert mn.sweep(s, start=["Sat 07:00", "Sun 07:00"])["deadline_seconds"].tolist() == [172_800, 86_400]
    assert mn.sweep(s, deadline_seconds=["Sat 19:00", "1h"])["deadline_seconds"].tolist() == [86_400, 3600]
    assert s.replace(start="2027-01-08T19:00+05:30") != s.replace(start="2027-01-08T19:00-06:00")


@pytest.mark.parametrize(
    ("start", "deadline", "message"),
    [
        ("Fri 19:00", "2027-01-11", "start must be a date too"),
        ("2027-01-12", "2027-01-11", "not after the start"),
        ("2027-01-08", "2027-01-11 07:00Z", "start needs one too"),
        ("Fri 19:00", "soon", "cannot read 'soon'"),
    ],
)
def test_a_moment_that_cannot_be_placed(start, deadline, message):
    with refused(f"deadline_seconds: .*{message}"):
        FOUR.replace(start=start, deadline_seconds=deadline)


@pytest.mark.parametrize("typed", ["new york", "New York.", "New-York", "Ｎｅｗ\xa0York"])
def test_a_mac_is_behind_its_sites_link_however_the_site_was_typed(typed):
    fleet = [{"host": host, "memory": 16, "site": site} for host, site in (("a", "New York"), ("b", typed))]
    s = FOUR.replace(fleet=fleet, sites={"New York": {"link_bytes_per_second": 1000}})
    assert s.hosts.site_bytes_per_second.tolist() == [1000, 1000]
