"""What the charts of a fleet and of a placement group say of each Mac."""

import pytest
from matplotlib.colors import to_hex

import minions_nb as mn
from minions_nb.plot.style import RED
from tests.common import FOUR, OFFICE, refused

LARGE = mn.Model("large", "28 GB", "28 GB", 4096)


def words(chart):
    return [text.get_text() for text in chart.figure.axes[0].texts]


def test_grouped_macs_say_why_some_cannot_and_are_named_below():
    chart = mn.plot.headroom(OFFICE.replace(model=LARGE))
    assert "19.9 GiB spare; 1 short of disk" in words(chart)
    assert "south-pro-077 (short of disk)" in chart.footer


def test_who_can_run_has_every_mac_and_agrees_with_the_chart():
    table = mn.who_can_run(OFFICE, [None, LARGE])
    assert table.index.tolist() == OFFICE.fleet["host"].tolist()
    can = [table[name].str.startswith("yes").sum() for name in (OFFICE.model, "large")]
    assert can == mn.plot.fleet(OFFICE, [None, LARGE]).data["can run it"].tolist() == [112, 11]
    assert table.loc["north-pro-006", "large"] == "no: over the GPU limit by 1.08 GiB"


def test_no_model_is_dropped_in_silence():
    with refused("two different models are called 'large'"):
        mn.who_can_run(OFFICE, [LARGE, mn.Model("large", "1 GB", "1 GB", 8)])
    with refused("models: are tried in one scenario"):
        mn.plot.fleet({"office": OFFICE}, [LARGE])


@pytest.mark.parametrize(
    ("nodes", "config", "cell", "note"),
    [
        ([{"CPU": 10}, {"CPU": 6}], {"bundles": [{"CPU": 6}, {"CPU": 5}, {"CPU": 5}]}, "5; 4", "no room"),
        ([{"GPU": 1}] * 3, {"bundles": [{"GPU": 1}] * 2, "strategy": "STRICT_PACK"}, "2; 1", "no room"),
        ([{"GPU": 1}] * 2, {"bundles": [{"GPU": 1}] * 3}, "1; 0", "no room"),
        ([{"GPU": 2}], {"bundles": [{"GPU": x} for x in (0.4, 0.4, 0.6, 0.6)]}, "0.6; 0.6", "no one device"),
        ([{"CPU": 8}], {"bundles": [{"CPU": 1}] * 2, "strategy": "STRICT_SPREAD"}, "1; 7", "holds another"),
    ],
)
def test_a_pending_group_shows_what_stops_it_on_every_node(nodes, config, cell, note):
    chart = mn.plot.placement(mn.place(nodes, config))
    assert f"needs {cell} free" in words(chart)
    notes = [text for text in chart.figure.axes[0].texts if text.get_text().startswith(note)]
    assert [to_hex(text.get_color()) for text in notes] == [RED.lower()] * len(nodes)


def test_a_scenario_gives_ray_only_the_macs_that_it_offers():
    config = {"bundle_per_worker": {"GPU": 1}}
    assert [mn.place(s, config).copies for s in (FOUR, OFFICE, OFFICE.replace(workers=5))] == [4, 112, 4]


def test_an_axis_around_a_scenario_holds_its_own_value():
    assert mn.around(FOUR.replace(records=3), "records") == [1, 2, 3, 6, 12, 30]
    assert mn.around(FOUR, "shared_bytes_per_second", [0.5, 1]) == [5e7, 1e8]
    with refused("deadline_seconds: this scenario has no single number"):
        mn.around(FOUR, "deadline_seconds")


def test_macs_that_workers_or_a_schedule_leaves_out_keep_their_rows():
    s = OFFICE.replace(workers=3, records="100k")
    verdicts = mn.who_can_run(s)[s.model]
    assert len(verdicts) == 120 and verdicts.str.endswith("workers = 3 leaves it out").sum() == 112 - 3
    assert mn.who_can_run(OFFICE)[s.model].str.endswith("never free").sum() == 112 - 94
    for chart in (mn.plot.fleet(s), mn.plot.bound(s), mn.plot.burndown(mn.forecast(s, 2))):
        assert "Only the first 3 of the 120 Macs" in chart.footer
    assert "All 120 Macs that are listed" in mn.rank(s, runs=2).index
    assert mn.around(OFFICE, "workers", [0.5, 1, 2]) == [60, 120]


def test_a_mac_with_no_site_is_named_among_the_links():
    fleet = OFFICE.fleet.head(3).assign(site=["north", "north", None])
    s = OFFICE.replace(fleet=fleet, sites={"north": {"link_bytes_per_second": "50 Mbit/s"}})
    assert "1 Mac at no site on the shared link alone" in mn.plot.bound(s).footer
