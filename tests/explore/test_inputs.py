"""What is typed or uploaded, and what an explorer says back."""

import io
import re

import pandas as pd
import pytest

import minions_nb as mn
from minions_nb.basics.stills import WIDGET_VIEW, keep_stills
from tests.common import FOUR, GIB, OFFICE, ROOT, refused
from tests.explore.test_saving import upload

SITES = mn.read_scenario(ROOT / "data/scenarios/three_sites.toml").replace(records="5k")
SMALL = OFFICE.replace(records="1M")
RATED = FOUR.replace(records="40M", records_per_second=97, deadline_seconds="2h", attendance=0.9)


@pytest.mark.parametrize(
    ("field", "typed", "value", "note"),
    [
        ("shared_bytes_per_second", "500", 62_500_000, ""),
        ("shared_bytes_per_second", "1500", 187_500_000, ""),
        ("shared_bytes_per_second", "5 MB/s", 5_000_000, ""),
        ("model_resident_bytes", "2.5", 2.5 * GIB, ""),
        ("input_bytes_per_record", "3", 3000, ""),
        ("input_bytes_per_record", "0", 0, ""),
        ("deadline_seconds", "1,5", 5400, ""),
        ("records", "50", 50_000_000, "type '50 records'"),
        ("records", "50 records", 50, ""),
        ("records", "2000000", 2_000_000, ""),
        ("records_per_second", "200", 200, ""),
        ("attendance", "80", 0.8, ""),
        ("attendance", "0.8", 0.008, "If you meant 80%"),
        ("bytes_per_component", "2", 2, ""),
    ],
)
def test_a_bare_number_takes_the_unit_on_show(field, typed, value, note):
    explorer = mn.explore.forecast(RATED, [field], runs=1)
    explorer.controls[field].text.value = typed
    assert getattr(explorer.scenario, field) == value
    assert note in explorer.status.value if note else not explorer.status.value


def test_with_no_unit_on_show_a_bare_number_is_not_guessed_at():
    explorer = mn.explore.budget(FOUR)
    deadline = explorer.controls["deadline_seconds"]
    deadline.text.value = "12"
    assert explorer.error == "Deadline: 12 needs a unit, such as '12 h'" and deadline.text.value == "12"
    with refused("needs a unit"):
        explorer.scenario.save("never.toml")
    deadline.value = 12
    assert explorer.scenario.deadline_seconds == 12


MAKERS = {
    "budget": lambda: mn.explore.budget(SITES),
    "forecast": lambda: mn.explore.forecast(SMALL, runs=1),
    "plan": lambda: mn.explore.plan({"a": SMALL.replace(records_per_second={"M1": 2})}, runs=1),
    "scaling": lambda: mn.explore.scaling(mn.loads.steady(3, 600)),
    "placement": lambda: mn.explore.placement(OFFICE.fleet, {"bundle_per_worker": {"GPU": 1}}),
}


@pytest.mark.parametrize("name", MAKERS)
def test_a_message_names_its_control_once_and_unfolds_it(name):
    explorer = MAKERS[name]()
    for field, control in explorer.controls.items():
        if hasattr(control, "text"):
            was, control.text.value = control.value, "-3"
            assert explorer.error.count(f"{control.label}: ") == 1, explorer.error
            assert "_" not in explorer.error and field in explorer.on_show, explorer.error
            control.value = was


LACKING = {
    "no rate": (FOUR, {"records_per_second": 9}),
    "some chips": (SMALL.replace(records_per_second={"M1": 2}), {"records_per_second of other chips": 3}),
    "one token rate": (SITES.replace(output_tokens_per_second=None), {"output_tokens_per_second": 50}),
    "nothing fits": (SMALL.replace(model_resident_bytes="900 GB"), {"model_resident_bytes": "1 GB"}),
    "no zone": (SITES.replace(timezone=None, deadline_seconds="12h"), {"timezone": "Europe/London"}),
}


@pytest.mark.parametrize(("s", "supplied"), LACKING.values(), ids=LACKING)
def test_an_explorer_opens_and_offers_what_its_chart_lacks(s, supplied):
    for name in ("budget", "headroom", "fleet", "sweep"):
        assert getattr(mn.explore, name)(s).scenario == s
    forecast, plan = mn.explore.forecast(s, runs=2), mn.explore.plan({"a": s}, runs=2)
    assert forecast.error
    for explorer in (forecast, plan):
        assert explorer.scenario == s and supplied.keys() <= set(explorer.on_show)
        for name, value in supplied.items():
            explorer.controls[name].value = value
        assert explorer.error is None


