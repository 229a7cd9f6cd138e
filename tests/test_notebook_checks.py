"""What users' CI sees, through real nbval runs in a starter folder."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time

import nbformat
import pytest

from minions_nb import workspace
from minions_nb.cli import main
from tests.common import ROOT, python

SETUP = """import minions_nb as mn
s = mn.read_scenario("../data/scenarios/four_macs.json")"""
CELLS = {
    "changed value": ("mn.plot.transfer(s.replace(records=1_000_000))", "1_000_000", "1_000_100"),
    "changed explorer": ("mn.explore.budget(s.replace(records=1_000_000))", "1_000_000", "1_000_001"),
    "changed size": ("c = mn.plot.bound(s)\nc.figure.set_size_inches(10, 6)\nc", "10, 6", "7, 4"),
    "changed style": ("c = mn.plot.bound(s)\nc.figure.set_facecolor('white')\nc", "white", "ivory"),
    "gate": ("assert mn.gate(s, headroom_bytes='1 GB')", "1 GB", "3 GB"),
    "noise": ("%time x = object()\nx", "", ""),
}


@pytest.fixture
def folder(tmp_path):
    workspace.copy_starter(tmp_path)
    return tmp_path


def notebook(path, *sources):
    nbformat.write(nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources))), path)
    return path


def test_a_changed_value_fails_and_a_changed_look_passes(folder):
    path = notebook(folder / "notebooks/mine.ipynb", SETUP, *(source for source, _, _ in CELLS.values()))
    assert [line.split()[0] for line in workspace.refresh([path, path])] == ["refreshed", "unchanged"]
    stored = nbformat.read(path, 4)
    assert stored.cells[2].outputs[0].data.keys() == {"image/png", "text/plain"}  # readable with no kernel
    for cell, (source, old, new) in zip(stored.cells[1:], CELLS.values(), strict=True):
        cell.source = source.replace(old, new)
    nbformat.write(stored, path)
    report = nbval(folder, path)
    ended = dict(zip(["setup", *CELLS], re.findall(r"Cell \d+ (PASSED|FAILED)", report), strict=True))
    assert [name for name in ended if ended[name] == "FAILED"] == [
        "changed value",
        "changed explorer",
        "gate",
    ]
    assert "954 MiB short" in report


def test_a_starter_folder_passes_as_it_is(folder):
    done = python("-m", "pytest", "--nbval", "-k", "04_review or 05_fleet", cwd=folder)
    assert done.returncode == 0, done.stdout


def nbval(folder, *options):
    return python("-m", "pytest", "--nbval", "-v", "--color=no", *options, cwd=folder).stdout


@pytest.fixture
def awkward(tmp_path):
    for name in ("gate_after_unknown_magic.ipynb", "other_kernel_name.ipynb"):
        shutil.copy(ROOT / "tests/cases/files" / name, tmp_path)
    return tmp_path


FIRST_CONFTEST = """from pathlib import Path
def pytest_configure(config):
    config.option.nbval_sanitize_with = str(Path(__file__).with_name("nbval.cfg"))
