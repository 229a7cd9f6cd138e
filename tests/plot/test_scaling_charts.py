from itertools import combinations

import numpy as np
import pytest
from matplotlib.text import Text

import minions_nb as mn
from tests.common import refused

plot = mn.plot
LOAD = mn.loads.burst(2, 20)
STAGE = mn.Stage("embed", 0.5, 1, 64, replica_memory_bytes="2 GiB", startup_seconds=20)
PARSE = mn.Stage("parse", 2, 1, 6)


def lines(chart, panel):
    """The lines of the panel whose y axis has this name, by their labels."""
    (ax,) = [ax for ax in chart.figure.axes if ax.get_ylabel() == panel]
    return {line.get_label(): line for line in ax.lines}


def heights(line):
    return set(line.get_ydata())


def assert_legible(chart):
    chart.render("png", 96)
    texts = [text for text in chart.figure.findobj(Text) if text.get_visible() and text.get_text()]
    boxes = {text: text.get_window_extent().padded(-1) for text in texts}
    assert chart.figure.get_suptitle().replace("\n", " ") == chart.finding
    assert [t for t, box in boxes.items() if chart.figure.bbox.count_contains(box.corners()) < 4] == []
    assert [(a, b) for a, b in combinations(boxes, 2) if boxes[a].overlaps(boxes[b])] == []


def test_a_cut_by_memory_is_within_a_replica_of_the_buffers_line():
    chart = plot.trace(mn.simulate(LOAD, STAGE, mn.PID(), mn.Limits(memory_bytes="64 GiB")))
    memory = lines(chart, "Memory")
    assert heights(memory["limit, 64 GiB"]) == {64 * 2**30}
    assert heights(memory["less its 10% buffer"]) == {0.9 * 64 * 2**30}
    assert heights(memory["cut by memory"]) == {56 * 2**30}
    assert heights(lines(chart, "Replicas")["cut by memory"]) == {28}
    assert set(chart.data["limited_by"].dropna()) == {"memory"}


@pytest.mark.parametrize(
    ("stage", "limits", "name", "ceiling", "marker"),
    [
        (STAGE.replace(max_replicas=25), None, "maximum of embed", "embed maximum, 25", "stage maximum"),
        (STAGE, mn.Limits(max_replicas=25, cores=30), "replica limit", "replica limit, 25", "replica limit"),
        (STAGE, mn.Limits(max_replicas=30, cores=25.5), "core limit", "core limit, 25", "cores"),
    ],
)
def test_the_limit_that_binds_is_named_drawn_and_marked(stage, limits, name, ceiling, marker):
    run = mn.simulate(LOAD, stage, mn.PID(), limits)
    chart, share = plot.trace(run), run.trace.query("decided")["limited_by"].notna().mean()
    assert chart.finding.endswith(f"The {name} cut {share:.0%} of decisions")
    drawn = lines(chart, "Replicas")
    assert drawn.keys() == {"embed", ceiling, f"cut by {marker}"}
    assert heights(drawn[ceiling]) == heights(drawn[f"cut by {marker}"]) == {25}


def test_a_shared_limit_is_drawn_against_all_stages_together():
    chart = plot.trace(mn.simulate(LOAD, [PARSE, STAGE], mn.PID(), mn.Limits(cores=25)))
    drawn = lines(chart, "Replicas")
    assert max(heights(drawn["all stages"])) == 25 > max(heights(drawn["embed"]))
    assert drawn["cut by cores"].get_color() != drawn["cut by stage maximum"].get_color()
    assert "core limit" in chart.finding and "maximum of parse" in chart.finding
    assert_legible(chart)


def test_a_run_that_meets_no_limit_names_none():
    run = mn.simulate(LOAD, STAGE, mn.Fixed(8), mn.Limits(cores=25))
    assert plot.trace(run).finding == repr(run)
    assert lines(plot.trace(run), "Replicas").keys() == {"embed"}


SHORT = mn.loads.step(2, 20, 400, poisson=False)  # too short to be thinned
TERMS = {
    "feed-forward: arrivals": "feed_forward_replicas",
    "P: the backlog now": "p_replicas",
    "I: the backlog so far": "i_replicas",
    "D: its trend": "d_replicas",
}


