"""What users' CI sees, through real nbval runs in a starter folder."""

import re

import nbformat
import pytest

from minions_nb import workspace
from tests.common import python, refused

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
    report = python("-m", "pytest", "--nbval", "-v", "--color=no", path, cwd=folder).stdout
    outcomes = dict(zip(["setup", *CELLS], re.findall(r"Cell \d+ (PASSED|FAILED)", report), strict=True))
    assert [name for name in outcomes if outcomes[name] == "FAILED"] == [
        "changed value",
        "changed explorer",
        "gate",
    ]
    assert "954 MiB short" in report


def test_a_starter_folder_passes_as_it_is(folder):
    done = python("-m", "pytest", "--nbval", "-k", "04_review or 05_fleet", cwd=folder)
    assert done.returncode == 0, done.stdout


def test_a_notebook_that_fails_is_left_as_it_was(tmp_path):
    before = (path := notebook(tmp_path / "a.ipynb", "1 / 0")).read_bytes()
    with refused("ZeroDivisionError"):
        list(workspace.refresh([path]))
    assert path.read_bytes() == before
