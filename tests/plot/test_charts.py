import io
from itertools import combinations
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from PIL import Image

import minions_nb as mn
from minions_nb.basics import human
from minions_nb.deadline.inverse import finish_by_macs
from minions_nb.deadline.on_time import ON_TIME_ODDS
from minions_nb.plot import scales, style
from minions_nb.plot.redrawing import LiveCanvas
from tests.common import AWKWARD_NAMES, BOUND, EARLIEST, FOUR, OFFICE, ROOT, refused

plot = mn.plot
LOAD, STAGE = (
    mn.loads.burst(2, 20),
    mn.Stage("embed", 0.5, 1, 64, replica_memory_bytes="2 GiB", startup_seconds=20),
)
GRID = mn.sweep(FOUR, records=["1M", "10M", "100M"], shared_bytes_per_second=["100 MB/s", "1 GB/s"])
AXES = "records", "shared_bytes_per_second"
MANY = pd.DataFrame({"host": range(5000), "available_memory_bytes": np.arange(1, 5001) * 10**7})
MIXED = pd.DataFrame({"host": range(9000), "memory": [8, 128] * 4500, "chip": ["M1", "M2", "Intel"] * 3000})
RATED = FOUR.replace(records_per_second=100, deadline_seconds="1 h")
ARRIVING = RATED.replace(arriving_records_per_second=300)
# The four Macs that have the model finish long before the others could download it.
FEW_CACHED = RATED.replace(
    available_memory_bytes="32 GB",
    workers=200,
    cached_workers=4,
    model_download_bytes="15 GB",
    records=600_000,
    input_bytes_per_record=10,
    vector_dimensions=8,
)
WEEKS = RATED.replace(
    records="200M",
    schedule="Mon-Fri 19:00-07:00; Sat-Sun",
    start="2027-01-08 19:00",
    deadline_seconds="14d",
    records_per_second=50,
)
SITES = mn.read_scenario(ROOT / "data/scenarios/three_sites.toml")
SCHEDULES = ["always", "Mon-Fri 19:00-07:00; Sat-Sun", "Sat-Sun", "never"]
NEVER_GRID = mn.sweep(ARRIVING, throughput_scale=[0.5, 1, 2, 4], schedule=SCHEDULES)
FLEETS = {
    name: pd.DataFrame({"host": ["a", "b"], "memory": memory, "records_per_second": [100, rate]})
    for name, memory, rate in (("rated", 32, 100), ("unrated", 32, None), ("small", 4, 100))
}
UNRATED_GRID = mn.sweep(FOUR.replace(fleet=FLEETS["rated"]), records=["1M", "2M"], fleet=FLEETS)


def odds_grid():
    return mn.sweep(RATED, odds=True, runs=20, records=["1M", "1.3M", "2M"], throughput_scale=[1, 2])


def queue(count, **fields):
    """Every seventh job is too large for the Macs."""
    jobs = {
        f"team {n} embeddings of the whole support archive": RATED.replace(
            records="900M" if n % 7 == 6 else "200k", **{"deadline_seconds": 3600 * (n + 1)} | fields
        )
        for n in range(count)
    }
    return mn.plan(jobs, runs=4)


