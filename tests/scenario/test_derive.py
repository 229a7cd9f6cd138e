"""Nothing derived goes stale: change a cause, and what follows from it changes too."""

import json

import pandas as pd
import pytest

import minions_nb as mn
from minions_nb.basics.schedules import windows
from tests.common import FOUR, GIB, OFFICE, ROOT, refused

BIG = mn.Model("big", "15 GB", "15 GB", 4096)
MEASURED = OFFICE.replace(
    model_resident_bytes="600 MB", model_download_bytes="1 MB", vector_dimensions=64, cached_workers=9
)


def available_gib(fleet):
    return [round(size / GIB, 2) for size in FOUR.replace(fleet=fleet).hosts.available_memory_bytes]


def test_another_model_drops_all_that_belonged_to_the_old_one():
    s = MEASURED.replace(model=BIG)
    assert (s.model_resident_bytes, s.model_download_bytes, s.vector_dimensions) == (15e9, 15e9, 4096)
    assert (s.cached_workers, s.records_per_second, s.rental_records_per_second) == (0, None, None)
    with pytest.raises(AssertionError):
        mn.gate(s.replace(available_memory_bytes="8 GiB"))


def test_what_is_given_with_the_model_stays_and_so_does_all_for_the_same_model():
    s = MEASURED.replace(model=BIG, model_resident_bytes="9 GB", rental_records_per_second=7)
    assert (s.model_resident_bytes, s.rental_records_per_second) == (9e9, 7)
    assert MEASURED.replace(model="all-mpnet-base-v2") == MEASURED


def test_a_sweep_and_an_explorer_follow_the_same_rules():
    assert mn.sweep(MEASURED, model=[BIG])["required_memory_bytes_per_worker"].item() == 15e9 + 2 * GIB
    explorer = mn.explore.fleet(MEASURED, [BIG])
    explorer.controls["model"].value = BIG
    assert explorer.scenario == MEASURED.replace(model=BIG)


def test_a_review_names_the_rate_that_another_model_lacks(tmp_path):
    s = OFFICE.replace(model="all-MiniLM-L6-v2", records_per_second=12, records="1M")
    page = mn.review(s, tmp_path / "r.html").read_text("utf-8")
    assert "this is missing: Rented GPU, rate (rental_records_per_second)" in page


def test_a_count_of_the_old_macs_does_not_hide_the_new_ones():
    s = OFFICE.replace(workers=50)
    assert s.replace(fleet=OFFICE.fleet.head(80)).workers == 80
    assert s.replace(fleet=OFFICE.fleet.assign(site="x")).workers == 50
    assert s.replace(available_memory_bytes="8 GB", records_per_second=1).workers == 50


@pytest.mark.parametrize("through_a_file", [False, True])
def test_available_memory_follows_its_causes_unless_it_was_stated(write, through_a_file):
    fleet = mn.read_fleet(write("f.csv", "host,memory,available_memory\na,8,\nb,8,4\nc,8,\n"))
    fleet["memory_bytes"] = 48 * GIB
    fleet.loc[2, "available_memory_bytes"] = 5 * GIB
    assert available_gib(write("again.csv", fleet.to_csv()) if through_a_file else fleet) == [36, 4, 5]


@pytest.mark.parametrize("suffix", [".json", ".toml"])
def test_a_fleets_settings_can_be_changed_after_saving(tmp_path, suffix):
    rows = [{"host": "a", "memory": 16}, {"host": "b", "memory": 16, "reserve": 10}]
    s = FOUR.replace(fleet=mn.read_fleet(rows, reserve_bytes="10 GiB", gpu_fraction="75%"))
    fleet = mn.read_scenario(s.save(tmp_path / f"s{suffix}")).fleet
    assert available_gib(fleet) == [6, 6]
    assert available_gib(mn.read_fleet(fleet, reserve_bytes="2 GiB")) == [12, 6]
    assert available_gib(fleet.assign(memory_bytes=64 * GIB)) == [48, 48]
    assert available_gib(fleet.merge(pd.DataFrame({"host": ["a"]})).assign(reserve_bytes=5 * GIB)) == [11]


def test_format_1_keeps_its_figures_and_they_follow_their_causes():
    fleet = mn.read_scenario(ROOT / "tests/formats/1/fleet_settings.toml").fleet
    assert available_gib(fleet) == [6, 22, 48, 5]
    assert fleet["reserve_bytes"].tolist()[:3] == [10 * GIB] * 3
    assert available_gib(mn.read_fleet(fleet, reserve_bytes="2 GiB")) == [12, 24, 48, 5]
    assert available_gib(fleet.assign(memory_bytes=128 * GIB)) == [96, 96, 96, 5]


