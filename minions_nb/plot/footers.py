"""The assumptions under each chart, because slides get separated from their decks."""

import numpy as np

from ..basics import human
from ..basics.errors import listed
from ..read.memory import DEFAULT_RESERVE_BYTES
from ..scenario.scenario import Scenario
from ..sizing.headroom import listed_schedules
from .style import shorten


def transfers(s: Scenario) -> str:
    vectors = "" if s.vectors_per_record == 1 else f"{human.number(s.vectors_per_record)} × "
    component = Scenario.bytes_per_component.show(s.bytes_per_component)
    return (
        f"Bound, not a finish time. {human.count(s.records)} records, "
        f"{human.size(s.input_bytes_per_record)} in and "
        f"{vectors}{s.vector_dimensions:,} × {component}{' B' * component[0].isdigit()} out; "
        f"{human.size(s.model_download_bytes)} model, cached on {s.cached_workers:,}; one "
        f"{human.link(s.shared_bytes_per_second)} link; payload only."
    )


def fleet_limits(s: Scenario) -> str:
    if s.hosts is None:
        return ""
    columns = s.hosts.frame.columns
    gpu = "as set" if "gpu_limit_bytes" in columns else "2/3 of memory, 3/4 above 32 GiB"
    reserve = human.span(np.unique(s.hosts.numbers("reserve_bytes", DEFAULT_RESERVE_BYTES)), human.memory)
    return (
        f" Available memory, unless the inventory states it, is the smaller of the GPU limit ({gpu}) "
        f"and installed memory less the owner's reserve ({reserve})."
        + " The inventory has no chip column, so Macs are taken for Apple silicon."
        * ("chip" not in columns)
    )


def memory(s: Scenario) -> str:
    model = (
        "the model" if "model_resident_bytes" in s.given else f"{shorten(s.model, 50)} (its weights, a floor)"
    )
    return (
        f"Bound. One replica per Mac: {human.memory(s.model_resident_bytes)} for {model} and "
        f"{human.memory(s.extra_memory_bytes)} of working memory.{fleet_limits(s)}"
    )


def schedules(s: Scenario) -> str:
    if (own := listed_schedules(s)) is None:
        return shorten(s.schedule or "always", 60)
    counts = own.value_counts()
    return listed((f"{shorten(text, 40)} ({count:,})" for text, count in counts.items()), 3)


def forecast(s: Scenario, runs: int) -> str:
    chance = (
        [f"interrupted every {human.duration(mean)} on average"]
        if (mean := s.mean_seconds_between_interruptions)
        else []
    )
    chance += [f"rates spread by {human.percent(s.throughput_spread)}"] * bool(s.throughput_spread)
    arriving = f", and {human.rate(s.arriving_records_per_second)} more" * bool(s.arriving_records_per_second)
    return (
        f"Forecast from the throughput given, {human.plural(runs, 'run')}. "
        f"{human.count(s.records)} records{arriving}, in tasks of {s.records_per_task:,} from {s.start}; "
        f"one {human.link(s.shared_bytes_per_second)} link; {', '.join(chance) or 'nothing random'}. "
        f"Macs are free: {schedules(s)}."
    )
