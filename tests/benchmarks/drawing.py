"""Explorers against `interact`, in a kernel and in a browser, and a review against saving its charts."""

import io
import json
import statistics
from functools import partial
from pathlib import Path

import ipywidgets
import matplotlib
import nbclient
import nbformat
import numpy as np
from IPython.display import display

import minions_nb as mn
from tests import browsing

from .measure import FOUR, OFFICE, faster, in_turns, once, within

MOVES = 25
ROOT = Path(__file__).parents[2]
TWIN = "`interact` with a new figure at 2x"
TIMED = FOUR.replace(deadline_seconds="10 min")
# How to make each explorer, and the slider to move.
EXPLORERS = {
    "budget": (lambda: mn.explore.budget(TIMED), "records"),
    "headroom": (lambda: mn.explore.headroom(OFFICE), "model_resident_bytes"),
    "sweep": (lambda: mn.explore.sweep(TIMED), "vector_dimensions"),
    "fleet": (lambda: mn.explore.fleet(OFFICE), "extra_memory_bytes"),
    "placement": (lambda: mn.explore.placement(OFFICE.fleet, {"bundle_per_worker": {"GPU": 1}}, 8), "memory"),
    "scaling": (lambda: mn.explore.scaling(), "kp"),
    "forecast": (lambda: mn.explore.forecast(OFFICE), "shared_bytes_per_second"),
}
# From the mouse's move until a new picture is decoded and the frame that holds it has been drawn.
WATCH_FOR_PAINT = """output => {
    const source = () => output.querySelector("img")?.src, before = source();
    const frame = () => new Promise(requestAnimationFrame);
    window.painted = new Promise(done => document.addEventListener("mousemove", async move => {
        while (!source() || source() === before) await frame();
        await output.querySelector("img").decode();
        await frame();
        setTimeout(() => done((performance.now() - move.timeStamp) / 1000));
    }, {once: true, capture: true}));
}"""


def interact_twin(name):
    """The same chart by the usual means: a new figure for each move, as a PNG for a Retina screen."""
    make, field = EXPLORERS[name]
    explorer = make()
    stops = explorer.controls[field].stops

    def new_figure(stop):
        explorer.changes[field] = stops[stop]
        png = explorer.make_preview().render("png", 192)
        display({"image/png": png}, metadata={"image/png": {"width": 960}}, raw=True)

    return ipywidgets.interactive(new_figure, stop=(0, len(stops) - 1))


def in_kernel():
    """Per explorer, the median seconds of a drag's step and of its twin's. They take turns."""
    times = {}
    for name, (make, field) in EXPLORERS.items():
        explorer, twin = make(), interact_twin(name)
        display(explorer)
        ours, theirs = explorer.controls[field].slider, twin.children[0]
        stops = [stop for stop in range(ours.max // 3, ours.max + 1) if stop != ours.value][:MOVES]
        moves = [
            [once(partial(slider.set_state, {"value": stop})) for slider in (ours, theirs)] for stop in stops
        ]
        times[name] = np.median(moves, axis=0).tolist()
        assert explorer.error is None
    return times


def _notebook(*cells):
    return nbformat.v4.new_notebook(
        cells=[nbformat.v4.new_code_cell(cell) for cell in cells],
        metadata={"kernelspec": {"name": "python3", "display_name": "Python 3"}},
    )


def explorers(options):
    result = options.scratch / "moves.json"
    code = (
        f"from tests.benchmarks.drawing import *\nPath({str(result)!r}).write_text(json.dumps(in_kernel()))"
    )
    nbclient.execute(_notebook(code), cwd=str(ROOT))
    for name, (ours, twin) in json.loads(result.read_text()).items():
        target = "none: both preview 10 runs" if name == "forecast" else "10x"
        yield faster(f"`explore.{name}`, slider to picture", ours, TWIN, twin, target)


def _drag_to_paint_seconds(page, output):
    """The median over the steps of one drag along the first slider of a cell's output."""
    output.locator("img").scroll_into_view_if_needed()
    output.locator(".noUi-handle").first.hover()
    track = output.locator(".noUi-target").first.bounding_box()
    page.mouse.down()
    times = []
    for share in np.linspace(0.1, 0.95, MOVES):
        page.wait_for_timeout(300)  # until the kernel and the page are idle
        output.evaluate(WATCH_FOR_PAINT)
        page.mouse.move(track["x"] + share * track["width"], track["y"])
        times.append(
            page.evaluate("Promise.race([painted, new Promise((_, fail) => setTimeout(fail, 30000))])")
        )
    page.mouse.up()
    return statistics.median(times)


def in_browser(options):
    """Needs Chromium, as the browser tests do."""
    home = options.scratch / "lab"
    imports = f"import sys\nsys.path.insert(0, {str(ROOT)!r})\nfrom tests.benchmarks.drawing import *"
    notebook = _notebook(imports, "mn.explore.budget(TIMED)", "interact_twin('budget')")
    with (
        browsing.running_lab(home) as lab,
        browsing.chromium() as browser,
        browsing.retina_page(browser) as page,
    ):
        nbformat.write(notebook, home / "work/notebooks/drag.ipynb")
        browsing.run_notebook(page, lab, "drag")
        outputs = page.locator(".jp-Cell-outputArea")
        ours, twin = (_drag_to_paint_seconds(page, outputs.nth(cell)) for cell in (1, 2))
        browsing.stop_kernel(page)
    yield faster("`explore.budget`, drag to paint in Chromium at 2x", ours, TWIN, twin, "none")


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
        saving, ours = in_turns(
            lambda figures=figures: _save(figures),
            lambda s=s: mn.review(s, options.scratch / "review.html"),
        )
        assert (options.scratch / "review.html").read_text("utf-8").count("<img") == len(figures)
        baseline = f"`savefig` of its {len(figures)} figures, already built"
        yield within(f"`review`, {name}", ours, baseline, saving, "2x")
