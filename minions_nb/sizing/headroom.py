"""The budget Mac by Mac: who can take the model, and why not the others."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from ..basics import human
from ..basics.arrays import largest
from ..basics.errors import InputError, located
from ..read.model import Model, as_model
from ..scenario import hosts
from ..scenario.scenario import Scenario, ScenarioLike, as_scenario

REASONS = pd.CategoricalDtype(list(hosts.REASONS))
Models = Iterable[Model | str | None] | Model | str

_REASON_WORDS = {
    "memory": "short of memory",
    "GPU limit": "over the GPU limit",
    "disk": "short of disk",
    "memory not reported": "yet to report its memory",
    "unknown chip": "of unknown chip",
    "unknown disk": "of unknown free disk",
}


def headroom(scenario: ScenarioLike) -> pd.DataFrame:
    """A row per worker: its spare memory and, if it cannot take the model, why and how much it lacks.

    The reason is the GPU limit only where raising that limit would be enough. Where they are known, the
    rows also state the installed memory, GPU limit and owner's reserve behind each figure. For a job with
    a KV cache, they state the weights, the cache and the working memory apart.
    """
    resolved = as_scenario(scenario).resolved
    macs, demand = resolved.macs, resolved.demand
    for size_bytes in (macs.available_memory_bytes, demand.memory_bytes, demand.download_bytes):
        Scenario.available_memory_bytes.fixed_width(largest(size_bytes))
    reasons, lacks_bytes = hosts.why_not(macs, demand)
    cached = macs.has_model.copy()
    cached[resolved.usable] = resolved.usable_macs.has_model
    parts = {
        "weights_memory_bytes": demand.weights_bytes,
        "kv_cache_memory_bytes": demand.cache_bytes,
        "working_memory_bytes": demand.working_bytes,
    }
    causes = {name: getattr(macs, name) for name in ("memory_bytes", "gpu_limit_bytes", "reserve_bytes")}
    return pd.DataFrame(
        {
            "host": macs.names(),
            "available_memory_bytes": macs.available_memory_bytes,
            "headroom_bytes": macs.available_memory_bytes - demand.memory_bytes,
            "fits": resolved.usable,
            "reason": pd.Categorical.from_codes(reasons, dtype=REASONS),
            "lacks_bytes": lacks_bytes,
            "cached": cached,
            **(parts if demand.cache_bytes else {}),
            **{name: pd.array(sizes, "Int64") for name, sizes in causes.items() if not np.isnan(sizes).all()},
        }
    )


def reason_words(reason: str) -> str:
    """One of REASONS as words that can follow "this Mac is"."""
    return _REASON_WORDS.get(reason, reason)


def lack_words(reason: str, lacks_bytes: int, by: str = "by") -> str:
    """The reason, and by how much where it is a shortage."""
    if reason not in hosts.SHORTAGES:
        return reason_words(reason)
    show = human.size if reason == "disk" else human.memory
    return f"{reason_words(reason)} {by} {show(lacks_bytes)}"


def with_each_model(s: Scenario, models: Models) -> dict[str, Scenario]:
    """The same job with each model, by the model's name. None stands for the scenario's own."""
    named: dict[str, Scenario] = {}
    for model in [models] if isinstance(models, str | Model | dict) else models:
        other = s
        if model is not None:
            with located((sizes := as_model(model)).name):
                other = s.replace(model=sizes)
        if named.setdefault(name := other.model or "The scenario's model", other) != other:
            raise InputError(f"two different models are called {name!r}; give each its own name")
    return named


def who_can_run(scenario: ScenarioLike, models: Models = (None,)) -> pd.DataFrame:
    """A row for every Mac, and a column of words for each model: yes with how much to spare, or why not.

    None among the `models` stands for the scenario's own. `headroom` gives the same as numbers.
    """
    offered = as_scenario(scenario)
    s = offered.replace(workers=offered.listed_macs or offered.workers)
    macs = s.resolved.macs
    known = {name: column for name in ("chip", "site") if (column := getattr(macs, name)).any()}
    about = pd.DataFrame({**known, "available_memory_bytes": macs.available_memory_bytes})
    verdicts = pd.DataFrame({name: _verdicts(one) for name, one in with_each_model(s, models).items()})
    snags = np.select(
        [np.arange(len(macs)) >= offered.workers, ~macs.are_ever_free()],
        [f", but workers = {offered.workers:,} leaves it out", ", but it is never free"],
        "",
    )
    verdicts = verdicts.apply(lambda words: words.mask(words.str.startswith("yes"), words + snags))
    return pd.concat([about, verdicts], axis=1).set_axis(pd.Index(macs.names(), name="host"))


def _verdicts(s: Scenario) -> list[str]:
    columns = headroom(s)[["fits", "headroom_bytes", "reason", "lacks_bytes"]]
    return [
        f"yes, {human.memory(spare_bytes)} spare" if fits else f"no: {lack_words(reason, lacks_bytes)}"
        for fits, spare_bytes, reason, lacks_bytes in columns.itertuples(index=False)
    ]


def macos_26_note(s: Scenario) -> str:
    """A sentence if Macs whose version is not known could take the model on macOS 26, or else nothing."""
    macs, demand = s.hosts, s.resolved.demand
    on_26 = replace(macs, available_memory_bytes=np.nan_to_num(macs.macos_26_memory_bytes))
    gained = hosts.can_take(on_26, demand) & ~hosts.can_take(macs, demand)
    if not gained.any():
        return ""
    return (
        f"The higher GPU limit of macOS 26 would admit {human.plural(int(gained.sum()), 'Mac')} "
        "whose os_version the inventory does not give."
    )


def why_none(s: Scenario) -> tuple[str, str]:
    """For a model that no Mac can take: what binds on the Macs that come nearest, and that in words."""
    codes, _ = hosts.why_not(s.hosts, s.resolved.demand)
    reasons = {hosts.REASONS[code] for code in np.unique(codes)}
    download = human.size(s.model_download_bytes)
    if reasons & {"disk", "unknown disk"}:
        has = "is known to have" if "unknown disk" in reasons else "has"
        cause, words = "disk", f"no Mac with the memory for the model {has} {download} of free disk"
    elif reasons & {"memory", "GPU limit"}:
        cause, words = "memory", f"no Mac can take a model that needs {human.memory(s.required_memory_bytes)}"
    elif "memory not reported" in reasons:
        cause, words = "memory", "no Mac with Apple silicon has reported its memory"
    else:
        has = "is known to have" if "unknown chip" in reasons else "has"
        cause, words = "the chip", f"no Mac {has} Apple silicon"
    note = macos_26_note(s)
    return cause, f"{words}. {note.removesuffix('.')}" if note else words
