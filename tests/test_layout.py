"""The shape of the package: which way imports run, and that nothing public goes unused."""

import ast
import graphlib
import json
import re
import tomllib

import pytest

import minions_nb as mn
from tests.common import ROOT, python

LAYERS = "basics read scenario sizing placement scaling deadline sensitivity sweeps gates display"
LEVEL = {
    name: level
    for level, name in enumerate(
        [*LAYERS.split(), "plot", "explore", "report", "ci", "workspace", "cli", "__main__"]
    )
}
MODULES = sorted(set((ROOT / "minions_nb").rglob("*.py")) - {ROOT / "minions_nb/__init__.py"})


def imports(path):
    package = path.relative_to(ROOT).parts[:-1]
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) + 1 - node.level] if node.level else ()
            parts = [*base, *(node.module.split(".") if node.module else ())]
            yield from ([*parts, alias.name] for alias in node.names)


@pytest.mark.parametrize("path", MODULES, ids=lambda path: path.relative_to(ROOT).as_posix())
def test_imports_run_one_way(path):
    own = path.relative_to(ROOT).with_suffix("").parts[1]
    for name in imports(path):
        if name[0] == "minions_nb" and name[1] != own:
            assert LEVEL[name[1]] < LEVEL[own], name
        assert name[0] != "matplotlib" or LEVEL[own] >= LEVEL["plot"]


def test_no_modules_import_each_other_in_a_circle():
    by_name = {path.relative_to(ROOT).with_suffix("").parts: path for path in MODULES}
    needs = {
        name: {
            found
            for parts in imports(path)
            for found in (tuple(parts), tuple(parts[:-1]))
            if found in by_name
        }
        for name, path in by_name.items()
    }
    assert len(list(graphlib.TopologicalSorter(needs).static_order())) == len(MODULES)


def test_only_a_scenario_knows_how_it_was_written():
    for path in MODULES:
        if path.parent.name not in ("scenario", "basics"):
            assert not re.search(
                r"\._(given|values)\b|\b(s|scenario)\.fleet\b(?! import)", path.read_text("utf-8")
            ), path


def test_a_sweep_loads_no_heavy_library():
    code = (
        "import sys, minions_nb as mn; mn.sweep(mn.read_scenario('data/scenarios/office.toml'), records=[1])"
    )
    done = python("-c", f"{code}; print({{'matplotlib', 'numba', 'scipy'}} & sys.modules.keys())", cwd=ROOT)
    assert done.stdout == "set()\n"


def test_every_public_name_is_used_in_a_notebook():
    cells = [
        cell for path in ROOT.glob("notebooks/*.ipynb") for cell in json.loads(path.read_bytes())["cells"]
    ]
    code = "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
    names = [
        *mn.__all__,
        *(f"{m}.{name}" for m in ("plot", "explore", "loads") for name in getattr(mn, m).__all__),
    ]
    assert [name for name in names if not re.search(rf"\bmn\.{name}\b", code)] == []
    assert all(hasattr(mn, name) for name in mn.__all__)


def test_the_conda_environment_has_every_dependency():
    needed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    listed = (ROOT / "environment.yml").read_text().replace("_", "-").replace("-base", "").split()
    assert set(needed) <= set(listed)