PLANS = {
    "plan": lambda: plot.plan(queue(4)),
    "plan of 20": lambda: plot.plan(queue(20)),
    "plan with no deadline": lambda: plot.plan(queue(1, deadline_seconds=None)),
    "plan of an hourly job": lambda: plot.plan(queue(1, every_seconds="1h", start="2027-01-08 19:00")),
    "plan that keeps nothing": lambda: plot.plan(queue(2, schedule="never")),
}
CHARTS = {
    **PLANS,
    "sites": lambda **k: plot.sites(mn.forecast(SITES, 4), **k),
    "headroom with a KV cache": lambda **k: plot.headroom(SITES.replace(concurrent_records=20), **k),
    "sensitivity with sites": lambda **k: plot.sensitivity(SITES, **k),
    "sweep that never finishes": lambda **k: plot.sweep(NEVER_GRID, "schedule", "throughput_scale", **k),
    "lines that never finish": lambda **k: plot.sweep(NEVER_GRID, **k),
    "sweep with no rate": lambda **k: plot.sweep(UNRATED_GRID, "records", "fleet", value=EARLIEST, **k),
    "sweep of odds": lambda **k: plot.sweep(odds_grid(), "records", "throughput_scale", **k),
    "lines of odds": lambda **k: plot.sweep(odds_grid(), **k),
    "sensitivity of the office": lambda **k: plot.sensitivity(OFFICE, **k),
    "sensitivity with no end": lambda **k: plot.sensitivity(ARRIVING, **k),
    "bound with few cached": lambda **k: plot.bound(FEW_CACHED, **k),
    "times with few cached": lambda **k: plot.times(mn.forecast(FEW_CACHED, 10), **k),
    "burndown of weeks": lambda **k: plot.burndown(mn.forecast(WEEKS, 10), **k),
    "burndown that falls behind": lambda **k: plot.burndown(
        mn.forecast(ARRIVING.replace(throughput_scale=0.5), 10), **k
    ),
    "headroom": lambda **k: plot.headroom(OFFICE, **k),
    "headroom of 5,000": lambda **k: plot.headroom(FOUR.replace(fleet=MANY), **k),
    "headroom of mixed Macs": lambda **k: plot.headroom(FOUR.replace(fleet=MIXED), **k),
    "fleet by chip": lambda **k: plot.fleet(FOUR.replace(fleet=MIXED), **k),
    "headroom with no fit": lambda **k: plot.headroom(FOUR.replace(model_resident_bytes="1 TB"), **k),
    "transfer": lambda **k: plot.transfer(FOUR, **k),
    "bound": lambda **k: plot.bound(FOUR.replace(deadline_seconds=150), **k),
    "budget": lambda: plot.budget(OFFICE),
    "sweep": lambda **k: plot.sweep(GRID, "records", "shared_bytes_per_second", "10 min", **k),
    "sweep of many": lambda **k: plot.sweep(
        mn.sweep(FOUR, records=np.geomspace(1e3, 1e9, 200).astype(int), vector_dimensions=range(1, 4000, 99)),
        deadline_seconds="1 h",
        current=FOUR,
        **k,
    ),
    "sweep with the current scenario": lambda **k: plot.sweep(GRID, *AXES, current=FOUR, **k),
    "sweep as lines": lambda **k: plot.sweep(GRID, "records", deadline_seconds=600, **k),
    "sensitivity": lambda **k: plot.sensitivity(FOUR, **k),
    "fleet": lambda **k: plot.fleet(OFFICE, ["e5-small-v2", mn.Model("large", "28 GB", "28 GB", 8)], **k),
    "placement": lambda **k: plot.placement(
        mn.place(OFFICE.fleet, {"bundle_per_worker": {"GPU": 1}}, 8), **k
    ),
    "trace": lambda: plot.trace(mn.simulate(LOAD, STAGE, mn.PID(), mn.Limits(memory_bytes="64 GiB"))),
    "responses": lambda: plot.responses(
        {f"kp {kp}": mn.simulate(LOAD, STAGE, mn.PID(kp=kp)) for kp in (0.002, 0.08)}
    ),
    "policies": lambda **k: plot.policies(mn.compare(LOAD, STAGE, [mn.PID(), mn.HPA()]), 60, **k),
    "frontier": lambda **k: plot.frontier(mn.tune(LOAD, STAGE, mn.PID, 60, trials=32), **k),
    "burndown": lambda **k: plot.burndown(mn.forecast(OFFICE, 10), **k),
    "times": lambda **k: plot.times(mn.forecast(OFFICE, 10), **k),
    "actions": lambda **k: plot.actions(mn.rank(OFFICE, {"Dock them": {"schedule": "always"}}, 10), **k),
    "times of months": lambda **k: plot.times(
        FOUR.replace(records_per_second=0.01, deadline_seconds="120d"), **k
    ),
    "times of an instant": lambda **k: plot.times(
        FOUR.replace(records=100, records_per_second=1e4, cached_workers=4), **k
    ),
    "macs": lambda **k: plot.macs(FOUR.replace(records_per_second=100), **k),
}


