"""A scenario with the changes that an explorer has made to it, and the controls that make them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ..basics.errors import InputError, listed, located
from ..plot.cells import label_of
from ..plot.style import shorten
from ..read.files import PathLike
from ..read.model import Model, as_model
from ..scenario.changes import BELONGS_TO
from ..scenario.demand import RATES, TOKEN_RATES
from ..scenario.derive import rates_given
from ..scenario.fleet import Fleet
from ..scenario.scenario import Scenario
from ..scenario.sites import Site, as_sites, problems
from ..sizing import levers
from .controls import Entry, refuse_unread
from .saving import ScenarioFile, note_on_merge
from .uploads import Upload

OTHER_CHIPS = " of other chips"  # after the name of a rate
_COLUMNS_HIDDEN_BY = {"schedule": "schedule", "cached_workers": "cached_models"}


def slider_span(s: Scenario, name: str) -> tuple[float, float] | None:
    """The field's usual range, widened to hold this scenario."""
    if name == "cached_workers":
        return 0, s.workers
    if name == "workers":
        return 1, s.listed_macs or max(100, 2 * s.workers)
    span, value = Scenario.fields[name].span, getattr(s, name)
    if span and name == "context_tokens":
        span = levers.record_tokens(s) or span[0], span[1]
    if span and value and name in TOKEN_RATES.values() and s.context_tokens and "context_tokens" in s.given:
        span = span[0], min(span[1], s.context_tokens - levers.record_tokens(s) + value)
    return (
        (min(span[0], value), max(span[1], value))
        if span and isinstance(value, int | float) and value
        else span
    )


def lacking(s: Scenario) -> list[str]:
    """The controls that would supply what a forecast of this scenario lacks."""
    names = [] if s.resolved.usable.any() else ["model_resident_bytes"]
    if np.isnan(s.hosts.clock_ahead_seconds).any():
        names.append("timezone")
    try:
        s.resolved.check_throughput()
    except InputError:
        rates = (
            ["records_per_second"]
            if "records_per_second" in s.resolved.rate_fields
            else levers.rate_fields(s)
        )
        names += [name + OTHER_CHIPS if isinstance(getattr(s, name), dict) else name for name in rates]
    return names


def value_in(s: Scenario, name: str) -> object:
    """What a control shows. A list of sizes or a rate per chip stays as it is until one figure is typed."""
    if name.startswith(levers.LINK_OF):
        return levers.site_links(s).get(name.removeprefix(levers.LINK_OF))
    value = getattr(s, name.removesuffix(OTHER_CHIPS))
    if name.endswith(OTHER_CHIPS):
        return value.get(_key_of_others(value)) if isinstance(value, dict) else value
    return None if isinstance(value, tuple | dict) else value


def _key_of_others(rates: Mapping[str, float]) -> str:
    return next((chip for chip in rates if chip.strip().lower() == "other"), "other")


def entry_for(s: Scenario, name: str, span: tuple[float, float] | None = None) -> Entry:
    value: Any = value_in(s, name)
    if name.startswith(levers.LINK_OF):
        field = replace(Site.link_bytes_per_second, label=shorten(label_of(name), 26))
        return Entry(field, value, (value / 30, value * 30))
    if name.endswith(OTHER_CHIPS):
        field = Scenario.fields[name.removesuffix(OTHER_CHIPS)]
        return Entry(replace(field, label=field.label.replace(" per Mac", ", other chips")), value)
    entry = Entry(Scenario.fields[name], value, span or slider_span(s, name))
    entry.text.placeholder = blank_words(s, name)
    return entry


def blank_words(s: Scenario, name: str) -> str:
    """What an empty box stands for."""
    if name not in Scenario.fields:
        return "not set"
    is_listed = isinstance(getattr(s, name), tuple | dict) or s.source(name) == "the fleet"
    return "as listed" if is_listed else "not set"


def _notes_on_rates(s: Scenario) -> list[str]:
    """For a new fleet: the rates that it inherits, and the chips that they leave out."""
    told = []
    for name in (name for name in RATES if name in s.given):
        field, rates = Scenario.fields[name], s.as_given[name]
        each = (f"{chip} {rate:g}" for chip, rate in rates.items()) if isinstance(rates, dict) else ()
        told.append(f"{field.label}: {', '.join(each) or s.shown(name)}")
    if not told:
        return []
    notes = [f"The rates are still the scenario's earlier ones, not this inventory's. {'; '.join(told)}."]
    unrated = s.hosts.chip[np.isnan(s.hosts.records_per_second) & s.hosts.are_eligible]
    if chips := sorted({chip or "an unknown chip" for chip in unrated}):
        notes.append(f"There is no rate for {', '.join(chips)}.")
    return notes


