"""Examples and helpers that several test files use."""

import gzip
import json
import subprocess
import sys
from pathlib import Path

import pytest

import minions_nb as mn

ROOT = Path(__file__).parents[1]
BOUND = "shared_transfer_lower_bound_seconds"
EARLIEST = "earliest_finish_seconds"
GIB = 2**30
FOUR_FILE, OFFICE_FILE = ROOT / "data/scenarios/four_macs.json", ROOT / "data/scenarios/office.toml"
FOUR, OFFICE = mn.read_scenario(FOUR_FILE), mn.read_scenario(OFFICE_FILE)
TEN_FIELDS = json.loads(FOUR_FILE.read_text())
AWKWARD_NAMES = ["<script>alert(1)</script>", "$x_1$", "=1+1", "北京办公室"]


def cases(name):
    content = (ROOT / "tests/cases" / name).read_bytes()
    lines = (gzip.decompress(content) if name.endswith(".gz") else content).splitlines()
    return [
        json.loads(line, object_hook=lambda o: float(o["$float"]) if "$float" in o else o) for line in lines
    ]


def each_case(*names):
    return pytest.mark.parametrize("case", [c for name in names for c in cases(name)], ids=lambda c: c["id"])


def refused(pattern):
    return pytest.raises(mn.InputError, match=pattern)


def python(*arguments, cwd=None):
    return subprocess.run([sys.executable, *map(str, arguments)], cwd=cwd, capture_output=True, text=True)