def texts(figure):
    return [text for text in figure.findobj(Text) if text.get_visible() and text.get_text()]


def line(chart, label):
    return next(line for ax in chart.figure.axes for line in ax.lines if line.get_label() == label)


def test_every_chart_is_covered():
    assert set(plot.__all__) <= CHARTS.keys()


@pytest.mark.parametrize("name", CHARTS)
def test_no_text_is_clipped_or_collides_and_no_global_state_changes(name):
    before = dict(dict.items(mpl.rcParams))
    chart = CHARTS[name]()
    chart.render("png", 96)
    assert dict(dict.items(mpl.rcParams)) == before
    assert chart.figure.get_suptitle().replace("\n", " ") == chart.finding
    boxes = {text: text.get_window_extent().padded(-1) for text in texts(chart.figure)}
    assert [t for t, box in boxes.items() if chart.figure.bbox.count_contains(box.corners()) < 4] == []
    assert [(a, b) for a, b in combinations(boxes, 2) if boxes[a].overlaps(boxes[b])] == []


@pytest.mark.parametrize("name", CHARTS.keys() - {"budget", "responses", "trace", *PLANS})
def test_it_draws_on_a_users_axes(name):
    ax = Figure().add_subplot()
    chart = CHARTS[name](ax=ax)
    assert chart.figure is ax.figure and (ax.collections or ax.lines)


def test_a_plan_marks_each_rounds_deadline_and_says_where_the_other_jobs_went():
    jobs = {
        "nightly": RATED.replace(records="200k", every_seconds="1d", deadline_seconds="12h"),
        "huge": RATED.replace(records="900M", api_price_per_record=1e-6, currency="$"),
    }
    chart = plot.plan(mn.plan(jobs, runs=4))
    assert list(line(chart, "nightly due").get_xdata()) == [(12 + 24 * day) * 3600 for day in range(7)]
    assert "Not on the Macs. Send to an API, for $900.00" in [text.get_text() for text in texts(chart.figure)]


def test_a_plan_stacks_its_jobs():
    result = queue(4)
    top = plot.plan(result).figure.axes[0].patches[-1].get_xy()[:, 1].max()
    assert top == pytest.approx(result.calendar.sum(axis=1).max())


@pytest.mark.parametrize(
    ("start", "fields", "ticks"),
    [
        ("2027-01-05 19:00-05:00", {"records": "30M"}, {0: "Wed 00:00", 6: "Wed 06:00"}),
        ("2027-03-26 19:00-05:00", {"records": "130M"}, {24: "Sun 2027-03-28", 47: "Mon 2027-03-29"}),
    ],
)
def test_the_calendar_is_on_the_clock_of_the_time_zone(start, fields, ticks):
    s = RATED.replace(start=start, timezone="Europe/London", **fields)
    shown = dict(plot.burndown(mn.forecast(s, 1)).parts[0].panel.x.ticks)
    assert {hours: shown.get(hours * 3600) for hours in ticks} == ticks


def test_headroom_bars_are_the_macs_memory():
    chart = plot.headroom(FOUR.replace(available_memory_bytes=["12 GB", "5 GB"]))
    assert [path.vertices[:, 0].max() for path in chart.figure.axes[0].collections[0].get_paths()] == [
        5e9,
        12e9,
    ]
    assert chart.finding == "1 of 2 Macs can take the model, with at least 5.59 GiB to spare"


def test_one_candidate_is_shown_by_chip():
    chart = CHARTS["fleet by chip"]()
    assert chart.data.loc[["Intel", "M1"]].values.tolist() == [
        [0, 0, 0, 0, 3000, 0],
        [1500, 1500, 0, 0, 0, 0],
    ]
    assert chart.finding == "3,000 of 9,000 Macs can take the model, which needs 5.59 GiB"


