"""What changed since last time, and how much of the change in the verdict is due to each input."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from typing import TYPE_CHECKING, NamedTuple

import pandas as pd

from ..basics import human
from ..basics.errors import listed
from ..scenario.fields import FIELDS
from ..scenario.scenario import Scenario
from .assumptions import in_full
from .case import Case
from .decisions import decide
from .previous import Previous
from .sections import Section
from .shares import Made, shares

if TYPE_CHECKING:
    from ..deadline.plans import Plan

Jobs = Mapping[str, Scenario]
_JOB, _ORDER = "the whole job", "the order"  # in place of a field


class Change(NamedTuple):
    field: str
    jobs: tuple[str, ...]
    words: str


def _from_to(field: str, old: Scenario, new: Scenario) -> str:
    words = " to ".join(in_full(s, field) or "none" for s in (old, new))
    if field != "fleet" or old.fleet is None or new.fleet is None:
        return words
    was, now = (fleet.drop_duplicates("host").set_index("host") for fleet in (old.fleet, new.fleet))
    kept = was.index.intersection(now.index)
    one, other = was.loc[kept].astype(object).align(now.loc[kept].astype(object))
    differs = one.fillna("").ne(other.fillna(""))
    counts = {"joined": len(now) - len(kept), "left": len(was) - len(kept)}
    counts[f"changed in {listed(differs.columns[differs.any()])}"] = int(differs.any(axis="columns").sum())
    what = ", ".join(f"{count:,} {verb}" for verb, count in counts.items() if count)
    return f"{len(was):,} to {human.plural(len(now), 'host')} ({what or 'listed in another order'})"


def _changes(before: Jobs, now: Jobs) -> list[Change]:
    """The same change to several jobs is one change."""
    found: dict[tuple[str, str], list[str]] = {}
    for name in (name for name in now if name in before):
        old, new = before[name], now[name]
        for field in FIELDS:
            if old.as_given.get(field) != new.as_given.get(field):
                found.setdefault((field, _from_to(field, old, new)), []).append(name)
    changes = []
    for (field, words), jobs in found.items():
        whose = f" of {listed(jobs)}" if len(jobs) < len(now) else ""
        changes.append(Change(field, tuple(jobs), f"{FIELDS[field].label}{whose}: {words}"))
    changes += [Change(_JOB, (name,), f"{name} is gone") for name in before if name not in now]
    return changes + [Change(_JOB, (name,), f"{name} is new") for name in now if name not in before]


def _part_way(before: Jobs, now: Jobs, made: Sequence[Change]) -> dict[str, Scenario]:
    jobs = {}
    for name in {**now, **before}:
        fields = [change.field for change in made if name in change.jobs]
        if name in before and name in now:
            jobs[name] = before[name].taking(fields, now[name])
        elif (name in now) == (_JOB in fields):
            jobs[name] = now[name] if name in now else before[name]
    return jobs


def _section(
    text: str,
    changes: Sequence[Change],
    measure: Callable[[Made], dict[str, float]],
    show: Callable[[str, float], str],
) -> Section:
    title = "What changed since last time"
    if not changes:
        return Section(title, "", text="No input has changed.")
    groups, effects = shares(len(changes), measure)
    words = ["; ".join(changes[i].words for i in sorted(group)) for group in groups]
    if len(groups) > 1:
        effects.loc[len(groups)] = effects.sum()
        words.append("In all")
        text += (
            " Each part is the input's mean effect over orders of making the changes, so the parts add up."
        )
    table = pd.DataFrame({"Change": words})
    for name, column in effects.round(9).items():
        table[name] = [
            f"{'+' if value > 0 else '−'}{show(str(name), abs(value))}" if value else "no change"
            for value in column
        ]
    return Section(title, "", text=text, table=table)


def _figures(case: Case) -> dict[str, float]:
    s, figures = case.scenario, {}
    if case.bound.usable_workers:
        figures[case.figure_name] = case.figure_seconds
        figures[f"Time to spare {'at P90' if case.forecast else 'for compute'}"] = (
            s.deadline_seconds or math.nan
        ) - case.figure_seconds
        figures["Odds"] = case.forecast.odds if case.forecast else math.nan
    return figures | {"Macs that fit": case.bound.usable_workers, "Cost": decide(case).cost}


def _show_figure(case: Case, name: str, value: float) -> str:
    if name == "Cost":
        return case.money(value)
    if name == "Odds":
        return f"{human.number(100 * value)} points"
    return human.number(value) if name == "Macs that fit" else human.duration(value)


def _standing(case: Case) -> str:
    if not case.bound.usable_workers:
        return case.verdict
    figure = "a P90 finish of" if case.forecast else "transfers of at least"
    if case.figure_seconds == math.inf:
        return f"{case.verdict}, with no finish at P90"
    return f"{case.verdict}, with {figure} {case.show_time(case.figure_seconds)}"


def since(old: Scenario, case: Case) -> Section:
    before, now = {"": old}, {"": case.scenario}
    changes = _changes(before, now)

    @cache
    def case_with(made: Made) -> Case:
        if len(made) == len(changes):
            return case
        return Case("", _part_way(before, now, [changes[i] for i in made])[""], None)

    text = f"Last time: {_standing(case_with(frozenset()))}. Now: {_standing(case)}."
    if (old_decision := decide(case_with(frozenset())).headline) != decide(case).headline:
        text += f" Last time's decision: {old_decision}."
    return _section(text, changes, lambda made: _figures(case_with(made)), partial(_show_figure, case))


def given_order(plan: "Plan") -> list[str]:
    """Empty for a plan that runs by deadline."""
    due_seconds = [job.due_seconds for job in plan.lineup.bookings]
    return [] if due_seconds == sorted(due_seconds) else list(plan.rows)


def _plan_figures(plan: "Plan") -> dict[str, float]:
    table = plan.table
    money = {name.capitalize(): table[name].sum() for name in ("cost", "saving") if table[name].notna().any()}
    return {"Jobs on the Macs": len(plan.kept), **money}


def plan_since(previous: Previous, plan: "Plan") -> Section:
    from ..deadline import plans

    before, now, order = previous.scenarios, plan.scenarios, given_order(plan)
    old_order = order if previous.order is None else list(previous.order)
    changes = _changes(before, now)
    if old_order != order:
        words = " to ".join(", ".join(names) or "by deadline" for names in (old_order, order))
        changes.append(Change(_ORDER, (), f"Order: {words}"))

    @cache
    def plan_with(made: Made) -> "Plan":
        if len(made) == len(changes):
            return plan
        jobs = _part_way(before, now, [changes[i] for i in made])
        names = order if any(changes[i].field == _ORDER for i in made) else old_order
        return plans.plan(jobs, [name for name in names if name in jobs], plan.runs, plan.seed)

    def show(name: str, value: float) -> str:
        return human.number(value) if name == "Jobs on the Macs" else plan.money(value)

    old = plan_with(frozenset())
    moves = [
        f" {name} moves from {old.rows[name].where} to {row.where}."
        for name, row in plan.rows.items()
        if name in old.rows and old.rows[name].where != row.where
    ]
    text = f"With last time's inputs: {old.finding}.{''.join(moves)}"
    return _section(text, changes, lambda made: _plan_figures(plan_with(made)), show)
