"""The notebooks and the review in a real browser: `uv run pytest tests -m browser`."""

import json
import os
import shutil
import subprocess
import sys
import time
from urllib.parse import urlsplit

import pandas as pd
import pytest

import minions_nb as mn
from tests.common import AWKWARD_NAMES, FOUR, OFFICE, ROOT

pytestmark = pytest.mark.browser
NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))
OFF_THE_NETWORK = [
    "--LabApp.news_url=None",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
]


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=os.environ.get("CHROMIUM") or shutil.which("chromium")
        )


@pytest.fixture
def page(browser):
    """A page that fails its test if it asks for anything beyond this machine, or opens an alert."""
    page, unwanted = browser.new_page(viewport={"width": 1400, "height": 1100}), []

    def outside(url):
        return urlsplit(url).hostname not in (None, "127.0.0.1")

    page.route(outside, lambda route: (unwanted.append(route.request.url), route.abort()))
    page.on("dialog", lambda dialog: (unwanted.append(dialog.message), dialog.dismiss()))
    page.set_default_timeout(180_000)
    yield page
    page.close()
    assert unwanted == []


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """The address and token of `minions-nb lab`, on a new folder and with none of this user's settings."""
    home = tmp_path_factory.mktemp("lab")
    names = [
        "JUPYTER_RUNTIME_DIR",
        "JUPYTER_CONFIG_DIR",
        "JUPYTERLAB_SETTINGS_DIR",
        "JUPYTERLAB_WORKSPACES_DIR",
    ]
    settings = home / "JUPYTERLAB_SETTINGS_DIR/@jupyterlab/notebook-extension/tracker.jupyterlab-settings"
    settings.parent.mkdir(parents=True)
    settings.write_text('{"windowingMode": "none"}')  # or cells out of view are not in the page
    command = [sys.executable, "-m", "minions_nb", "lab", home / "work", "--no-browser", "--ip=127.0.0.1"]
    command += ["--port=0", "--allow-root", "--LabApp.expose_app_in_browser=True", *OFF_THE_NETWORK]
    with subprocess.Popen(command, env=os.environ | {name: str(home / name) for name in names}) as server:
        try:
            while not list(home.glob("JUPYTER_RUNTIME_DIR/jpserver-*-open.html")):
                assert server.poll() is None
                time.sleep(0.2)
            time.sleep(1)
            yield json.loads(next(home.glob("JUPYTER_RUNTIME_DIR/jpserver-*.json")).read_text())
        finally:
            server.terminate()


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_runs_and_its_slider_changes_the_picture(page, lab, path, tmp_path):
    assert lab["token"]
    page.goto(f"{lab['url']}lab/workspaces/{path.stem}/tree/notebooks/{path.name}?token={lab['token']}")
    kernel = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel"
    page.wait_for_function(f"{kernel}?.status === 'idle' && {kernel}.connectionStatus === 'connected'")
    page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells').then(() => null)")
    assert page.locator("[data-mime-type='application/vnd.jupyter.stderr']").count() == 0
    picture = page.locator("img.widget-image").first
    picture.scroll_into_view_if_needed()
    before = picture.screenshot()
    slider = page.locator(".noUi-target").nth(1)
    slider.click(position={"x": 0.85 * slider.bounding_box()["width"], "y": 2})
    give_up = time.monotonic() + 60
    while picture.screenshot() == before:
        assert time.monotonic() < give_up
    page.screenshot(path=tmp_path / "notebook.png")
    page.evaluate("jupyterapp.shell.currentWidget.sessionContext.shutdown()")


def test_the_review_needs_no_network_and_prints(page, tmp_path):
    odd = FOUR.replace(fleet=pd.DataFrame({"host": AWKWARD_NAMES, "memory": 8}))
    page.goto(mn.review({"Office": OFFICE, AWKWARD_NAMES[0]: odd}, tmp_path / "review.html").as_uri())
    widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
    assert len(widths) == 10 and all(widths)
    assert all(name in page.inner_text("body") for name in AWKWARD_NAMES)
    assert page.evaluate("document.body.scrollWidth <= document.body.clientWidth")
    assert page.pdf(path=tmp_path / "review.pdf").count(b"/Type /Page\n") > 3
