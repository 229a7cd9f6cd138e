"""What would flip a verdict. Each change is checked by a forecast, or else by the bound."""

import math
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..basics import human, units
from ..basics.arrays import Integers
from ..basics.errors import InputError, listed
from ..deadline.on_time import ON_TIME_ODDS
from ..deadline.shortages import lacking_bytes, nearest_reasons
from ..scenario.scenario import Scenario
from ..sizing import levers
from ..sizing.formulas import rate_factor
from ..sizing.solve import IN_MEMORY, solve
from ..sizing.verdicts import bound
from .case import Case

_MOST_FLIPS = 4
_MOST_NAMED = 3
_MARGINS = (1, 1.1, 1.25, 1.5, 2, 4)  # over the least that the bound allows
_MOST_SIZES = 6  # of a smaller model, or of more room for it, that are tried
_SITE_LINKS = {"link_bytes_per_second": "link", "model_cache_bytes_per_second": "model cache"}


class Trial(NamedTuple):
    words: str
    changes: Mapping[str, object]
    is_checked: bool = False  # by the review's own forecast


Ladder = Iterable[Trial]  # ever larger changes to one input


def is_enough(s: Scenario, roughly: bool = False) -> bool:
    """On time or, without a throughput, not ruled out."""
    if bound(s).verdict not in ("fits", "not ruled out"):
        return False
    if not s.has_throughput:
        return True
    from ..deadline import forecasts, inverse, plans  # Numba loads only for a review that needs it

    if s.every_seconds:
        return plans.makes_every_round(s)
    return inverse.is_on_time(s, roughly) if s.deadline_seconds else forecasts.forecast(s).verdict != "late"


def flips(case: Case) -> list[str]:
    s = case.scenario
    if case.verdict in ("on time", "no deadline", "not ruled out", "fits in memory"):
        return list(_margins(case))
    if not case.bound.usable_workers:
        ladders = _ways_to_fit(case)
    else:
        ladders = _ways_at_the_odds(case) if case.forecast else _ways_within_the_bound(s)
    if s.has_throughput:
        opening = "It would be on time" if s.deadline_seconds else "It would finish"
    else:
        opening = "It would not be ruled out" if case.verdict == "ruled out" else "Transfers would fit"
    found = filter(None, (_first_that_flips(s, ladder) for ladder in ladders))
    lines = [f"{opening} with {words}." for words in islice(found, _MOST_FLIPS)]
    return lines or ["No single change that was tried is enough."]


def _first_that_flips(s: Scenario, ladder: Ladder) -> str | None:
    try:
        enough = (trial for trial in ladder if trial.is_checked or is_enough(s.replace(**trial.changes)))
        return next((trial.words for trial in enough), None)
    except InputError:  # such as a Mac that now fits, and has no rate: the change cannot be checked
        return None


def _margins(case: Case) -> Iterator[str]:
    """How far a job that is not in trouble is from it."""
    s = case.scenario
    if case.forecast and s.deadline_seconds:
        what = "Its first round" if s.every_seconds else "It"
        yield f"{what} stays on time down to a deadline of {_least_deadline(case)}."
    elif s.deadline_seconds:
        records, link = solve(s, "records").value, solve(s, "shared_bytes_per_second").value
        assert link is not None
        most = units.COUNT.limit(records or 0, up=False)
        yield f"Transfers alone would miss the deadline above {most} records."
        yield f"They would also miss it on a {_link(s)} slower than {units.LINK.limit(link, up=True)}."
    spare_bytes = case.headroom.loc[case.headroom["fits"], "headroom_bytes"].max()
    spare = units.MEMORY.limit(spare_bytes, up=True)
    yield f"No Mac can take it if the model needs over {spare} more memory."


def _least_deadline(case: Case) -> str:
    return units.DURATION.limit(case.figure_seconds, up=True)


def _link(s: Scenario) -> str:
    return "shared link" if s.hosts.has_links else "link"


def _steps_bytes(lacks_bytes: Integers) -> list[int]:
    """A few amounts, from what the nearest Mac lacks to what the furthest does."""
    amounts = np.unique(lacks_bytes[lacks_bytes > 0])
    steps = np.linspace(0, len(amounts) - 1, min(_MOST_SIZES, len(amounts))).astype(int)
    return list(amounts[steps].tolist())


def _more_room(s: Scenario) -> list[Ladder]:
    """What a Mac's owner can change."""
    return [
        _raised(s, "disk", "disk_free_bytes", units.SIZE, "{} more free disk"),
        _raised(s, "GPU limit", "gpu_limit_bytes", units.MEMORY, "a GPU limit {} higher"),
    ]


def _raised(s: Scenario, reason: str, column: str, kind: units.Kind, words: str) -> Ladder:
    """A fleet column, raised on ever more of the Macs that are left out for this reason."""
    lacks_bytes = lacking_bytes(s, [reason])
    for step_bytes in _steps_bytes(lacks_bytes):
        chosen, fleet = (lacks_bytes > 0) & (lacks_bytes <= step_bytes), s.offered_fleet().frame.copy()
        fleet.loc[chosen, column] = getattr(s.hosts, column)[chosen] + step_bytes
        whom = listed(s.hosts[chosen].names(), _MOST_NAMED)
        yield Trial(f"{words.format(kind.limit(step_bytes, up=True))} on {whom}", {"fleet": fleet})


