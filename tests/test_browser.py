"""The notebooks and the review in a real browser: `uv run pytest tests -m browser`."""

import re
import time

import nbformat
import pandas as pd
import pytest

import minions_nb as mn
from tests import browsing
from tests.common import AWKWARD_NAMES, FOUR, OFFICE, ROOT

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
    slider.click(position={"x": 0.85 * slider.bounding_box()["width"], "y": 2})
    give_up = time.monotonic() + 60
    while picture.screenshot() == before:
        assert time.monotonic() < give_up
    assert picture.evaluate("image => image.decode().then(() => image.naturalWidth)") == 960
    page.screenshot(path=tmp_path / "notebook.png")
    browsing.stop_kernel(page)


def test_a_dragged_forecast_previews_and_then_settles_by_itself(page, lab, tmp_path):
    s = FOUR.replace(records_per_second=97, deadline_seconds="50 min")
    code = f"import minions_nb as mn\nmn.explore.forecast(mn.{s!r}, ['throughput_scale'])"
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)])
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, f"{lab['root_dir']}/notebooks/drag.ipynb")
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
    scale = page.locator(".widget-text input").input_value()
    answer = mn.forecast(s.replace(throughput_scale=scale))
    assert scale != "1" and repr(answer) in " ".join(re.findall(r">([^<]+)</text>", last))
    page.screenshot(path=tmp_path / "settled.png")
    browsing.stop_kernel(page)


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
