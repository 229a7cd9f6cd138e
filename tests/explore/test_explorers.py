import asyncio
import io
import time
from base64 import b64decode
from collections import Counter
from xml.etree import ElementTree

import pandas as pd
import pytest
from PIL import Image

import minions_nb as mn
from minions_nb.explore.controls import Choice, Entry
from tests.common import BOUND, FOUR, OFFICE, refused

TIMED = FOUR.replace(deadline_seconds="10 min")
SMALL_OFFICE = OFFICE.replace(records="4M")
RATED = FOUR.replace(records_per_second=97, start="Fri 19:00", deadline_seconds="50 min")
STAGE = mn.Stage("embed", 0.5, 1, 64, replica_memory_bytes="2 GiB", startup_seconds=20)
GROUP = {"bundle_per_worker": {"GPU": 0.5, "CPU": 2}}
QUEUE = {name: RATED.replace(records="100k", deadline_seconds=f"{n + 1}h") for n, name in enumerate("abc")}
LOAD = mn.loads.burst(2, 20)


def placement_chart(e):
    value = {name: control.value for name, control in e.controls.items()}
    config = {
        "bundle_per_worker": {name: value[name] for name in ("GPU", "CPU", "memory")},
        "strategy": value["strategy"],
    }
    return mn.plot.placement(mn.place(OFFICE.fleet, config, value["tensor_parallel_size"]))


def sweep_chart(e):
    x, y = e.controls["x"].value, e.controls["y"].value
    return mn.plot.sweep(mn.sweep(e.scenario, **{name: e.chart.data[name].unique() for name in (x, y)}), x, y)


# Each explorer, and the static chart of its current inputs.
EXPLORERS = {
    "budget": (lambda: mn.explore.budget(TIMED), lambda e: mn.plot.budget(e.scenario)),
    "headroom": (lambda: mn.explore.headroom(OFFICE), lambda e: mn.plot.headroom(e.scenario)),
    "fleet": (lambda: mn.explore.fleet(OFFICE), lambda e: mn.plot.headroom(e.scenario)),
    "placement": (lambda: mn.explore.placement(OFFICE.fleet, GROUP, 4), placement_chart),
    "sweep": (lambda: mn.explore.sweep(TIMED), sweep_chart),
    "forecast": (
        lambda: mn.explore.forecast(SMALL_OFFICE, runs=4),
        lambda e: mn.plot.burndown(mn.forecast(e.scenario, 4)),
    ),
    "plan": (
        lambda: mn.explore.plan(QUEUE, runs=4),
        lambda e: mn.plot.plan(mn.plan(e.scenarios, e.order, 4)),
    ),
    "scaling": (
        lambda: mn.explore.scaling(LOAD, STAGE),
        lambda e: mn.plot.trace(mn.simulate(e.load, STAGE, e.policy, e.limits)),
    ),
}
TYPED = {"start": "Mon 08:00", "schedule": "Sat-Sun"}


def shapes(svg):
    """Each text, outline, marker and image of an SVG, with where it is."""
    drawn = [
        e for e in ElementTree.fromstring(svg).iter() if e.tag.endswith(("text", "path", "use", "image"))
    ]
    where = ("d", "x", "y", "transform", "style")
    return Counter(
        ((e.text or "").strip(), *map(e.get, where))
        for e in drawn
        if "id" not in e.attrib or e.tag.endswith("image")
    )


def test_every_explorer_is_covered():
    assert EXPLORERS.keys() == set(mn.explore.__all__)


@pytest.mark.parametrize("name", EXPLORERS)
def test_every_control_redraws_the_chart_of_the_new_inputs(name):
    make, static = EXPLORERS[name]
    for field in make().controls:
        explorer = make()
        control, before = explorer.controls[field], explorer.image.value
        if isinstance(control, Choice):
            control.dropdown.value = list(control.options)[2]
        elif not isinstance(control, Entry):
            control.value = OFFICE.fleet.head(9)
        elif field in TYPED:
            control.text.value = TYPED[field]
        else:
            third = control.slider.max // 3
            control.slider.value = third if abs(control.slider.value - third) > 1 else 2 * third
        assert explorer.error is None, field
        assert explorer.chart.data.equals(static(explorer).data), field
        holders = [getattr(explorer, part, None) for part in ("scenario", "policy", "limits")]
        if isinstance(control, Entry) and field != "load_scale" and name != "placement":
            assert [getattr(one, field) for one in holders if hasattr(one, field)] == [control.value]
        assert explorer.image.value != before or explorer.status.value, field