"""


@pytest.mark.parametrize("conftest", ["none", "of the first release", "with no plugin installed"])
def test_a_gate_that_never_ran_fails_and_any_kernel_name_runs(awkward, conftest):
    options = []
    if conftest == "of the first release":
        (awkward / "conftest.py").write_text(FIRST_CONFTEST)
        shutil.copy(ROOT / "notebooks/nbval.cfg", awkward)
    elif conftest != "none":
        shutil.copy(ROOT / "notebooks/conftest.py", awkward)
        options = ["-p", "no:minions_nb"]
    report = nbval(awkward, *options)
    assert "FAILED gate_after_unknown_magic.ipynb::Cell 1" in report
    assert "1 failed, 3 passed" in report and "`%no_such_magic` not found" in report


def test_another_projects_tests_are_left_alone(write, tmp_path):
    notebook(tmp_path / "theirs.ipynb", "%no_such_magic")
    write(
        "test_it.py", "import sys\ndef test(): assert not {'minions_nb.ci.rules', 'numpy'} & {*sys.modules}"
    )
    assert "2 passed" in nbval(tmp_path)


def test_refresh_names_each_failure_and_goes_on(awkward, capsys):
    notebook(awkward / "dies.ipynb", "import os", "\nos._exit(1)\n# never")
    (awkward / "empty.ipynb").touch()
    before = {path: path.read_bytes() for path in awkward.iterdir()}
    assert main(["refresh", str(awkward)]) == 2
    out, error = capsys.readouterr()
    assert [line.split()[0] for line in out.splitlines()] == ["failed", "failed", "failed", "refreshed"]
    assert "dies.ipynb: left as it was, because the kernel died in code cell 2 (`os._exit(1)`)" in error
    assert "magic.ipynb: left as it was, because code cell 2 (`%no_such_magic`) raised UsageError" in error
    [changed] = [path for path in before if path.read_bytes() != before[path]]
    stored = nbformat.read(changed, 4)
    assert stored.metadata.kernelspec.name == "conda-env-plans-py"
    assert stored.cells[1].outputs[0].text.startswith("Capacity gate passed")


def test_refresh_follows_nbvals_marks_and_keeps_what_was_saved_meanwhile(tmp_path, capsys):
    notebook(tmp_path / "a.ipynb", "# NBVAL_SKIP\n1 / 0", "# NBVAL_RAISES_EXCEPTION\n%minions_nb", "2")
    edited = notebook(tmp_path / "b.ipynb", "open('b.ipynb', 'w').write('edited')")
    assert main(["refresh", str(tmp_path)]) == 2
    assert capsys.readouterr().out.split()[::2] == ["refreshed", "failed"] and edited.read_text() == "edited"
    assert "2 passed, 1 skipped" in nbval(tmp_path, "a.ipynb")


def test_a_warning_about_matplotlibs_cache_fails_nothing_and_other_warnings_do(write, tmp_path, monkeypatch):
    slow = "font_manager._log.warning('Matplotlib is building the font cache; this may take a moment.')"
    start = "import sys, minions_nb\nfrom matplotlib import font_manager\n"
    path = notebook(tmp_path / "a.ipynb", start + slow, slow + "\nprint('mine', file=sys.stderr)")
    monkeypatch.setenv("MPLCONFIGDIR", str(write("a_file", "") / "cache"))
    list(workspace.refresh([path]))
    stored = nbformat.read(path, 4)
    assert [[output.text for output in cell.outputs] for cell in stored.cells] == [[], ["mine\n"]]
    stored.cells[1].outputs = []
    nbformat.write(stored, path)
    assert re.findall(r"Cell \d+ (PASSED|FAILED)", nbval(tmp_path)) == ["PASSED", "FAILED"]


@pytest.mark.skipif(os.name != "posix", reason="sends signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_an_interrupted_refresh_ends_at_once_and_leaves_no_kernel(tmp_path, name):
    wait = "import os, time\nos.mkdir(f'{os.getpid()}.pid')\ntime.sleep(600)"
    paths = [notebook(tmp_path / "a.ipynb", wait), notebook(tmp_path / "b.ipynb", "1")]
    before = [path.read_bytes() for path in paths]
    with subprocess.Popen(
        [sys.executable, "-m", "minions_nb", "refresh", tmp_path],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    ) as process:
        while process.poll() is None and not list(tmp_path.glob("*.pid")):
            time.sleep(0.05)
        process.send_signal(getattr(signal, name))
        assert (process.communicate(timeout=30)[1], process.returncode) == (b"", 130)
    assert [path.read_bytes() for path in paths] == before
    with pytest.raises(ProcessLookupError):
        os.kill(int(next(tmp_path.glob("*.pid")).stem), 0)