def test_sweep_lines_are_the_bound():
    chart = CHARTS["sweep as lines"]()
    np.testing.assert_allclose(line(chart, "100000000").get_ydata(), [210.72, 667.2, 5232])
    assert chart.finding == "Transfers alone miss the 10 min deadline in 2 of 6 cases"


def test_other_swept_fields_show_their_worst_case():
    grid = mn.sweep(FOUR, records=[1, 10**6], vector_dimensions=[1, 768], cached_workers=[4, 0])
    assert plot.sweep(grid, "records", "vector_dimensions").data[BOUND].max() == 210.72


@pytest.mark.parametrize(
    ("deadline_seconds", "start"),
    [(300, "Not ruled out"), (91, "Use fewer Macs"), (90, "Ruled out"), (None, "Moving")],
)
def test_a_bound_is_never_a_finish_time(deadline_seconds, start):
    finding = plot.bound(FOUR.replace(deadline_seconds=deadline_seconds)).finding
    assert finding.startswith(start) and "at least" in finding


def test_the_text_form_follows_the_data_but_not_its_last_bits():
    def text(rate):
        return repr(plot.bound(FOUR.replace(shared_bytes_per_second=rate)))

    assert text(1e8) == text(np.nextafter(1e8, 0)) != text(1.0001e8)


def test_saving(tmp_path):
    chart = plot.bound(FOUR)
    assert Image.open(chart.save(tmp_path / "c.png")).size == (1920, 1080)
    assert chart.save(tmp_path / "c.pdf").read_bytes().startswith(b"%PDF")
    assert chart.save(tmp_path / "c.svg").read_bytes() == plot.bound(FOUR).render("svg")
    assert pd.read_csv(chart.save(tmp_path / "c.csv"))["transfer_bytes"].sum() == 21_072_000_000
    with refused("saves as"):
        chart.save(tmp_path / "c.jpg")


def test_users_text_stays_text():
    chart = plot.headroom(FOUR.replace(fleet=pd.DataFrame({"host": AWKWARD_NAMES, "memory": 16})))
    svg = chart.render("svg").decode()
    assert all(f">{name.replace('<', '&lt;').replace('>', '&gt;')}</text>" in svg for name in AWKWARD_NAMES)
    hosts = pd.read_csv(io.BytesIO(chart.render("csv")))["host"].tolist()
    assert hosts == [name.replace("=1", "'=1") for name in AWKWARD_NAMES]


@pytest.mark.skipif(len(style._settings()["font.family"]) < 2, reason="no font for Chinese is installed")
def test_chinese_labels_are_letters_not_boxes():
    def picture(host):
        return plot.headroom(FOUR.replace(fleet=pd.DataFrame({"host": [host], "memory": 16}))).render("png")

    assert picture("北京") != picture("上海")


def test_a_filtered_grid_has_no_impossible_cases():
    chart = plot.sweep(GRID.head(3), "records", "shared_bytes_per_second", 600)
    assert chart.finding == "Transfers alone miss the 10 min deadline in 1 of 3 cases"
    assert "impossible" not in [text.get_text() for text in texts(chart.figure)]


def test_a_ranking_that_was_saved_and_read_back_has_its_finding():
    table = mn.rank(FOUR.replace(records_per_second=100), {"Fewer": {"records": 5}})
    assert (
        plot.actions(pd.read_csv(io.StringIO(table.to_csv()), index_col=0)).finding
        == plot.actions(table).finding
    )


def test_the_weekend_is_not_office_hours():
    shaded = plot.burndown(mn.forecast(OFFICE, 2)).figure.axes[0].collections[0].get_paths()
    assert min(path.vertices[:, 0].min() for path in shaded) == 60 * 3600  # Friday 19:00 to Monday 07:00


def test_office_hours_are_when_the_schedules_take_macs_away():
    s = FOUR.replace(records_per_second=1, schedule="Tue-Sun; Mon 00:00-09:00, 18:00-24:00")
    [shaded] = plot.burndown(s).figure.axes[0].collections[0].get_paths()
    assert set(shaded.vertices[:, 0]) == {9 * 3600, 18 * 3600}


