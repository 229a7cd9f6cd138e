import math

import numpy as np
import pandas as pd
import pytest

import minions_nb as mn
from minions_nb.sizing import earliest
from minions_nb.sizing.verdicts import bound
from tests.common import EARLIEST, FOUR, OFFICE, ROOT

EXACT = {"throughput_error": 0, "throughput_spread": 0}
OFFICE_HOURS = ["Mon-Fri 19:00-07:00; Sat-Sun", "daily 22:00-06:00", "Mon-Fri 18:00-08:00", "always", "never"]
ODD_HOURS = [", ".join(f"{hour:02}:00-{hour:02}:45" for hour in range(24)), "Sat", "Wed 12:00-12:30"]


def earliest_seconds(s):
    return mn.budget(s)[EARLIEST].item()


def office(rng, macs, schedules, **fields):
    fleet = pd.DataFrame(
        {
            "host": range(macs),
            "memory": rng.choice([8, 16, 32, 64], macs),
            "records_per_second": 10 ** rng.uniform(0, 1.7) * rng.choice([1, 1.5, 2, 3, 6], macs),
            "schedule": ["always", *rng.choice(schedules, macs - 1, p=rng.dirichlet([2] * len(schedules)))],
            "cached_models": np.where(rng.random(macs) < rng.choice([0, 0.2, 1]), "m", ""),
        }
    )
    fleet.loc[0, "memory"] = 64
    size_bytes = int(10 ** rng.uniform(8, 10))
    return mn.Scenario(
        fleet=fleet,
        model=mn.Model("m", size_bytes, size_bytes, rng.choice([384, 768, 1024])),
        input_bytes_per_record=int(10 ** rng.uniform(2.5, 4)),
        start=f"{rng.choice(['Mon', 'Wed', 'Fri', 'Sun'])} {rng.integers(24)}:10",
        **{"records": 1, "shared_bytes_per_second": rng.choice([1e8, 2.5e8, 5e8, 1e9, 1e10]) / 8} | fields,
    )


def test_worked_by_hand():
    s = FOUR.replace(records_per_second=100)
    assert earliest_seconds(s) == pytest.approx(160 + 250_000 * (1 / 100 + 5072 / 1e8))
    assert earliest_seconds(s.replace(throughput_scale=1e7)) == pytest.approx(210.72)
    waits = s.replace(schedule="daily 01:00-01:30", cached_workers=4, shared_bytes_per_second=1e18)
    assert earliest_seconds(waits) == pytest.approx(25 * 3600 + 700)
    assert earliest_seconds(waits.replace(records=720_000)) == pytest.approx(1.5 * 3600)
    assert earliest_seconds(s.replace(schedule="never")) == math.inf
    assert earliest_seconds(s.replace(arriving_records_per_second=400)) == math.inf
    assert EARLIEST not in mn.budget(FOUR)


def test_macs_that_have_the_model_do_not_wait_for_the_others():
    s = FOUR.replace(available_memory_bytes="8 GB", workers=200, cached_workers=4, records_per_second=100)
    assert earliest_seconds(s) == pytest.approx(2512.68)


@pytest.mark.parametrize("seed", range(150))
def test_no_run_at_the_given_rates_beats_it(seed):
    rng = np.random.default_rng(seed)
    macs = rng.integers(1, 25)
    s = office(
        rng,
        macs,
        OFFICE_HOURS + ODD_HOURS,
        records=int(10 ** rng.uniform(1, 6.7)),
        shared_bytes_per_second=10 ** rng.uniform(4.5, 9),
        records_per_task=rng.choice([None, 200, 5000]),
        cached_workers=rng.choice([None, rng.integers(macs + 1)]),
        mean_seconds_between_interruptions=rng.choice([None, 3600]),
        arriving_records_per_second=rng.choice([0, 0, 10 ** rng.uniform(-1, 2)]),
        throughput_scale=10 ** rng.uniform(-0.5, 1),
        **EXACT,
    )
    assert earliest_seconds(s) <= mn.forecast(s, 3, seed).runs["finish_seconds"].min()


