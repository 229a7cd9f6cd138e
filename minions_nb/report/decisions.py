"""What to do, and what it costs: for one job, among candidates, and for a plan."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import pandas as pd

from ..basics import human
from ..basics.errors import listed
from ..deadline.prices import best_offer
from ..scenario.fields import ELECTRICITY_PRICES
from ..sizing.levers import rate_fields
from .case import Case

if TYPE_CHECKING:
    from ..deadline.plans import Plan

NONE = "–"
_PLACES = {"Macs": "Macs", "rent": "Rent", "API": "API", "nowhere": "Nowhere"}
_AS_GOOD = 1.01  # a lead of under 1% is no reason to change, so the candidate that is listed first keeps it
_GO_ELSEWHERE = {"rent": "Rent GPUs", "API": "Send it to the API"}


class Decision(NamedTuple):
    headline: str
    reasons: Sequence[str]
    tone: str
    cost: float = math.nan


def decide(case: Case) -> Decision:
    s, offer = case.scenario, best_offer(case.scenario)
    here, elsewhere = case.macs_cost, case.elsewhere_cost
    unpriced = [case.what_cost_lacks] if case.what_cost_lacks else []
    if case.is_open:
        headline = f"Measure one Mac's throughput ({' and '.join(rate_fields(s))}) before you decide"
        rival = (
            []
            if math.isnan(elsewhere)
            else [f"The price to beat is {case.money(elsewhere)}, for {offer.words}"]
        )
        return Decision(headline, rival, case.tone)
    if case.is_enough and not elsewhere < here:
        price = "" if math.isnan(here) else f", for {case.money(here)}"
        reasons = unpriced
        if elsewhere >= here:
            reasons = [f"That saves {case.money(elsewhere - here)} against {offer.words}", *unpriced]
        elif not math.isnan(elsewhere):
            reasons = [f"The price to beat is {case.money(elsewhere)}, for {offer.words}", *unpriced]
        return Decision(f"Run it on the Macs{price}", reasons, "good", here)
    if offer.where == "nowhere":
        absent = [name for name in case.missing_prices if name not in ELECTRICITY_PRICES]
        reason = f"It has nowhere else to go until you give {' and '.join(absent)}, or api_price_per_record"
        return Decision("Do not count on the Macs for this job as it stands", [reason], case.tone)
    reasons = [f"The Macs could do it, but would cost {case.money(here)}"] if case.is_enough else []
    return Decision(f"{_GO_ELSEWHERE[offer.where]}, for {case.money(elsewhere)}", reasons, "warn", elsewhere)


def pick(cases: Sequence[Case]) -> Decision:
    """Of candidates for one job. One that the Macs can do comes before one that they cannot."""
    able, unmeasured = [c for c in cases if c.is_enough], [c for c in cases if c.is_open]
    rates = " and ".join(dict.fromkeys(name for c in unmeasured for name in rate_fields(c.scenario)))
    names = listed([c.name for c in unmeasured], len(cases))
    undated = [c.name for c in able if not c.scenario.deadline_seconds]
    if undated and any(c.scenario.deadline_seconds for c in cases):
        headline = f"To choose, give {listed(undated, len(cases))} a deadline too (deadline_seconds)"
        return Decision(
            headline, ["A candidate with no deadline cannot be late, which would favour it"], "open"
        )
    if able:
        best, why = _best_of(able)
        reasons = [why, *([f"To weigh {names} too, measure {rates}"] if unmeasured else [])]
        in_one_currency = [c for c in cases if c.scenario.currency == best.scenario.currency]
        if cheaper := [c for c in in_one_currency if c.elsewhere_cost < decide(best).cost - 1e-9]:
            other = min(cheaper, key=lambda c: c.elsewhere_cost)
            if best.elsewhere_cost < best.macs_cost:
                return _picked(other, ["None is best run on the Macs, and it has the lowest price elsewhere"])
            reasons.append(
                f"Away from the Macs, {other.name} would cost only {other.money(other.elsewhere_cost)}"
            )
        return _picked(best, reasons)
    if len(unmeasured) == 1:
        reason = f"Measure its throughput on one Mac ({rates}) to know whether it is fast enough"
        return Decision(f"Pick {names}: it is the only one still in the running", [reason], "open")
    if unmeasured:
        reason = f"Still in the running: {names}. Sizes and links alone cannot say which is sooner"
        return Decision(f"To choose, measure each one's throughput on one Mac ({rates})", [reason], "open")
    priced = [c for c in cases if not math.isnan(c.elsewhere_cost)]
    if priced and len({c.scenario.currency for c in priced}) == 1:
        best = min(priced, key=lambda c: c.elsewhere_cost)
        return _picked(
            best, ["The Macs can be counted on for none, and it has the lowest price given elsewhere"]
        )
    reasons = [
        "Prices for renting or an API (api_price_per_record), in one currency, would choose among them"
    ]
    if hopeful := [(c.forecast.odds, c.name) for c in cases if c.forecast and c.forecast.odds > 0]:
        reasons.insert(0, f"{max(hopeful)[1]} comes nearest, at {human.odds(max(hopeful)[0])} odds")
    return Decision("The Macs can be counted on for none of these", reasons, "bad")


def _picked(best: Case, reasons: list[str]) -> Decision:
    own = decide(best)
    return own._replace(headline=f"Pick {best.name}. {own.headline}", reasons=[*reasons, *own.reasons])


def _best_of(able: Sequence[Case]) -> tuple[Case, str]:
    if len(able) == 1:
        return able[0], "It is the only one that the Macs are shown to do in time"
    among = f"Of the {len(able)} that the Macs can do in time"
    costs = {case: decide(case).cost for case in able}
    if any(map(math.isnan, costs.values())):
        aside = "; watts_per_worker and price_per_kwh for each would let cost choose"
    elif len({case.scenario.currency for case in able}) > 1:
        aside = "; their prices are not in one currency, so cost cannot choose"
    else:
        best, second = sorted(able, key=costs.__getitem__)[:2]
        able = [case for case in able if costs[case] <= _AS_GOOD * costs[best] + 1e-9]
        if len(able) == 1:
            return best, f"{among}, it costs the least; {second.name} costs {second.money(costs[second])}"
        aside = ", and none costs over 1% less"
    soonest_seconds = min(case.figure_seconds for case in able)
    best = next(case for case in able if case.figure_seconds <= _AS_GOOD * soonest_seconds)
    sooner = "sooner" if best.figure_seconds == soonest_seconds else "over 1% sooner"
    return best, f"{among}, none is done {sooner}, at a P90 of {best.show_time(best.figure_seconds)}{aside}"


def candidates_table(cases: Sequence[Case]) -> pd.DataFrame:
    rows = []
    for case in cases:
        numbers, cost = case.numbers, decide(case).cost
        where = "Macs" if cost == case.macs_cost and case.is_enough else best_offer(case.scenario).words
        rows.append(
            {
                "Candidate": case.name,
                "Verdict": case.verdict.capitalize(),
                "Cost": None if math.isnan(cost) else f"{case.money(cost)} ({where})",
                "Finish, P90": numbers.get("Forecast finish, P90"),
                "Transfers take at least": None if case.forecast else numbers.get("Transfers take at least"),
                "Deadline": numbers.get("Deadline"),
                "Odds": numbers.get("Odds of meeting it"),
                "Macs that fit": numbers["Macs that can take the model"],
            }
        )
    return pd.DataFrame(rows).dropna(axis="columns", how="all").fillna(NONE)


def decide_plan(plan: "Plan") -> Decision:
    headline, *reasons = plan.decision
    if unpriced := [job.name for job in plan.kept if best_offer(job.scenario).where == "nowhere"]:
        needs = "rental_price_per_hour and rental_records_per_second, or api_price_per_record"
        reasons.append(f"The saving on {listed(unpriced)} is not known without {needs}")
    if plan.kept and plan.table["cost"].isna().all():
        reasons.append("The cost is not known without watts_per_worker and price_per_kwh")
    is_stranded = (plan.table["where"] == "nowhere").any()
    return Decision(headline, reasons, ("warn" if plan.kept else "bad") if is_stranded else "good")


def jobs_table(plan: "Plan") -> pd.DataFrame:
    rows = []
    for name, row in plan.rows.items():
        has_deadline = not math.isnan(row.deadline_seconds)
        show = human.durations_beside(row.deadline_seconds if has_deadline else None, row.p90_seconds)
        rounds = f" for {row.rounds:,} rounds" if row.rounds > 1 else ""
        rows.append(
            {
                "Job": name,
                "Where": _PLACES[row.where],
                "Cost": None if math.isnan(row.cost) else plan.money(row.cost) + rounds,
                "Finish, P90": None if math.isnan(row.p90_seconds) else show(row.p90_seconds),
                "Deadline": show(row.deadline_seconds) if has_deadline else None,
                "Odds": None if math.isnan(row.on_time_probability) else human.odds(row.on_time_probability),
                "Why": f"{row.reason}.",
            }
        )
    return pd.DataFrame(rows).dropna(axis="columns", how="all").fillna(NONE)