@pytest.mark.parametrize(("asked", "shown"), [(None, "embed"), ("parse", "parse")])
def test_the_terms_are_those_of_one_stage_and_fit_their_panel(asked, shown):
    run = mn.simulate(SHORT, [PARSE, STAGE], mn.PID(kd=1))
    drawn, rows = lines(plot.trace(run, asked), "Terms"), run.trace[run.trace["stage"] == shown]
    assert drawn.keys() == TERMS.keys()
    for label, column in TERMS.items():
        np.testing.assert_array_equal(drawn[label].get_ydata(), rows[column])
        assert rows[column].between(*drawn[label].axes.get_ylim()).all()


def test_thinning_keeps_a_terms_swings_both_ways():
    run = mn.simulate(LOAD, STAGE, mn.PID(kd=1))
    drawn, every = heights(lines(plot.trace(run), "Terms")["D: its trend"]), run.trace["d_replicas"]
    assert min(drawn) == every.min() < 0 < every.max() == max(drawn)


def test_a_policy_shows_only_the_terms_that_it_has():
    chart = plot.trace(mn.simulate(LOAD, STAGE, mn.NvIngestPID()))
    assert [label[0] for label in lines(chart, "Terms")] == ["P", "I"]
    run = mn.simulate(LOAD, STAGE, mn.HPA())
    assert "Terms" not in [ax.get_ylabel() for ax in plot.trace(run).figure.axes]
    with refused("this policy has none"):
        plot.trace(run, "embed")
    with refused("not one of embed"):
        plot.trace(run, "store")


def test_the_explorer_shows_the_chosen_stages_terms():
    explorer = mn.explore.scaling(SHORT, [PARSE, STAGE])
    assert b"for embed" in bytes(explorer.image.value)
    explorer.controls["stage"].value = "parse"
    assert b"for parse" in bytes(explorer.image.value)


def test_the_explorer_of_a_queue_target_has_its_slider_and_no_dead_one():
    explorer = mn.explore.scaling(LOAD, STAGE, mn.HPA(target_queue_per_replica=5))
    assert "target_utilization" not in explorer.controls
    before = repr(explorer)
    explorer.controls["target_queue_per_replica"].value = 20
    assert explorer.policy == mn.HPA(target_queue_per_replica=20) and repr(explorer) != before


def test_responses_lay_runs_over_each_other():
    runs = {"few": mn.simulate(SHORT, STAGE, mn.Fixed(8)), "many": mn.simulate(SHORT, STAGE, mn.Fixed(60))}
    chart = plot.responses(runs)
    assert {name: heights(line) for name, line in lines(chart, "Replicas").items()} == {
        "few": {8},
        "many": {60},
    }
    assert "from 0 s with many" in chart.finding and "many idles most" in chart.finding
    with refused("different ones"):
        plot.responses(runs | {"other": mn.simulate(LOAD, STAGE, mn.Fixed(8))})
    with refused("a dict of 2 to 4"):
        plot.responses(list(runs.values()))


def test_each_frontier_label_is_level_with_the_end_of_its_line():
    tunings = [mn.tune(LOAD, STAGE, kind, "2 min", trials=64) for kind in (mn.PID, mn.Fixed)]
    (ax,) = plot.frontier(*tunings).figure.axes
    for tuning in tunings:
        (line,) = [line for line in ax.lines if line.get_label() == tuning.policy_name]
        (label,) = [text for text in ax.texts if text.get_text().startswith(tuning.policy_name)]
        (x, y), box = ax.transData.transform(line.get_xydata()[-1]), label.get_window_extent()
        assert box.y0 < y < box.y1 and 0 < box.x0 - x < 40