def test_each_job_of_a_plan_keeps_its_own_changes():
    explorer = mn.explore.plan(QUEUE, runs=4)
    job, records, order = (explorer.controls[name] for name in ("job", "records", "order"))
    records.text.value = "900M"
    job.value = "b"
    assert (records.value, explorer.controls["deadline_seconds"].value) == (100_000, 7200)
    records.text.value = "many"
    assert explorer.error.startswith("b: Records")
    records.text.value = "200k"
    job.value = "a"
    assert records.value == 900_000_000 and ">a: Not on time" in explorer.status.value
    assert [s.records for s in explorer.scenarios.values()] == [900_000_000, 200_000, 100_000]
    order.value = "b"
    order.value = "c"
    assert list(explorer.plan.table["where"].items()) == [("c", "Macs"), ("b", "Macs"), ("a", "nowhere")]
    order.value = None
    assert list(explorer.plan.table.index) == ["a", "b", "c"]


@pytest.mark.parametrize("name", EXPLORERS)
def test_the_live_picture_is_the_charts_picture(name):
    explorer = EXPLORERS[name][0]()
    control = next(control for control in explorer.controls.values() if isinstance(control, Entry))
    for step in (-9, 1, 1):
        control.slider.value += step
    live, fresh = shapes(explorer.image.value), shapes(explorer.chart.render("svg", 96))
    assert live == fresh


def test_a_reader_with_no_kernel_gets_a_picture_that_is_sharp_at_twice_the_scale():
    data, metadata = mn.explore.budget(FOUR)._repr_mimebundle_()
    assert Image.open(io.BytesIO(b64decode(data["image/png"]))).width == 2 * metadata["image/png"]["width"]
    assert "image/svg+xml" not in data  # nbval would compare it


def test_a_typed_value_reaches_the_plotted_data():
    explorer = mn.explore.budget(FOUR)
    control = explorer.controls["shared_bytes_per_second"]
    control.text.value = "500 Mbps"
    assert (control.value, control.text.value) == (62_500_000, "500 Mbit/s")
    assert explorer.chart.data[BOUND].iloc[0] == explorer.figure.axes[1].lines[-1].get_xdata()[0] == 337.152
    assert explorer.scenario == FOUR.replace(shared_bytes_per_second="500 Mbit/s")


@pytest.mark.parametrize(
    ("field", "typed", "message"),
    [
        ("cached_workers", "9", "more than the 4 workers"),
        ("records", "<b>", "cannot read"),
        ("records", "1e30", "int64"),
    ],
)
def test_an_impossible_input_shows_its_message_and_no_stale_picture(field, typed, message):
    explorer = mn.explore.budget(FOUR)
    explorer.controls[field].text.value = typed
    assert message in explorer.message.value and "<b>" not in explorer.message.value
    assert (explorer.image.value, explorer.figure) == (b"", None)
    explorer.controls[field].value = 2
    assert explorer.image.value and not explorer.message.value


def test_another_model_brings_its_own_size():
    explorer = mn.explore.fleet(OFFICE)
    explorer.controls["model_resident_bytes"].value = "20 GB"
    explorer.controls["model"].dropdown.value = "intfloat/e5-small-v2"
    assert (
        explorer.controls["model_resident_bytes"].value
        == explorer.scenario.model_resident_bytes
        == 133_466_304
    )


@pytest.mark.parametrize("make", [mn.explore.budget, mn.explore.sweep])
@pytest.mark.parametrize(
    ("name", "value"), [("throughput_scale", 3), ("workers", 2), ("schedule", "Sat-Sun")]
)
def test_with_a_throughput_the_macs_move_the_chart(make, name, value):
    explorer = make(RATED)
    before = explorer.image.value
    explorer.controls[name].value = value
    assert explorer.error is None and explorer.image.value != before
    assert name not in make(FOUR).controls or (make, name) == (mn.explore.sweep, "workers")


@pytest.mark.parametrize("s", [RATED, SMALL_OFFICE], ids=["sizes", "fleet"])
@pytest.mark.parametrize("axis", ["throughput_scale", "workers", "schedule"])
def test_the_macs_can_be_either_axis(s, axis):
    for axes in ((axis, "records"), ("records", axis)):
        assert mn.explore.sweep(s, *axes).chart.data[axis].nunique() > 3


def test_a_schedule_axis_marks_the_scenario_or_says_why_not():
    assert "is marked" in mn.explore.sweep(RATED, "records", "schedule").chart.footer
    explorer = mn.explore.sweep(SMALL_OFFICE, "records", "schedule")
    explorer.controls["records"].value = "5M"
    assert "type a schedule" in explorer.status.value and "outside" not in explorer.chart.footer


