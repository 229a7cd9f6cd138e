"""Put a review together and write it."""

import re
from base64 import b64encode
from collections import Counter
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING

import jinja2

from ..basics.errors import InputError, located
from ..display import as_csv
from ..read.files import PathLike, as_path, write_whole
from ..scenario.scenario import Scenario, as_scenario
from . import pages, sections
from .assumptions import assumptions
from .case import Actions
from .growth import read_growth
from .previous import PAGE_SUFFIXES, read_previous
from .written import Review, fingerprint

if TYPE_CHECKING:
    from ..deadline.plans import Plan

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
    environment.filters |= {"address": _data_address, "csv": as_csv}
    return environment.get_template("review.html")


class _FileNames:
    """A name of its own for each download of a page."""

    def __init__(self) -> None:
        self._counts = Counter[str]()

    def __call__(self, *words: str) -> str:
        stem = "-".join(re.findall(r"\w+", " ".join(words).replace("'", "").lower()))[:80]
        self._counts[stem] += 1
        return stem if self._counts[stem] == 1 else f"{stem}.{self._counts[stem]}"


def _named(scenarios: object) -> dict[str, Scenario]:
    named: Mapping[object, object] = {"": scenarios}
    if isinstance(scenarios, Mapping) and all(isinstance(s, Scenario | Mapping) for s in scenarios.values()):
        named = scenarios
    if not 0 < len(named) <= MOST_SCENARIOS:
        raise InputError(f"a review takes 1 to {MOST_SCENARIOS} scenarios, not {len(named)}")
    checked = {}
    for name, scenario in named.items():
        with located(name or "scenario"):
            checked[str(name)] = as_scenario(scenario)
    return checked


def _as_plan(value: object) -> "Plan | None":
    if isinstance(value, Scenario | Mapping):
        return None
    from ..deadline.plans import Plan  # Numba loads only for a review that needs it

    return value if isinstance(value, Plan) else None


def review(
    scenarios: "Scenario | Mapping[str, object] | Plan",
    path: PathLike,
    *,
    simulation: object = None,
    actions: Actions | None = None,
    title: str = "Capacity review",
    previous: object = None,
    growth: str | None = None,
) -> Review:
    """Write the review of one Scenario, of `{name: Scenario}` as candidates, or of a plan, as one HTML file.

    `simulation` is a result of `simulate`, `compare` or `tune`, or a list of them. `actions` are changes
    to rank, as for `rank`. `previous` is last time's review, scenario file or Scenario, or those by name.
    `growth`, such as "7%/month", is that of the records.
    The file holds each scenario and each chart's data, and needs no network. The result is its path.
    """
    if as_path(path).suffix.lower() not in PAGE_SUFFIXES:
        raise InputError(f"{path}: a review is an .html file; print it from a browser for a PDF")
    plan = _as_plan(scenarios)
    named = plan.scenarios if plan else _named(scenarios)
    if plan and actions:
        raise InputError(
            "actions: are ranked for one job; plan the changed jobs, and give this plan as previous"
        )
    with located("growth"):
        rate = None if growth is None else read_growth(growth)
    with located("previous"):
        before = None if previous is None else read_previous(previous, list(named), plan is not None)
    scaling = [] if simulation is None else [sections.scaling(simulation)]
    page = pages.plan_page(plan, before, rate) if plan else pages.cases_page(named, actions, before, rate)
    html = _template().render(
        title=title,
        page=page,
        scaling=scaling,
        assumptions={name: assumptions(name, s) for name, s in named.items()},
        file_name=_FileNames(),
    )
    written = Review(write_whole(path, html.encode()))
    written.verdict, written.fingerprint = page.verdict, fingerprint(html)
    return written