class Draft:
    """`base` with `changes`, which holds each control that the user has set, by name."""

    def __init__(self, base: Scenario, path: PathLike | None) -> None:
        self.base, self.changes = base, dict[str, Any]()
        self._model_at_upload = base.model_sizes
        self._relinked: dict[Fleet, Scenario] = {}  # a saved link keeps outdated rates, marked as not used
        with located("save_to"):
            self.file = ScenarioFile(path, base)

    def change(self, name: str, value: object) -> None:
        # Sizes that were tried for one model, and counts for one fleet, do not carry over to another.
        for stale in BELONGS_TO.get(name, ()):
            self.changes.pop(stale, None)
        self.changes[name] = value
        if name == "fleet":
            self._model_at_upload = self._model

    @property
    def _model(self) -> Model | None:
        return as_model(model) if (model := self.changes.get("model")) else self.base.model_sizes

    @property
    def upload(self) -> Upload | None:
        return upload if isinstance(upload := self.changes.get("fleet"), Upload) else None

    @property
    def scenario(self) -> Scenario:
        if isinstance(unread := self.changes.get("fleet"), InputError):
            raise unread
        refuse_unread(self.changes)
        changes = {
            name: value
            for name, value in self.changes.items()
            if name in Scenario.fields and (value is not None or not self._blank_keeps(name))
        }
        changes |= self._rates() | self._sites()
        if self.upload:
            changes |= {name: self.base.as_given[name] for name in self._hiding(self.upload.fleet)}
            is_outdated = self._model_at_upload is not None and self._model != self._model_at_upload
            changes["fleet"] = self.upload.fleet.without(RATES if is_outdated else ())
        s = self.base.replace(**changes)
        if self._relinked and "fleet" in s.given and (saved := self._relinked.get(s.as_given["fleet"])):
            s = s.taking(["fleet"], saved)
        return self.file.given_out(s, self.upload)

    @property
    def has_unsaved_changes(self) -> bool:
        try:
            return self.scenario != self.file.saved
        except InputError:
            return True

    def _blank_keeps(self, name: str) -> bool:
        """Blank keeps what a control cannot show."""
        return name in ("fleet", "model") or isinstance(getattr(self.base, name), tuple | dict)

    def _rates(self) -> dict[str, object]:
        rates: dict[str, object] = {}
        for name in RATES:
            if (rate := self.changes.get(name + OTHER_CHIPS)) is not None:
                with located(name + OTHER_CHIPS):
                    rate = Scenario.fields[name].number(rate)
                known = getattr(self.base, name)
                rates[name] = known | {_key_of_others(known): rate} if isinstance(known, dict) else rate
        return rates

    def _sites(self) -> dict[str, object]:
        speeds = {}
        for name, speed in self.changes.items():
            if name.startswith(levers.LINK_OF):
                with located(name):
                    speed = None if speed is None else Site.link_bytes_per_second.number(speed)
                speeds[name.removeprefix(levers.LINK_OF)] = speed
        gone = self._sites_gone()
        if not speeds and not gone:
            return {}
        sites = levers.sites_with(self.base, "link_bytes_per_second", speeds)
        return {"sites": {name: site for name, site in sites.items() if name not in gone} or None}

    def _sites_gone(self) -> list[str]:
        upload, sites = self.upload, self.base.sites or {}
        return [n for n in sites if upload and problems(as_sites({n: sites[n]}), upload.fleet.hosts.site)]

    def _hiding(self, fleet: Fleet) -> list[str]:
        """The scenario's fields that stand in for a column in which this inventory differs from its own."""
        given = self.base.as_given
        return [
            name
            for name, column in _COLUMNS_HIDDEN_BY.items()
            if name in given and "fleet" in given and fleet.has_edited(column, given["fleet"])
        ]

    def note_on_upload(self) -> str:
        notes = []
        if self.upload and self.scenario.source("schedule") == "default":
            notes.append("It has no schedule, so every Mac counts as always free until you give one.")
        if gone := self._sites_gone():
            notes.append(f"Sites: left out {listed(gone)}, where this inventory has no Mac.")
        for name in self._hiding(self.upload.fleet) if self.upload else ():
            notes.append(f"The scenario's {name} still stands in for the {_COLUMNS_HIDDEN_BY[name]} column.")
        return " ".join([*(_notes_on_rates(self.scenario) if self.upload else ()), *notes])

    def note_on_model(self) -> str:
        before = {**self.base.as_given, **({"fleet": self.upload.fleet} if self.upload else {})}
        after = self.scenario.as_given
        had, has = ({*given, *rates_given(given)} for given in (before, after))
        dropped = ", ".join(Scenario.fields[name].label for name in BELONGS_TO["model"] if name in had - has)
        return dropped and f"Dropped what held only for the earlier model: {dropped}."

    def save(self, name: PathLike, overwrite: bool, merge: bool) -> str:
        s = shown = self.scenario
        if merge:
            s = self.file.merged(name, s)
        elif not overwrite:
            self.file.check(name, s)
        words = self.file.write(name, s, self.upload) + note_on_merge(shown, s)
        if (fleet := s.as_given.get("fleet")) != self.file.saved.as_given.get("fleet") and fleet:
            self._relinked[fleet] = self.file.saved
        if merge:
            self.base = self.file.saved
            self.changes.clear()
        return words
