"""JupyterLab in a real browser, all on this machine: for the browser tests and the benchmark."""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import nbformat

OFF_THE_NETWORK = [
    "--LabApp.news_url=None",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
]


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=os.environ.get("CHROMIUM") or shutil.which("chromium")
        )


@contextmanager
def retina_page(browser, width=1400, height=1100):
    """A page that fails if it asks for anything beyond this machine, or opens an alert."""
    page, unwanted = browser.new_page(viewport={"width": width, "height": height}, device_scale_factor=2), []

    def outside(url):
        return urlsplit(url).hostname not in (None, "127.0.0.1")

    page.route(outside, lambda route: (unwanted.append(route.request.url), route.abort()))
    page.on("dialog", lambda dialog: (unwanted.append(dialog.message), dialog.dismiss()))
    page.set_default_timeout(180_000)
    yield page
    page.close()
    assert unwanted == []


@contextmanager
def running_lab(home):
    """The address and token of `minions-nb lab` on `home`/work, with none of this user's settings."""
    names = [
        "JUPYTER_RUNTIME_DIR",
        "JUPYTER_CONFIG_DIR",
        "JUPYTERLAB_SETTINGS_DIR",
        "JUPYTERLAB_WORKSPACES_DIR",
    ]
    settings = {
        "notebook-extension/tracker": {"windowingMode": "none"},  # or cells out of view are not in the page
        "apputils-extension/notification": {"fetchNews": "false"},  # or a question covers a corner
    }
    for name, values in settings.items():
        path = home / f"JUPYTERLAB_SETTINGS_DIR/@jupyterlab/{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True)
        path.write_text(json.dumps(values))
    launch = [sys.executable, "-m", "minions_nb", "lab", home / "work", "--no-browser", "--ip=127.0.0.1"]
    launch += ["--port=0", "--allow-root", "--LabApp.expose_app_in_browser=True", *OFF_THE_NETWORK]
    environment = os.environ | {name: str(home / name) for name in names}
    with subprocess.Popen(launch, env=environment, stdout=subprocess.DEVNULL) as server:
        try:
            while not list(home.glob("JUPYTER_RUNTIME_DIR/jpserver-*-open.html")):
                assert server.poll() is None
                time.sleep(0.2)
            time.sleep(1)
            yield json.loads(next(home.glob("JUPYTER_RUNTIME_DIR/jpserver-*.json")).read_text())
        finally:
            server.terminate()


def write_notebook(lab, name, *cells):
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, path := Path(lab["root_dir"], "notebooks", f"{name}.ipynb"))
    return path


def command(page, name, **arguments):
    page.evaluate("([id, args]) => jupyterapp.commands.execute(id, args).then(() => null)", [name, arguments])


def open_notebook(page, lab, name):
    page.goto(f"{lab['url']}lab/workspaces/{name}/tree/notebooks/{name}.ipynb?token={lab['token']}")
    kernel = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel"
    page.wait_for_function(f"{kernel}?.status === 'idle' && {kernel}.connectionStatus === 'connected'")


def run_notebook(page, lab, name):
    """Open notebooks/`name`.ipynb and choose Run All."""
    open_notebook(page, lab, name)
    command(page, "notebook:run-all-cells")


def stop_kernel(page):
    page.evaluate("jupyterapp.shell.currentWidget.sessionContext.shutdown()")
