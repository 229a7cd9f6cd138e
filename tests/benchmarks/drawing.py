"""Explorers against `interact`, in a real kernel, and a review against saving its charts."""

import io
import json
import statistics
from pathlib import Path

import ipywidgets
import matplotlib
import nbclient
import nbformat
from IPython.display import display

import minions_nb as mn

from .measure import FOUR, OFFICE, faster, in_turns, once, seconds, within

MOVES = 25


def _interact(explorer, field):
    stops = explorer.controls[field].stops

    def new_figure(stop):
        explorer.changes[field] = stops[stop]
        display({"image/png": explorer.make_chart().render("png", 96)}, raw=True)

    return ipywidgets.interactive(new_figure, stop=(0, len(stops) - 1))


def in_kernel():
    """Per explorer: a move, its twin's move, and the part of each that only computes the chart's data."""
    s, times = FOUR.replace(deadline_seconds="10 min"), {}
    for name, explorer, field in (
        ("budget", mn.explore.budget(s), "records"),
        ("headroom", mn.explore.headroom(OFFICE), "model_resident_bytes"),
        ("sweep", mn.explore.sweep(s), "vector_dimensions"),
        ("fleet", mn.explore.fleet(OFFICE), "extra_memory_bytes"),
        ("placement", mn.explore.placement(OFFICE.fleet, {"bundle_per_worker": {"GPU": 1}}, 8), "memory"),
        ("scaling", mn.explore.scaling(), "kp"),
        ("forecast", mn.explore.forecast(OFFICE), "shared_bytes_per_second"),
    ):
        display(explorer)
        control = explorer.controls[field]

        twin = _interact(explorer, field)
        stops = [
            stop
            for stop in range(len(control.stops) // 3, len(control.stops))
            if stop != control.slider.value
        ][:MOVES]
        times[name] = [
            statistics.median(
                once(lambda slider=slider, stop=stop: setattr(slider, "value", stop)) for stop in stops
            )
            for slider in (control.slider, twin.children[0])
        ] + [seconds(explorer.make_chart)]
        assert explorer.error is None
    return times


def explorers(options):
    result = options.scratch / "moves.json"
    code = (
        f"from tests.benchmarks.drawing import *\nPath({str(result)!r}).write_text(json.dumps(in_kernel()))"
    )
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)])
    nbclient.execute(notebook, cwd=str(Path(__file__).parents[2]))
    for name, (ours, twin, computing) in json.loads(result.read_text()).items():
        yield faster(f"`explore.{name}`, slider to picture", ours, "`interact` with a new figure", twin, "5x")
        if name == "forecast":
            yield faster(
                "The same, less the 20 runs that both simulate", ours - computing, "", twin - computing, "5x"
            )


def _save(figures):
    with matplotlib.rc_context({"svg.fonttype": "none"}):  # as the kit saves them, which is the quicker way
        for figure in figures:
            figure.savefig(io.BytesIO(), format="svg")


def reviews(options):
    plot, result = mn.plot, mn.forecast(OFFICE)
    for name, s, more in (
        ("ten fields", FOUR, []),
        ("120 Macs and a forecast", OFFICE, [plot.fleet(OFFICE), plot.burndown(result), plot.times(result)]),
    ):
        figures = [
            chart.figure
            for chart in (plot.headroom(s), plot.transfer(s), plot.bound(s), plot.sensitivity(s), *more)
        ]
        saving, ours, forecasting = in_turns(
            lambda figures=figures: _save(figures),
            lambda s=s: mn.review(s, options.scratch / "review.html"),
            lambda s=s: mn.forecast(s),
        )
        assert (options.scratch / "review.html").read_text("utf-8").count("<img") == len(figures)
        baseline = f"`savefig` of its {len(figures)} figures, already built"
        yield within(f"`review`, {name}", ours, baseline, saving, "2x")
        if more:
            yield within("The same, less the forecast's 200 runs", ours - forecasting, "", saving, "2x")