def _ways_to_fit(case: Case) -> Iterator[Ladder]:
    s = case.scenario
    reasons = nearest_reasons(s)
    if not (cuts_bytes := _steps_bytes(lacking_bytes(s, reasons))):
        return
    yield from _more_room(s)
    if "disk" in reasons:
        yield _smaller("a model download", s, "model_download_bytes", cuts_bytes)
        return
    yield _smaller("a model in memory", s, "model_resident_bytes", cuts_bytes)
    yield _smaller("working memory", s, "extra_memory_bytes", cuts_bytes)
    for name in IN_MEMORY if s.context_tokens else ():
        if (value := solve(s, name).value) and value < math.inf:
            yield [Trial(f"{Scenario.fields[name].label.lower()} cut to {value:,}", {name: value})]


def _smaller(what: str, s: Scenario, name: str, cuts_bytes: list[int]) -> Ladder:
    kind = Scenario.fields[name].kind
    assert kind
    for cut_bytes in cuts_bytes:
        if cut_bytes < getattr(s, name):
            size = kind.limit(getattr(s, name) - cut_bytes, up=False)
            yield Trial(f"{what} of at most {size}", {name: size})


def _faster_link(s: Scenario) -> Ladder:
    if s.deadline_seconds and (least := solve(s, "shared_bytes_per_second").value):
        for margin in _MARGINS:
            speed = units.LINK.limit(margin * max(least, s.shared_bytes_per_second), up=True)
            yield Trial(f"a {_link(s)} of {speed} or faster", {"shared_bytes_per_second": speed})


def _faster_site(s: Scenario, site: str, field: str) -> Ladder:
    if isinstance(now := (s.sites or {})[site].get(field), int | float):
        for factor in (2, 4, 10, 100, 1000):
            speed = human.link(factor * now)
            sites = levers.sites_with(s, field, {site: speed})
            yield Trial(f"the {_SITE_LINKS[field]} of {site} at {speed}", {"sites": sites})


def _links(s: Scenario) -> Iterator[Ladder]:
    yield _faster_link(s)
    for site in levers.tightest_sites(s):
        yield _faster_site(s, site, "link_bytes_per_second")
    macs = s.resolved.usable_macs
    # The time that each cache takes to serve its Macs, but for the model's size.
    serving = pd.Series(~macs.has_model / macs.cache_bytes_per_second).groupby(macs.site).sum()
    for site in serving[serving > 0].nlargest(1).index:
        yield _faster_site(s, site, "model_cache_bytes_per_second")


def _fewer_records(records: float | None) -> Ladder:
    if records:
        most = units.COUNT.limit(records, up=False)
        yield Trial(f"at most {most} records", {"records": most})


def _ways_within_the_bound(s: Scenario) -> Iterator[Ladder]:
    if workers := solve(s, "workers").value:
        yield [Trial(f"only the first {human.plural(workers, 'Mac')}", {"workers": workers})]
    yield from _links(s)
    yield _fewer_records(solve(s, "records").value)
    if cached := solve(s, "cached_workers").value:
        yield [Trial(f"the model already on {human.plural(cached, 'Mac')}", {"cached_workers": cached})]
    deadline = units.DURATION.limit(bound(s).seconds, up=True)
    yield [Trial(f"a deadline of {deadline}", {"deadline_seconds": deadline})]


def _higher_rates(s: Scenario) -> Ladder:
    if least := solve(s, "throughput_scale").value if s.deadline_seconds else s.throughput_scale:
        factor = max(1.02, least / s.throughput_scale / rate_factor(s.throughput_error, ON_TIME_ODDS))
        for margin in _MARGINS:
            times = units.NUMBER.limit(margin * factor, up=True)
            scale = s.throughput_scale * units.NUMBER.parse(times)
            yield Trial(f"rates {times} times as high", {"throughput_scale": scale})


def _smaller_job(s: Scenario) -> Ladder:
    slow = s.replace(throughput_scale=s.throughput_scale * rate_factor(s.throughput_error, ON_TIME_ODDS))
    most = min(solve(slow, "records").value or 0, s.records)
    for margin in _MARGINS:
        yield from _fewer_records(math.floor(0.98 * most / margin))


def _more_macs(s: Scenario) -> Ladder:
    if s.deadline_seconds and s.workers != s.listed_macs and (least := solve(s, "workers").value):
        for margin in _MARGINS:
            workers = math.ceil(margin * max(least, s.workers + 1))
            workers = min(workers, s.listed_macs or workers)
            yield Trial(human.plural(workers, "Mac"), {"workers": workers})


def _ways_at_the_odds(case: Case) -> Iterator[Ladder]:
    """The deadline, the user's own actions, what eases the cause that binds, and a smaller job."""
    from ..deadline.actions import usual_actions
    from ..deadline.task_sizes import best_task_size

    s, result = case.scenario, case.forecast
    assert result
    if s.every_seconds:
        yield [
            Trial(f"a deadline of {human.duration(s.every_seconds)}", {"deadline_seconds": s.every_seconds})
        ]
    elif s.deadline_seconds and case.figure_seconds < math.inf:
        yield [Trial(f"a deadline of {_least_deadline(case)}", {}, is_checked=True)]
    yield (Trial(f"this change: {label}", changes) for label, changes in (case.actions or {}).items())
    if result.job is None:
        yield [Trial("Macs that are always free", {"schedule": "always"})]
        return
    if result.bottleneck == "link":
        yield from _links(s)
    elif result.bottleneck == "task size" and (size := best_task_size(s).value):
        yield [Trial(f"tasks of {human.plural(size, 'record')}", {"records_per_task": size})]
    else:
        yield _higher_rates(s)
        yield _more_macs(s)
    if s.deadline_seconds:
        yield _smaller_job(s)
    yield from _more_room(s)
    for label, changes in usual_actions(result).items():
        if not changes.keys() & {"sites", "shared_bytes_per_second"}:
            yield [Trial(f"this change: {label}", changes)]