def test_the_default_axes_are_those_that_matter():
    def up(s):
        return mn.explore.sweep(s).controls["y"].value

    assert up(RATED) == "throughput_scale"
    assert up(RATED.replace(records_per_second=1e6)) == up(FOUR) == "shared_bytes_per_second"


@pytest.mark.parametrize(
    ("make", "s", "field", "advice"),
    [
        (mn.explore.budget, FOUR, "schedule", "give records_per_second"),
        (mn.explore.budget, RATED, "throughput_error", "explore.forecast"),
        (mn.explore.headroom, FOUR, "records", "explore.budget"),
        (mn.explore.headroom, FOUR, "model_download_bytes", "explore.budget"),
        (mn.explore.forecast, RATED, "price_per_kwh", "cost"),
        (mn.explore.forecast, RATED, "task_timeout_seconds", "give a schedule"),
        (mn.explore.sweep, FOUR, "throughput_scale", "give records_per_second"),
    ],
)
def test_a_control_that_can_change_nothing_is_refused(make, s, field, advice):
    with refused(f"{field}: .*{advice}"):
        make(s, field)


def test_a_control_that_waits_on_another_says_so():
    explorer = mn.explore.budget(FOUR, ["records_per_second", "schedule"])
    explorer.controls["schedule"].value = "Sat-Sun"
    assert "without a throughput" in explorer.status.value
    explorer.controls["records_per_second"].value = 5
    assert explorer.status.value == ""


def test_a_hidden_move_shows_why():
    fleet = pd.DataFrame({"host": ["a", "b"], "memory": 32, "records_per_second": [50, 90]})
    explorer = mn.explore.forecast(FOUR.replace(fleet=fleet), ["records_per_second"], runs=4)
    explorer.controls["records_per_second"].value = 5
    assert "column wins" in explorer.error


def test_a_rate_can_be_typed_where_there_is_none():
    explorer = mn.explore.forecast(TIMED)
    assert "throughput" in explorer.error
    explorer.controls["records_per_second"].text.value = "97"
    assert explorer.chart.finding == repr(mn.forecast(TIMED.replace(records_per_second=97)))


def test_a_typed_day_and_the_task_size_follow_their_causes():
    explorer = mn.explore.forecast(RATED, runs=4)
    controls, task_records = explorer.controls, RATED.records_per_task
    controls["deadline_seconds"].text.value = "Mon 07:00"
    controls["start"].text.value = "Sun 07:00"
    assert explorer.scenario.deadline_seconds == 86_400
    controls["start"].text.value = "2027-01-08 19:00"
    controls["deadline_seconds"].text.value = "2027-01-09"
    assert explorer.scenario.deadline_seconds == 5 * 3600
    controls["records"].value = 1000
    assert controls["records_per_task"].value == explorer.scenario.records_per_task < task_records


@pytest.mark.parametrize("ending", ["rest", "ask", "set"])
def test_a_drag_previews_and_then_gives_the_forecasts_answer(ending):
    explorer = mn.explore.forecast(RATED)
    slider = explorer.controls["throughput_scale"].slider

    async def drag():
        slider.set_state({"value": slider.value - 1})  # as the browser does
        assert b"Preview" in bytes(explorer.image.value) and b"10 runs" in bytes(explorer.image.value)
        if ending == "rest":
            await asyncio.sleep(0.6)
        elif ending == "ask":
            assert "200 runs" in explorer.chart.footer
        else:
            slider.value -= 1
        assert b"Preview" not in bytes(explorer.image.value) and b"200 runs" in bytes(explorer.image.value)

    asyncio.run(drag())
    assert explorer.chart.finding == repr(mn.forecast(explorer.scenario)) != repr(mn.forecast(RATED))


def test_long_work_shows_progress(monkeypatch):
    monkeypatch.setattr("minions_nb.basics.running._QUIET_SECONDS", 0)
    explorer, said = mn.explore.forecast(SMALL_OFFICE), []
    explorer.status.observe(lambda change: said.append(change["new"]), "value")
    explorer.controls["records"].value = "5M"
    assert any("Forecasting" in text and "/200" in text for text in said) and said[-1] == ""


@pytest.mark.parametrize(("slow_step", "follows"), [("_canvas", True), ("make_chart", False)])
def test_only_slow_computing_makes_a_slider_wait_to_be_let_go(slow_step, follows):
    explorer = mn.explore.budget(FOUR)
    step = getattr(explorer, slow_step)
    setattr(explorer, slow_step, lambda *arguments: time.sleep(0.3) or step(*arguments))
    explorer.controls["records"].value = "2M"
    assert explorer.controls["records"].slider.continuous_update == follows