def test_a_setting_that_no_host_can_take_is_refused():
    with refused("reserve_bytes would change nothing"):
        mn.read_fleet([{"host": "a", "available_memory": 5}], reserve_bytes="2 GiB")
    with refused("gpu_limit_bytes or gpu_fraction, not both"):
        mn.read_fleet([{"host": "a", "memory": 8}], gpu_limit_bytes="2 GiB", gpu_fraction=0.5)


def test_a_mapping_holds_when_the_frame_is_read_again(write):
    path = write("f.csv", "name,Asset,RAM (GB),Upgraded\nx,a,8,32 GB\n")
    fleet = mn.read_fleet(path, {"memory_bytes": "Upgraded", "host": "Asset"})
    pd.testing.assert_frame_equal(FOUR.replace(fleet=fleet).fleet, fleet)
    assert fleet[["host", "memory_bytes", "RAM (GB) (not used)"]].values.tolist() == [["a", 32 * GIB, "8"]]


def test_a_cleared_setting_returns_to_the_default_and_a_rival_column_is_not_ignored():
    fleet = mn.read_fleet([{"host": "a", "memory": 16}], reserve_bytes="10 GiB", gpu_fraction=0.75)
    assert available_gib(fleet.drop(columns="reserve_bytes")) == [12]
    assert available_gib(fleet.drop(columns=["reserve_bytes", "gpu_limit_bytes"])) == [10.67]
    with refused("disagree"):
        FOUR.replace(fleet=fleet.assign(reserve="1 GiB"))


def test_a_count_of_cached_macs_takes_those_that_the_inventory_names():
    named = mn.headroom(OFFICE).query("cached and fits")["host"].tolist()
    assert (
        mn.headroom(OFFICE.replace(cached_workers=2)).query("cached and fits")["host"].tolist() == named[:2]
    )
    assert (
        OFFICE.replace(cached_workers=2).replace(fleet=OFFICE.fleet.head(80)).source("cached_workers")
        == "counted"
    )


def test_a_change_that_something_else_hides_is_refused():
    with refused("column wins; change throughput_scale"):
        OFFICE.replace(fleet=OFFICE.fleet.assign(records_per_second=2)).replace(records_per_second=9)
    with refused("schedule hides the change"):
        OFFICE.replace(schedule="Sat").replace(fleet=OFFICE.fleet.assign(schedule="always"))
    with refused("cached_workers hides the change"):
        OFFICE.replace(cached_workers=1).replace(fleet=OFFICE.fleet.assign(cached_models="all-mpnet-base-v2"))


JOB = {
    "model": "all-mpnet-base-v2",
    "records": 10,
    "input_bytes_per_record": 9,
    "shared_bytes_per_second": 1e8,
}
MAC = {"host": "a", "memory": 16, "chip": "Apple M2"}


@pytest.mark.filterwarnings("error")
def test_a_rate_that_the_fleet_overrules_is_warned_of_once(tmp_path):
    with pytest.warns(UserWarning, match="records_per_second column wins") as caught:
        s = mn.Scenario(fleet=[MAC | {"records_per_second": 5}], records_per_second=400, **JOB)
    assert [warning.filename for warning in caught] == [__file__]
    assert mn.read_scenario(s.save(tmp_path / "s.json")) == s.replace(records=10)


@pytest.mark.filterwarnings("error")
def test_a_rate_for_no_real_chip_is_warned_of():
    s = mn.Scenario(fleet=[MAC], records_per_second={"M2": 1, "m3 ultra": 2, "other": 3}, **JOB)
    rates = {"M2": 1, "M4 Prro": 2}
    with pytest.warns(UserWarning, match="'M4 Prro' is not a chip.*did you mean 'M4 Pro'"):
        mn.Scenario(fleet=[MAC], records_per_second=rates, **JOB)
    with pytest.warns(UserWarning, match="M4 Prro"):
        s = s.replace(records_per_second=rates)
    assert s.replace(records=5).records == 5


def test_a_saved_schedule_with_two_readings_keeps_the_one_that_it_had(write):
    typed, daily = "Fri-Sun, Mon-Thu 19:00-07:00", windows("19:00-07:00")
    row = {"host": "a", "memory_bytes": 16 * GIB, "available_memory_bytes": 8 * GIB, "schedule": typed}
    s = mn.read_scenario(write("s.json", json.dumps(JOB | {"fleet": [row]})))
    assert windows(s.fleet["schedule"][0]) == daily
    fields = JOB | {"available_memory_bytes": [8 * GIB], "schedule": typed}
    with pytest.warns(UserWarning, match="is read as"):
        assert windows(mn.read_scenario(write("s.json", json.dumps(fields))).schedule) == daily
    with refused("two readings"):
        mn.read_scenario(
            write(
                "s.json",
                json.dumps(
                    fields | {"available_memory_bytes": ["8 GiB"], "shared_bytes_per_second": "1 Gbit/s"}
                ),
            )
        )
