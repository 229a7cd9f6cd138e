"""The notebooks and the review in a real browser: `uv run pytest tests -m browser`."""

import io
import re
import time
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest
from PIL import Image

import minions_nb as mn
from tests import browsing
from tests.common import AWKWARD_NAMES, FOUR, OFFICE, ROOT, python

pytestmark = pytest.mark.browser
NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))


@pytest.fixture(scope="module")
def browser():
    with browsing.chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    with browsing.retina_page(browser) as page:
        yield page


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with browsing.running_lab(tmp_path_factory.mktemp("lab")) as lab:
        yield lab


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_runs_and_its_slider_changes_the_picture(page, lab, path, tmp_path):
    assert lab["token"]
    browsing.run_notebook(page, lab, path.stem)
    assert page.locator("[data-mime-type='application/vnd.jupyter.stderr']").count() == 0
    picture = page.locator("img.widget-image").first
    picture.scroll_into_view_if_needed()
    before = picture.screenshot()
    slider = page.locator(".noUi-target").nth(1)
    slider.click(position={"x": 0.96 * slider.bounding_box()["width"], "y": 2})
    give_up = time.monotonic() + 60
    while picture.screenshot() == before:
        assert time.monotonic() < give_up
    assert picture.evaluate("image => image.decode().then(() => image.naturalWidth)") == 960
    page.screenshot(path=tmp_path / "notebook.png")
    browsing.stop_kernel(page)


def test_a_dragged_forecast_previews_and_then_settles_by_itself(page, lab, tmp_path):
    s = FOUR.replace(records_per_second=97, deadline_seconds="50 min")
    code = f"import minions_nb as mn\nmn.explore.forecast(mn.{s!r}, ['throughput_scale'])"
    browsing.write_notebook(lab, "drag", code)
    browsing.run_notebook(page, lab, "drag")
    picture = page.locator("img.widget-image")
    # An SVG's text cannot be read through its <img>, so keep each one as the page receives it.
    picture.evaluate("""() => {
        const address = URL.createObjectURL;
        window.pictures = [];
        URL.createObjectURL = blob => (blob.text().then(svg => pictures.push(svg)), address(blob));
    }""")
    page.locator(".noUi-handle").hover()
    track = page.locator(".noUi-target").bounding_box()
    page.mouse.down()
    page.mouse.move(track["x"] + 0.48 * track["width"] - 8, track["y"], steps=5)
    page.mouse.up()
    page.wait_for_function("pictures.at(-1)?.includes('200 runs')", timeout=30_000)
    first, *_, last = page.evaluate("pictures")
    assert "Preview" in first and "Preview" not in last
    scale = page.locator(".mn-control input").input_value()
    answer = mn.forecast(s.replace(throughput_scale=scale))
    assert scale != "1" and repr(answer) in " ".join(re.findall(r">([^<]+)</text>", last))
    page.screenshot(path=tmp_path / "settled.png")
    browsing.stop_kernel(page)


SETUP = """import minions_nb as mn
file = "../data/scenarios/office.toml"
s = mn.read_scenario(file).replace(records="1M")
sites = mn.read_scenario("../data/scenarios/three_sites.toml").replace(records="20k")
stages = [mn.Stage(name, 2, 1, 64) for name in ("parse", "embed")]"""
EXPLORERS = {
    "budget": "sites, save_to=file",
    "headroom": "s",
    "fleet": "s",
    "sweep": "s",
    "forecast": "s, runs=12",
    "plan": "{'a': s, 'b': s.replace(records_per_second=None)}, runs=12",
    "scaling": "None, stages",
    "placement": "s, {'bundle_per_worker': {'GPU': 1}}, 4",
}
WHOLLY_IN_VIEW = """part => {
    const box = part.getBoundingClientRect();
    const view = part.closest(".jp-WindowedPanel-outer").getBoundingClientRect();
    return box.top >= view.top - 1 && box.bottom <= view.bottom + 1 && box.right <= view.right + 1;
}"""


@pytest.fixture
def laptop(browser):
    with browsing.retina_page(browser, 1280, 700) as page:
        yield page


def lightness(locator):
    return np.median(Image.open(io.BytesIO(locator.screenshot())).convert("L")) / 255


def test_every_explorer_fits_a_laptop_in_both_themes(laptop, lab, tmp_path):
    assert EXPLORERS.keys() == set(mn.explore.__all__)
    cells = [f"mn.explore.{name}({arguments})" for name, arguments in EXPLORERS.items()]
    browsing.write_notebook(lab, "fit", SETUP, *cells, "mn.plot.sensitivity(s)")
    browsing.run_notebook(laptop, lab, "fit")
    assert laptop.locator("#filebrowser").is_visible()
    for number, name in enumerate(EXPLORERS):
        explorer = laptop.locator(".mn-explorer").nth(number)
        picture, more = explorer.locator("img"), explorer.get_by_text("More controls")
        for state, least_pixels in (("folded", 430), ("unfolded", 300))[: 1 + more.count()]:
            if state == "unfolded":
                more.click()
                explorer.locator(".mn-control").nth(6).wait_for()
            picture.evaluate("image => image.decode()")
            explorer.evaluate("part => part.scrollIntoView({block: 'center'})")
            laptop.screenshot(path=tmp_path / f"{name} {state}.png")
            assert all(
                part.evaluate(WHOLLY_IN_VIEW) for part in (picture, *explorer.locator(".mn-control").all())
            )
            assert picture.bounding_box()["height"] >= least_pixels, name
    charts = (laptop.locator(".mn-picture").first, laptop.locator(".jp-RenderedImage img"))
    assert all(lightness(chart) > 0.9 for chart in charts)
    browsing.command(laptop, "apputils:change-theme", theme="JupyterLab Dark")
    try:
        laptop.wait_for_selector("[data-jp-theme-light='false']", state="attached")
        laptop.wait_for_selector("#jupyterlab-splash", state="detached")
        assert all(lightness(chart) < 0.1 for chart in charts)
        box = laptop.locator(".mn-control input").first
        box.fill("lots")
        box.press("Enter")
        laptop.get_by_text("Records: cannot read 'lots'").wait_for()
        for number, part in enumerate([*laptop.locator(".mn-explorer").all(), charts[1]]):
            part.evaluate("part => part.scrollIntoView({block: 'center'})")
            laptop.screenshot(path=tmp_path / f"dark {number}.png")
    finally:
        browsing.command(laptop, "apputils:change-theme", theme="JupyterLab Light")
        laptop.wait_for_selector("[data-jp-theme-light='true']", state="attached")
    browsing.stop_kernel(laptop)


