"""The assumptions under each chart, because slides get separated from their decks."""

from collections import Counter

import numpy as np

from ..basics import human
from ..basics.errors import listed
from ..read.fleets.memory import default_gpu_limit_bytes
from ..scenario.scenario import Scenario
from ..sizing.headroom import macos_26_note
from ..sizing.levers import site_links
from .style import shorten


def own_links(s: Scenario) -> str:
    """The links that Macs have to themselves, or nothing."""
    speeds = s.hosts.link_bytes_per_second[np.isfinite(s.hosts.link_bytes_per_second)]
    return f"{human.plural(len(speeds), 'Mac')} at {human.span(speeds, human.link)}" if len(speeds) else ""


def _links(s: Scenario) -> str:
    shared = human.link(s.shared_bytes_per_second)
    if not s.hosts.has_links:
        return f"one {shared} link"
    words, speeds = [f"shared {shared}"], site_links(s)
    if len(speeds) > 3:
        words.append(f"{len(speeds):,} sites at {human.span(speeds.values(), human.link)}")
    else:
        words += [f"{shorten(site, 20)} {human.link(speed)}" for site, speed in speeds.items()]
    if own := own_links(s):
        words.append(f"{own} on their own")
    macs = s.resolved.usable_macs
    if speeds and (nowhere := int((~macs.site.astype(bool) & np.isinf(macs.link_bytes_per_second)).sum())):
        words.append(f"{human.plural(nowhere, 'Mac')} at no site on the shared link alone")
    caches = dict.fromkeys(s.hosts.site[~np.isnan(s.hosts.cache_bytes_per_second)])
    cached = f"; a model cache at {listed((shorten(site, 20) for site in caches), 2)}" if caches else ""
    return f"links: {', '.join(words)}{cached}"


def attendance(s: Scenario) -> str:
    """The share of their windows that the Macs come to, or nothing if they come to all."""
    macs = s.resolved.usable_macs
    shares = macs.attendance[macs.are_ever_free()]
    return human.span(shares, human.percent) if (shares < 1).any() else ""


def _start(s: Scenario) -> str:
    return f"{s.start} in {s.timezone}" if s.timezone else s.start


def _free(s: Scenario) -> str:
    return f"Macs are free{', by local time' if s.hosts.timezone.any() else ''}: {schedules(s)}."


def _offered(s: Scenario) -> str:
    """A sentence and a space, if `workers` leaves out some of the Macs that are listed."""
    if s.workers >= (s.listed_macs or 0):
        return ""
    return f"Only the first {s.workers:,} of the {s.listed_macs:,} Macs listed are counted (workers). "


def _job(s: Scenario) -> str:
    return (
        f"{_offered(s)}{human.count(s.records)} records, {s.record_words}; "
        f"{human.size(s.model_download_bytes)} model, cached on {s.cached_workers:,}; "
        f"{_links(s)}; payload only."
    )


def _rates(s: Scenario) -> str:
    scale = "" if s.throughput_scale == 1 else f" × {human.number(s.throughput_scale)}"
    if s.resolved.rate_fields != ("records_per_second",):
        return f"the token rates given{scale}"
    held = " in records, whatever their tokens" if s.output_tokens_per_record else ""
    return f"the throughput given{scale}{held}"


def transfers(s: Scenario) -> str:
    if s.has_throughput:
        return f"Not a finish time, and a run need not wait for every Mac's download. {_job(s)}"
    return f"Bound, not a finish time. {_job(s)}"


def bound(s: Scenario) -> str:
    """For a chart that shows the earliest finish, if there is a throughput."""
    if not s.has_throughput or not len(s.resolved.usable_macs):
        return transfers(s)
    arriving = ""
    if s.arriving_records_per_second:
        arriving = f" More arrive at {human.rate(s.arriving_records_per_second)}."
    absences = ""
    if shares := attendance(s):
        absences = f"It takes every Mac to come to all its windows, though attendance is {shares}. "
    return (
        f"Bound, not a finish time: from {_rates(s)}, with no interruptions and no error in the rates. "
        f"{absences}{_job(s)}{arriving} From {_start(s)}, {_free(s)}"
    )


def memory_rule(s: Scenario) -> str:
    """How available memory was worked out, where any was."""
    hosts, sentences = s.hosts, []
    by_rule = hosts[~np.isnan(hosts.reserve_bytes + hosts.gpu_limit_bytes)]
    if len(by_rule):
        is_lower = by_rule.gpu_limit_bytes == default_gpu_limit_bytes(by_rule.memory_bytes)
        is_higher = by_rule.gpu_limit_bytes == default_gpu_limit_bytes(by_rule.memory_bytes, macos_version=26)
        gpu = "2/3 of memory, 3/4 above 32 GiB"
        if not is_lower.all():
            gpu = f"{gpu}, or as reported for macOS 26" if (is_lower | is_higher).all() else "as set"
        reserve = human.span(np.unique(by_rule.reserve_bytes), human.memory)
        unless = (
            ""
            if len(by_rule) >= (hosts.available_memory_bytes > 0).sum()
            else ", unless the inventory states it,"
        )
        sentences.append(
            f"Available memory{unless} is the smaller of the GPU limit ({gpu}) "
            f"and installed memory less the owner's reserve ({reserve})."
        )
    if note := macos_26_note(s):
        sentences.append(note)
    if hosts.name.any() and not hosts.chip.any():
        sentences.append(
            "The inventory names no chips, so a Mac is taken for Apple silicon unless it says otherwise."
        )
    return (_offered(s) + " ".join(sentences)).strip()


def memory(s: Scenario) -> str:
    model = (
        "the model" if "model_resident_bytes" in s.given else f"{shorten(s.model, 50)} (its weights, a floor)"
    )
    cache = ""
    if cache_bytes := s.resolved.demand.cache_bytes:
        held = f"{human.plural(s.concurrent_records, 'record')} of {s.context_tokens:,} tokens"
        cache = f", {human.memory(int(cache_bytes))} of KV cache for {held},"
    return (
        f"Bound. One replica per Mac: {human.memory(s.model_resident_bytes)} for {model}{cache} and "
        f"{human.memory(s.extra_memory_bytes)} of working memory. {memory_rule(s)}"
    ).strip()


def schedules(s: Scenario) -> str:
    """The schedules of the Macs that can take the model, the most common first."""
    counts = Counter(s.resolved.usable_macs.schedule).most_common()
    if len(counts) == 1:
        return shorten(counts[0][0], 60)
    return listed((f"{shorten(text, 40)} ({count:,})" for text, count in counts), 3)


def forecast(s: Scenario, runs: int, *, from_a_log: bool = False) -> str:
    chance = []
    if s.throughput_error:
        chance.append(f"all rates may be off by {human.percent(s.throughput_error)}")
    if mean_seconds := s.mean_seconds_between_interruptions:
        chance.append(f"interrupted every {human.duration(mean_seconds)} on average")
    if s.throughput_spread:
        chance.append(f"rates spread by {human.percent(s.throughput_spread)}")
    if shares := attendance(s):
        chance.append(f"attendance {shares}")
    records = f"{human.count(s.records)} records"
    if s.vector_dimensions is None:
        records += f" of {s.record_words}"
    if s.arriving_records_per_second:
        records += f", and {human.rate(s.arriving_records_per_second)} more"
    return (
        f"Forecast from {'the rates in the log' if from_a_log else _rates(s)}, {human.plural(runs, 'run')}. "
        f"{_offered(s)}{records}, in tasks of {s.records_per_task:,} from {_start(s)}; "
        f"{_links(s)}; {', '.join(chance) or 'nothing random'}. {_free(s)}"
    )
