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
from . import pages
from .assumptions import assumptions
from .case import Actions
from .growth import read_growth
from .pages import Page
from .previous import PAGE_SUFFIXES, read_previous
from .written import Review, fingerprint

if TYPE_CHECKING:
    from ..deadline.plans import Plan
    from .autoscaling import Results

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


def _jobs_page(scenarios: object, actions: Actions | None, previous: object, growth: str | None) -> Page:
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
    return pages.plan_page(plan, before, rate) if plan else pages.cases_page(named, actions, before, rate)


def _results(*values: object) -> "Results":
    from .autoscaling import Results  # Numba loads only for a review that needs it

    with located("simulation"):
        return Results(*values)


def _is_autoscaling(value: object) -> bool:
    if isinstance(value, Scenario | Mapping):
        return False
    from .autoscaling import are_results

    return are_results(value)


def review(
    scenarios: object,
    path: PathLike,
    *,
    simulation: object = None,
    actions: Actions | None = None,
    title: str = "Capacity review",
    previous: object = None,
    growth: str | None = None,
) -> Review:
    """Write the review of one Scenario, of `{name: Scenario}` as candidates, or of a plan, as one HTML file.

    `simulation` is a result of `simulate`, `compare`, `tune` or `tune_all`, or a list of them. Give it in
    place of `scenarios` for a review of the autoscaler alone. `actions` are changes to rank, as for `rank`.
    `previous` is last time's review, scenario file or Scenario, or those by name.
    `growth`, such as "7%/month", is that of the records.
    The file holds each scenario and each chart's data, and needs no network. The result is its path.
    """
    if as_path(path).suffix.lower() not in PAGE_SUFFIXES:
        raise InputError(f"{path}: a review is an .html file; print it from a browser for a PDF")
    if _is_autoscaling(scenarios):
        for name, value in {"actions": actions, "previous": previous, "growth": growth}.items():
            if value is not None:
                raise InputError(f"{name}: is for the review of a job, and this one is of an autoscaler")
        page, scaling = _results(scenarios, simulation).page(), []
    else:
        scaling = [] if simulation is None else _results(simulation).sections()
        page = _jobs_page(scenarios, actions, previous, growth)
    html = _template().render(
        title=title,
        page=page,
        scaling=scaling,
        assumptions={name: assumptions(name, s) for name, s in page.scenarios.items()},
        file_name=_FileNames(),
    )
    written = Review(write_whole(path, html.encode()))
    written.verdict, written.fingerprint = page.verdict, fingerprint(html)
    return written
