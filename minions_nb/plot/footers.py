"""The assumptions under each chart, because slides get separated from their decks."""

from collections import Counter

import numpy as np

from ..basics import human
from ..basics.errors import listed
from ..read.memory import default_gpu_limit_bytes
from ..scenario.scenario import Scenario
from ..sizing.headroom import macos_26_note
from .style import shorten


def _job(s: Scenario) -> str:
    return (
        f"{human.count(s.records)} records, {s.record_words}; "
        f"{human.size(s.model_download_bytes)} model, cached on {s.cached_workers:,}; one "
        f"{human.link(s.shared_bytes_per_second)} link; payload only."
    )


def _rates(s: Scenario) -> str:
    scale = "" if s.throughput_scale == 1 else f" × {human.number(s.throughput_scale)}"
    return f"the throughput given{scale}"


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
    return (
        f"Bound, not a finish time: from {_rates(s)}, with no interruptions and no error in the rates. "
        f"{_job(s)}{arriving} From {s.start}, Macs are free: {schedules(s)}."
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
    return " ".join(sentences)


def memory(s: Scenario) -> str:
    model = (
        "the model" if "model_resident_bytes" in s.given else f"{shorten(s.model, 50)} (its weights, a floor)"
    )
    return (
        f"Bound. One replica per Mac: {human.memory(s.model_resident_bytes)} for {model} and "
        f"{human.memory(s.extra_memory_bytes)} of working memory. {memory_rule(s)}"
    ).strip()


def schedules(s: Scenario) -> str:
    """The schedules of the Macs that can take the model, the most common first."""
    counts = Counter(s.resolved.usable_macs.schedule).most_common()
    if len(counts) == 1:
        return shorten(counts[0][0], 60)
    return listed((f"{shorten(text, 40)} ({count:,})" for text, count in counts), 3)


def forecast(s: Scenario, runs: int) -> str:
    chance = []
    if s.throughput_error:
        chance.append(f"all rates may be off by {human.percent(s.throughput_error)}")
    if mean_seconds := s.mean_seconds_between_interruptions:
        chance.append(f"interrupted every {human.duration(mean_seconds)} on average")
    if s.throughput_spread:
        chance.append(f"rates spread by {human.percent(s.throughput_spread)}")
    records = f"{human.count(s.records)} records"
    if s.arriving_records_per_second:
        records += f", and {human.rate(s.arriving_records_per_second)} more"
    return (
        f"Forecast from {_rates(s)}, {human.plural(runs, 'run')}. "
        f"{records}, in tasks of {s.records_per_task:,} from {s.start}; "
        f"one {human.link(s.shared_bytes_per_second)} link; {', '.join(chance) or 'nothing random'}. "
        f"Macs are free: {schedules(s)}."
    )
