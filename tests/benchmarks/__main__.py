"""Print the tables of docs/benchmarks.md: `uv run python -m tests.benchmarks`."""

import argparse
import tempfile
from pathlib import Path

from . import deadline, drawing, scaling, sizing
from .measure import markdown
from .survey import survey

RATIOS = (
    sizing.sweeps,
    sizing.finishes,
    sizing.fleets,
    scaling.simulator,
    scaling.logs,
    deadline.forecasts,
    deadline.searches,
    deadline.sites,
    deadline.calibration,
    deadline.plans,
    drawing.explorers,
    drawing.in_browser,
    drawing.reviews,
    sizing.start_up,
)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument(
    "parts",
    nargs="*",
    default=["ratios", "policies", "tightness", "progress", "survey"],
    help="or one function of RATIOS",
)
parser.add_argument(
    "--nv-ingest", type=Path, help="the nv-ingest 25.6.2 wheel; without it, its rows are left out"
)
parser.add_argument("--calculator", help="a script with a scalar calculate(); by default, the kit's own")
parser.add_argument(
    "--traces", type=Path, help="a folder of the public traces; without it, only synthetic loads"
)
options = parser.parse_args()
with tempfile.TemporaryDirectory() as scratch:
    options.scratch = Path(scratch)
    if chosen := [ratio for ratio in RATIOS if {"ratios", ratio.__name__} & set(options.parts)]:
        rows = (row for ratio in chosen for row in ratio(options))
        markdown(["Work", "The kit", "Baseline", "Its figure", "Ratio", "Target"], rows)
    for part in (scaling.policies, deadline.tightness, deadline.progress, survey):
        if part.__name__ in options.parts:
            part(options)