def test_what_is_typed_and_uploaded_is_saved_and_run_all_uses_it(laptop, lab, tmp_path):
    file = Path(lab["root_dir"], "data/scenarios/mine.toml")
    file.write_text(before := file.with_name("office.toml").read_text())
    opening = "import minions_nb as mn\nfile = '../data/scenarios/mine.toml'\ns = mn.read_scenario(file)"
    cells = (f"mn.explore.{name}(s, save_to=file)" for name in ("budget", "fleet"))
    browsing.write_notebook(
        lab, "save", opening, *cells, "print(s.workers, s.shown('shared_bytes_per_second'))"
    )
    browsing.run_notebook(laptop, lab, "save")
    budget, fleet = (laptop.locator(".mn-explorer").nth(number) for number in (0, 1))
    budget.locator(".mn-control", has_text="Shared link").locator("input").fill("250")
    assert file.read_text() == before
    budget.get_by_role("button", name="Save").click()  # with no Enter first
    budget.get_by_text("Run All now uses it").wait_for()
    assert file.read_text() == before.replace("500 Mbit/s", "250 Mbit/s")

    (export := tmp_path / "export.csv").write_text("Name,RAM,Chip,Owner\nmini,16 GB,M2,Ann\nold,4 GB,M1,Bo\n")
    with laptop.expect_file_chooser() as chooser:
        fleet.get_by_role("button", name="Upload").click()
    chooser.value.set_files(export)
    fleet.get_by_text("Not used: Owner").wait_for()
    fleet.get_by_role("button", name="Every Mac").click()
    fleet.get_by_text("no: short of memory").wait_for()
    laptop.screenshot(path=tmp_path / "every Mac.png")
    fleet.get_by_role("button", name="Every Mac").click()
    fleet.get_by_role("button", name="Save").click()
    fleet.get_by_text("250 Mbit/s there").wait_for()
    laptop.screenshot(path=tmp_path / "asked.png")
    fleet.get_by_role("button", name="Keep both changes").click()
    fleet.get_by_text("Run All now uses it").wait_for()
    laptop.screenshot(path=tmp_path / "saved.png")
    saved = file.read_text()
    browsing.command(laptop, "notebook:run-all-cells")
    assert laptop.locator(".jp-RenderedText").last.inner_text().strip() == "2 250 Mbit/s"
    assert file.read_text() == saved
    browsing.stop_kernel(laptop)


def test_a_saved_notebook_shows_pictures_with_no_kernel(laptop, lab):
    slow = "import minions_nb.basics.running as running\nrunning._QUIET_SECONDS = 0"  # so that bars appear
    cells = ("mn.explore.budget(s)", "mn.forecast(s, runs=8)", "mn.explore.forecast(s)")
    path = browsing.write_notebook(lab, "kept", SETUP, slow, *cells)
    browsing.run_notebook(laptop, lab, "kept")
    laptop.locator(".mn-picture").nth(1).wait_for()
    laptop.keyboard.press("Control+s")
    laptop.wait_for_function("!jupyterapp.shell.currentWidget.context.model.dirty")
    assert laptop.locator(".mn-picture").count() == 2  # saving leaves the live ones alone
    browsing.stop_kernel(laptop)

    edited = nbformat.read(path, 4)
    edited.metadata["edited_by"] = "someone else"  # so its signature no longer holds
    nbformat.write(edited, path.with_stem("untrusted"))
    for name in ("kept", "untrusted"):
        browsing.open_notebook(laptop, lab, name)
        assert laptop.evaluate("[...jupyterapp.shell.currentWidget.model.cells][2].trusted") == (
            name == "kept"
        )
        laptop.locator(".jp-RenderedImage img").nth(1).wait_for()
        assert not re.search("widget|Forecasting", laptop.locator(".jp-Notebook").inner_text())
        browsing.stop_kernel(laptop)
    checked = python("-m", "pytest", "--nbval", "-p", "no:cacheprovider", path.name, cwd=path.parent)
    assert checked.returncode == 0, checked.stdout


def test_the_review_needs_no_network_and_prints(page, tmp_path):
    odd = FOUR.replace(fleet=pd.DataFrame({"host": AWKWARD_NAMES, "memory": 8}))
    page.goto(mn.review({"Office": OFFICE, AWKWARD_NAMES[0]: odd}, tmp_path / "review.html").as_uri())
    widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
    assert len(widths) >= 10 and all(widths)
    assert not page.locator(".inputs").first.is_visible()
    page.emulate_media(media="print")
    assert all(name in page.inner_text("body") for name in AWKWARD_NAMES)
    page.emulate_media(media="screen")
    page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
    for width in (1400, 390):
        page.set_viewport_size({"width": width, "height": 844})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.pdf(path=tmp_path / "review.pdf").count(b"/Type /Page\n") > 3