def test_a_notebooks_picture_has_two_pixels_a_point():
    png, metadata = plot.bound(FOUR)._repr_png_()
    assert Image.open(io.BytesIO(png)).width == 2 * metadata["width"]


ODD = "a\x00\x08\x1b\uffffz"
ODD_STAGE = mn.Stage(ODD, 0.5, 1, 64)
WITH_ODD_TEXT = {
    "host": lambda: plot.headroom(FOUR.replace(fleet=pd.DataFrame({"host": [ODD], "memory": 16}))),
    "stage": lambda: plot.trace(mn.simulate(LOAD, ODD_STAGE, mn.PID())),
    "model": lambda: plot.fleet(OFFICE, [mn.Model(ODD, "1 GB", "1 GB", 8), "e5-small-v2"]),
    "action": lambda: plot.actions(mn.rank(FOUR.replace(records_per_second=100), {ODD: {"records": 5}})),
    "footer": lambda: plot.sweep(GRID.assign(held=ODD)),
    "line": lambda: plot.sweep(GRID.assign(model=[ODD, "b"] * 3), "records", by="model"),
}


@pytest.mark.parametrize("name", WITH_ODD_TEXT)
def test_a_control_character_leaves_valid_svg(name):
    chart = WITH_ODD_TEXT[name]()
    with style.styled():
        live = LiveCanvas([part.panel for part in chart.parts]).svg(chart.parts, chart.finding, chart.footer)
    for svg in (live, chart.render("svg")):
        assert "a\ufffd\ufffd\ufffd\ufffdz" in "".join(ElementTree.fromstring(svg).itertext())


def test_a_sweep_keeps_its_deadline_and_footer_through_a_merge():
    grid = GRID.assign(deadline_seconds=600.0, held=pd.Categorical(["With a test."] * 6))
    merged = grid.merge(pd.DataFrame({"records": [10**6, 10**7, 10**8], "note": list("abc")}))
    chart = plot.sweep(merged, *AXES)
    assert chart.finding == "Transfers alone miss the 10 min deadline in 2 of 6 cases"
    assert chart.footer.endswith("With a test.")
    assert plot.sweep(merged, *AXES, "1 h").finding == "Transfers alone miss the 1 h deadline in 1 of 6 cases"


def test_a_sweep_without_those_columns_gives_its_range():
    grid = GRID[[*AXES, BOUND]]
    grid.attrs = {"deadline_seconds": 600, "held": "Stale."}
    chart = plot.sweep(grid)
    assert chart.finding == "Least transfer time runs from 21.1 s to 1.45 h over these 6 cases"
    assert "Stale" not in chart.footer


def test_each_row_is_judged_against_its_own_deadline():
    grid = mn.sweep(FOUR, records=["1M", "10M"], deadline_seconds=[100, 300, 900])  # 211 s and 667 s
    for axes in ({"y": "deadline_seconds"}, {"by": "deadline_seconds"}):
        finding = plot.sweep(grid, "records", **axes).finding
        assert finding == "Transfers alone miss the case's own deadline in 3 of 6 cases"
    assert list(line(plot.sweep(grid, "deadline_seconds"), "deadline").get_ydata()) == [100, 300, 900]


def test_the_border_runs_between_cases_that_miss_and_cases_that_meet():
    border = line(plot.sweep(GRID, *AXES, "1 h"), "limit").get_xydata()
    assert set(map(tuple, border[~np.isnan(border[:, 0])])) == {(1.5, -0.5), (1.5, 0.5), (2.5, 0.5)}


def test_the_colour_bar_has_the_heat_maps_scale():
    [ax] = plot.sweep(GRID, *AXES).figure.axes
    [bar], norm = ax.child_axes, ax.collections[0].norm
    assert bar.get_ylim() == pytest.approx((norm.vmin, norm.vmax)) == (10, 6 * 3600)