def ratio_to_p50(seed):
    """An office like the example: 20 to 200 Macs, most of them laptops, and a job of 4 hours to a week."""
    rng = np.random.default_rng([1, seed])
    macs, size_bytes = rng.integers(20, 200), int(10 ** rng.uniform(8, 9.4))
    s = office(rng, macs, ["always"], mean_seconds_between_interruptions="8h", throughput_spread=0.15)
    schedules = rng.choice(OFFICE_HOURS, macs, p=[0.6, 0.05, 0.1, 0.15, 0.1])
    fleet = s.fleet.assign(schedule=schedules, records_per_second=s.fleet["records_per_second"] / 4)
    records = fleet["records_per_second"].sum() * 0.6 * 10 ** rng.uniform(4.15, 5.8)
    s = s.replace(fleet=fleet, model_download_bytes=size_bytes, records=int(min(records, 4e7)))
    return earliest_seconds(s) / mn.forecast(s, 5).summary["p50_seconds"]


def test_it_is_within_a_tenth_of_p50_in_nine_of_ten_ordinary_offices():
    assert np.mean([abs(ratio_to_p50(seed) - 1) < 0.1 for seed in range(60)]) >= 0.9


@pytest.mark.parametrize("block_cells", [earliest._BLOCK_CELLS, 40])
def test_a_sweep_and_a_table_give_each_scenarios_own(monkeypatch, block_cells):
    monkeypatch.setattr(earliest, "_BLOCK_CELLS", block_cells)
    axes = {
        "records": [1000, 10**7],
        "records_per_second": [2, 300],
        "model_download_bytes": [10**8, 10**11],
        "workers": [40, 120],
        "schedule": ["Sat-Sun", None],
        "arriving_records_per_second": [0, 1],
    }
    rows = pd.MultiIndex.from_product(axes.values(), names=axes).to_frame(index=False).astype(object)
    rows = rows.where(rows.notna(), None)
    expected = [earliest_seconds(OFFICE.replace(**row)) for row in rows.to_dict("records")]
    np.testing.assert_allclose(mn.sweep(OFFICE, **axes)[EARLIEST], expected)
    held = {
        name: getattr(OFFICE, name)
        for name in ("model", "input_bytes_per_record", "start", "records_per_task")
    }
    table = rows.assign(fleet=[OFFICE.fleet] * len(rows), shared_bytes_per_second="500 Mbit/s", **held)
    np.testing.assert_allclose(mn.budget(table)[EARLIEST], expected)


def test_a_mac_with_no_rate_gives_no_earliest_finish():
    table = mn.budget({"some": OFFICE.replace(records_per_second={"M1": 2}), "none": FOUR, "all": OFFICE})
    assert table[EARLIEST].isna().tolist() == [True, True, False]
    assert table["problem"].tolist()[:2] == ["a usable worker has no rate"] * 2


def test_the_finding_says_when_rates_within_their_error_could_be_on_time():
    s = FOUR.replace(records_per_second=1)

    def finding(share, **changes):
        result = bound(s.replace(deadline_seconds=share * earliest_seconds(s), **changes))
        assert result.verdict == "too slow"
        return result.finding

    assert finding(0.9).endswith("Rates may be off by 10%, so it could still be on time")
    assert "could still" not in finding(0.86) + finding(0.9, throughput_error=0)


def test_it_holds_on_a_night_when_only_the_fastest_macs_share_a_slow_link():
    s = mn.read_scenario(ROOT / "data/scenarios/three_sites.toml").replace(**EXACT)
    fleet = s.fleet
    in_lisbon = pd.Series(s.hosts.records_per_second)[fleet["site"] == "lisbon"]
    lucky = s.replace(fleet=fleet.drop(in_lisbon.nsmallest(14).index), attendance=1)
    lucky_seconds = mn.forecast(lucky, 1).runs["finish_seconds"].item()
    assert earliest_seconds(s) <= lucky_seconds < 0.85 * earliest_seconds(s.replace(attendance=1))