@pytest.mark.parametrize("most_replicas", [3, 30])
def test_a_policy_that_holds_nothing_stays_in_the_charts_with_its_reason(most_replicas):
    contest = mn.tune_all(LOAD, STAGE.replace(max_replicas=most_replicas), "1 s", trials=32)
    for chart in (plot.frontier(*contest.tunings.values()), plot.policies(contest.table, "1 s")):
        words = " ".join(text.get_text().replace("\n", " ") for text in chart.figure.axes[0].texts)
        assert [t.reason for t in contest.tunings.values() if t.reason not in words] == []
        assert chart.finding.startswith(("None of these 5", "There is no policy"))
        assert_legible(chart)


def test_a_policy_whose_backlog_grows_is_not_the_cheapest_that_holds():
    table = mn.compare(mn.loads.steady(10), STAGE, {"short": mn.Fixed(15), "enough": mn.Fixed(24)})
    assert plot.policies(table, "1 h").finding.startswith("enough is the cheapest")


def test_the_title_names_a_limit_that_is_overrun():
    stage = STAGE.replace(replica_memory_bytes="4 GiB")
    limits = mn.Limits(memory_bytes="64 GiB", max_replicas=30)
    chart = plot.trace(mn.simulate(LOAD, [PARSE, stage], mn.NvIngestPID(), limits))
    assert "decisions over the memory limit" in chart.finding
    assert min(heights(lines(chart, "Memory")["over a limit"])) > 64 * 2**30
    assert_legible(chart)


def test_the_explorer_opens_on_whichever_policy_wins():
    for tuning in mn.tune_all(SHORT, [PARSE, STAGE], "2 min", trials=32).tunings.values():
        explorer = mn.explore.scaling(SHORT, [PARSE, STAGE], tuning.nearest)
        assert explorer.error is None and explorer.policy == tuning.nearest


def test_a_miss_beyond_the_axis_is_not_drawn_as_if_it_were_on_it():
    tuning = mn.tune(LOAD, STAGE.replace(max_replicas=3), mn.Fixed, "1 s")
    (ax,) = plot.frontier(tuning).figure.axes
    assert ">" in [line.get_marker() for line in ax.lines]
    assert "nearest miss, beyond the axis" in [text.get_text() for text in ax.get_legend().get_texts()]


def test_the_frontier_is_of_trials_that_do_not_reverse_too_often():
    tuning = mn.tune(LOAD, STAGE, mn.PID, "2 min", trials=64, max_reversals_per_hour=4)
    (line,) = [line for line in plot.frontier(tuning).figure.axes[0].lines if line.get_label() == "PID"]
    shown = tuning.trials.query(f"p95_wait_seconds <= {line.get_xdata()[-1]} and backlog_grows == 0")
    calm = shown.query("reversals_per_hour <= 4")
    assert line.get_ydata()[-1] == calm["idle_replica_hours"].min() > shown["idle_replica_hours"].min()
    assert len(line.get_xdata()) == len(calm) + 1


def test_the_frontier_shows_the_waits_that_can_be_had_when_the_target_cannot():
    tuning = mn.tune(mn.loads.burst(3, 22, "2h"), STAGE.replace(max_replicas=20), mn.Fixed, "1 s")
    (line,) = [line for line in plot.frontier(tuning).figure.axes[0].lines if line.get_label() == "Fixed"]
    assert line.get_xdata()[0] == tuning.trials["p95_wait_seconds"].min() > 60


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_policies_that_never_serve_some_records_are_drawn_with_that_reason():
    stages = [mn.Stage("small", 1), mn.Stage("large", 1, replica_memory_bytes="2 GiB")]
    contest = mn.tune_all(mn.loads.steady(1), stages, 60, mn.Limits(memory_bytes="1 GiB"), trials=4)
    chart = plot.policies(contest.table)
    assert any("never served" in text.get_text() for text in chart.figure.axes[0].texts)
    assert_legible(chart)
    assert_legible(plot.frontier(*contest.tunings.values()))


def test_the_frontier_marks_each_tunings_own_target():
    tunings = [mn.tune(LOAD, STAGE, mn.Fixed, target, trials=8) for target in ("30 s", "5 min")]
    words = {text.get_text() for text in plot.frontier(*tunings).figure.axes[0].texts}
    assert {"target 30 s", "target 5 min"} <= words