def test_the_current_scenario_is_marked_between_the_swept_values():
    chart = plot.sweep(GRID, *AXES, current=FOUR.replace(records="55M", shared_bytes_per_second="1 GB/s"))
    assert line(chart, "current").get_xydata().tolist() == [[1.5, 1]]
    assert "current scenario" in [text.get_text() for text in chart.figure.axes[0].get_legend().texts]
    outside = plot.sweep(GRID, *AXES, current=FOUR.replace(records=5))
    assert "is outside the swept values" in outside.footer and not outside.figure.axes[0].lines


def test_a_reason_that_the_chart_does_not_know_is_shown_as_it_is(monkeypatch):
    table = mn.headroom(FOUR).assign(fits=False, reason=pd.Categorical(["on loan"] * 4))
    monkeypatch.setattr("minions_nb.plot.sizing.hosts.headroom", lambda _: table)
    chart = plot.headroom(FOUR)
    assert chart.finding.endswith("each is on loan")
    assert "on loan" in [text.get_text() for text in texts(chart.figure)]


@pytest.mark.parametrize(
    ("axis", "ticks"),
    [
        (scales.linear("", 20e9, human.memory), "0, 4 GiB, 8 GiB, 12 GiB, 16 GiB, 20 GiB"),
        (scales.linear("", 8000, human.duration), "0, 30 min, 1 h, 1.5 h, 2 h, 2.5 h"),
        (scales.linear("", 60 * 86400, human.duration), "0, 20 days, 40 days, 60 days"),
        (scales.linear("", 7e6, human.link), "0, 20 Mbit/s, 40 Mbit/s, 60 Mbit/s"),
        (scales.fitting("", [-3e9, 1e9], human.memory), "-3 GiB, -2 GiB, -1 GiB, 0, 1 GiB"),
        (scales.logarithmic("", [2e5, 9e6], human.link), "1 Mbit/s, 10 Mbit/s, 100 Mbit/s"),
        (scales.coarse("", 31), "0, 20, 40"),
        (scales.whole("", 1), "0, 1, 2, 3, 4, 5"),
    ],
)
def test_ticks_are_round(axis, ticks):
    assert ", ".join(text for _, text in axis.ticks) == ticks


def test_axes_hold_their_values_and_move_in_coarse_steps():
    values = np.geomspace(1e-3, 1e17, 2000)
    for make in (
        lambda value: scales.linear("", value),
        lambda value: scales.linear("", value, human.duration),
        lambda value: scales.coarse("", value),
        lambda value: scales.logarithmic("", [1e-3, value]),
    ):
        axes = [make(value) for value in values]
        assert all(
            axis.low <= value <= axis.high * (1 + 1e-9) for axis, value in zip(axes, values, strict=True)
        )
        assert len(set(axes)) < 200


def test_a_sweep_with_a_throughput_draws_the_earliest_finish():
    grid = mn.sweep(RATED.replace(available_memory_bytes="8 GB"), workers=[1, 2, 4])
    chart = plot.sweep(grid)
    assert list(chart.figure.axes[0].lines[0].get_ydata()) == grid[EARLIEST].tolist()
    assert chart.finding.endswith("earliest finish misses the 1 h deadline in 2 of 3 cases")
    assert "compute is not included" not in chart.footer
    assert plot.sweep(grid, value=BOUND).finding.startswith("If every Mac downloads the model")


def test_cases_that_never_finish_are_marked_and_missed():
    never = np.isinf(NEVER_GRID[EARLIEST]).sum()
    heat_map, lines = CHARTS["sweep that never finishes"](), CHARTS["lines that never finish"]()
    assert [text.get_text() for text in heat_map.figure.axes[0].texts].count("never") == never > 4
    assert heat_map.finding.endswith(f"in {never} the job never finishes")
    assert list(line(lines, "never").get_xdata()) == [0.5]


def test_a_missing_rate_is_not_impossible():
    chart = plot.sweep(UNRATED_GRID)
    assert BOUND in chart.data and "a usable Mac has no rate in 2 rows" in chart.footer
    assert EARLIEST in plot.sweep(UNRATED_GRID.query("fleet != 'unrated'")).data
    chart = CHARTS["sweep with no rate"]()
    assert chart.finding.endswith("2 are impossible; 2 have no rate")
    assert [text.get_text() for text in chart.figure.axes[0].texts][2:] == ["no rate"] * 2 + [
        "impossible"
    ] * 2