@pytest.mark.parametrize("s", [FOUR, SMALL, SITES], ids=["sizes", "fleet", "completion"])
def test_the_slider_of_any_axis_is_on_show_and_moves_the_mark(s):
    def mark():
        (line,) = [line for line in explorer.figure.axes[0].lines if line.get_label() == "current"]
        return line.get_ydata()[0]

    for axis in set(mn.explore.sweep(s).controls["y"].options.values()) - {"records", "schedule"}:
        explorer = mn.explore.sweep(s)
        explorer.controls["y"].value = axis
        slider, before = explorer.controls[axis].slider, mark()
        slider.value += 1 if slider.value < slider.max else -1
        assert axis in explorer.on_show and mark() != before, axis


def test_the_map_reaches_a_typed_value():
    explorer = mn.explore.sweep(FOUR)
    explorer.controls["records"].value = 7
    assert "is marked" in explorer.chart.footer


def test_an_upload_shows_how_it_was_read_and_every_macs_reason():
    explorer = mn.explore.fleet(OFFICE.replace(records_per_second=None))
    explorer.buttons["Every Mac"].value = True
    assert explorer.sheet.value.count("<tr>") == 120
    upload(explorer, "name;RAM;Owner\nmini;16 GB;Ann\n<b>air;4 GB;Bo\nnew;;Cy\n")
    assert "RAM as memory_bytes" in explorer.status.value and "Not used: Owner" in explorer.status.value
    rows = re.findall(r"<td>(.*)</td>", explorer.sheet.value)
    assert rows[::3] == ["&lt;b&gt;air", "new", "mini"] and "yet to report its memory" in rows[5]
    upload(explorer, "name,RAM\nmini,lots\n")
    assert explorer.error.startswith("macs.csv: ") and "lots" in explorer.error


def workbook(*sheets):
    with pd.ExcelWriter(file := io.BytesIO(), engine="openpyxl") as writer:
        for name in sheets:
            pd.DataFrame({"name": ["a"], "RAM": [16]}).to_excel(writer, sheet_name=name, index=False)
    return file.getvalue()


@pytest.mark.parametrize(
    ("export", "advice", "mended"),
    [
        ("Thing,RAM\na,16\n", "heading to 'host'", "host,RAM\na,16\n"),
        ("name,Thing\na,16\n", "heading to 'memory'", "name,memory\na,16\n"),
        ("name,RAM,Disk (GB)\na,16,90\n", "to 'disk free (GB)'", "name,RAM,disk free (GB)\na,16,90\n"),
        ("name,RAM,Disk (GB)\na,16,90\n", "with '(not used)'", "name,RAM,Disk (GB) (not used)\na,16,90\n"),
        ("name,RAM,Free disk\na,16,90000\n", "'Free disk (MB)'", "name,RAM,Free disk (MB)\na,16,90000\n"),
        ("name,RAM,Memory\na,16,32\n", "keep only", "name,RAM\na,16\n"),
        (workbook("May", "June"), "only one of May, June", workbook("June")),
    ],
    ids=range(7),
)
def test_an_uploads_error_says_what_to_change_in_the_file(export, advice, mended):
    explorer, name = mn.explore.fleet(FOUR), "macs.csv" if isinstance(export, str) else "macs.xlsx"
    upload(explorer, export, name)
    assert advice in explorer.error and "=" not in explorer.error
    upload(explorer, mended, name)
    assert explorer.chart.data["fits"].tolist() == [True]


def test_the_code_on_show_makes_the_inputs_on_show():
    names = {"mn": mn}
    scaling, placement = MAKERS["scaling"](), MAKERS["placement"]()
    for name, value in {"kp": 0.7, "shape": "step", "load_scale": 2, "memory_bytes": "9 GiB"}.items():
        scaling.controls[name].value = value
    placement.controls["memory"].value = "8 GiB"
    exec(f"{scaling.code}\n{placement.code}", names)
    assert (names["policy"], names["limits"]) == (scaling.policy, scaling.limits)
    assert (
        names["load"].equals(scaling.load) and mn.PlacementGroupConfig(**names["config"]) == placement.config
    )


def test_saving_a_notebook_keeps_an_explorers_picture_and_leaves_other_widgets():
    data, metadata = mn.explore.budget(FOUR)._repr_mimebundle_()
    outputs = [{"data": dict(data), "metadata": metadata}, {"data": dict(data), "metadata": {}}]
    keep_stills({"type": "notebook", "content": {"cells": [{"outputs": outputs}, {}]}}, path="a.ipynb")
    assert [set(output["data"]) - {"image/png", "text/plain"} for output in outputs] == [set(), {WIDGET_VIEW}]
