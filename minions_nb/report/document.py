"""Put a review together and write it."""

from base64 import b64encode
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import jinja2
import pandas as pd

from .. import plot
from ..basics.errors import InputError, located
from ..read.files import PathLike, write_whole
from ..scenario.scenario import Scenario, as_scenario
from . import sections
from .case import Actions, Case

MOST_SCENARIOS = 16


def _data_address(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{b64encode(content).decode()}"


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"address": _data_address}
    return environment.get_template("review.html")


def review(
    scenarios: Scenario | Mapping[str, object],
    path: PathLike,
    *,
    simulation: object = None,
    actions: Actions | None = None,
    title: str = "Capacity review",
) -> Path:
    """Write the capacity review of one Scenario, or of `{name: Scenario}` side by side, as one HTML file.

    `simulation` is a result of `simulate`, `compare` or `tune`, or a list of them. `actions` are changes
    to rank, as for `rank`. The file holds each scenario and each chart's data, and needs no network.
    """
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path}: a review is an .html file; print it from a browser for a PDF")
    several = isinstance(scenarios, Mapping) and all(
        isinstance(s, Scenario | Mapping) for s in scenarios.values()
    )
    named = dict(scenarios) if several and isinstance(scenarios, Mapping) else {"": scenarios}
    if not 0 < len(named) <= MOST_SCENARIOS:
        raise InputError(f"a review takes 1 to {MOST_SCENARIOS} scenarios, not {len(named)}")
    cases, bodies = [], []
    for name, scenario in named.items():
        with located(name or "scenario"):
            cases.append(case := Case(str(name), as_scenario(scenario), actions))
            bodies.append([section for make in sections.SECTIONS for section in make(case)])
    shared = []
    if len(cases) > 1:
        shared.append(
            sections.Section(
                "Which Macs can run which", "Bound", [plot.fleet({c.name: c.scenario for c in cases})]
            )
        )
    html = _template().render(
        title=title,
        cases=cases,
        bodies=bodies,
        side_by_side=pd.DataFrame([case.numbers for case in cases]).fillna("–"),
        shared=shared,
        scaling=[] if simulation is None else [sections.scaling(simulation)],
        assumptions=[[sections.assumptions(case), *sections.inventory(case)] for case in cases],
    )
    return write_whole(path, html.encode())