def test_the_odds_and_p90_miss_in_the_cases_that_are_not_on_time():
    grid = odds_grid()
    chart, count = plot.sweep(grid), (grid["verdict"] != "on time").sum()
    assert list(chart.figure.axes[0].lines[0].get_ydata()) == grid["on_time_probability"][::2].tolist()
    assert list(chart.figure.axes[0].lines[-1].get_ydata()) == [ON_TIME_ODDS] * 2
    assert chart.finding.endswith(f"below the 90% line in {count} of 6 cases")
    p90 = plot.sweep(grid, deadline_seconds="1 h")
    assert p90.finding == f"The P90 finish misses the 1 h deadline in {count} of 6 cases"
    with refused("the sweep's own deadline"):
        plot.sweep(grid, deadline_seconds="2 h", value="on_time_probability")


def test_the_link_is_not_what_matters_most_to_the_office():
    chart = plot.sensitivity(OFFICE)
    assert "link" not in chart.finding and "earliest finish" in chart.finding
    assert chart.figure.axes[0].lines[0].get_xdata()[0] == mn.budget(OFFICE)[EARLIEST].item()


def test_a_swing_that_never_ends_runs_to_the_edge():
    chart = plot.sensitivity(ARRIVING)
    [ax] = chart.figure.axes
    assert chart.finding.endswith("and never")
    assert ax.collections[0].get_paths()[0].vertices[:, 0].max() == ax.get_xlim()[1]


@pytest.mark.parametrize("draw", [plot.bound, plot.budget, plot.times])
def test_no_run_beats_a_time_that_is_worded_at_least(draw):
    chart, soonest = draw(FEW_CACHED), mn.forecast(FEW_CACHED, 10).runs["finish_seconds"].min()
    labels = [text for text in chart.figure.axes[-1].texts if "at least" in text.get_text()]
    assert labels and all(text.get_position()[0] <= soonest for text in labels)
    budget = mn.budget(FEW_CACHED).iloc[0]
    assert budget[BOUND] > soonest and f"at least {human.duration(budget[BOUND])}" not in chart.finding
    assert "fewer Macs" not in chart.finding and (chart.data == budget[EARLIEST]).any(axis=None)


def test_times_names_the_task_size_and_a_second_cause():
    assert plot.times(RATED.replace(records_per_task="1M")).finding.startswith("The size of a task holds")
    slow_link = RATED.replace(shared_bytes_per_second="100 kB/s")
    assert "also miss" not in plot.times(slow_link).finding
    finding = plot.times(slow_link.replace(throughput_scale=0.5)).finding
    assert finding.startswith("The link") and finding.endswith("at 1.39 h, would also miss the deadline")


def test_a_dated_forecast_has_its_dates_and_assumptions():
    chart = plot.burndown(mn.forecast(WEEKS.replace(throughput_scale=1.1), 10))
    assert chart.parts[0].panel.x.ticks[0] == (5 * 3600, "Sat 2027-01-09")
    assert all(words in chart.footer for words in ("× 1.1", "off by 10%", "2027-01-08 19:00", "10 runs"))


def test_actions_never_promise():
    chart = plot.actions(mn.rank(RATED, {"Fewer": {"records": 5}}, 10))
    assert chart.finding.endswith("every run on time)")


def test_macs_draws_a_table_and_agrees_with_the_forecast():
    table, chart = finish_by_macs(RATED, 20), plot.macs(RATED)
    assert list(line(plot.macs(table), "P90").get_ydata()) == table["p90_seconds"].tolist()
    expected = mn.forecast(RATED).summary[["p50_seconds", "p90_seconds"]].tolist()
    assert [line(chart, name).get_ydata()[-1] for name in ("P50", "P90")] == pytest.approx(
        expected, rel=0.005
    )
    assert "20 runs" in chart.footer and "1 run." in plot.macs(RATED.replace(throughput_error=0)).footer
