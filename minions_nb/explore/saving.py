"""A scenario's file: what would be lost by saving over it, and saving with nothing lost."""

import itertools
import os
import warnings
import weakref
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

from ..basics.errors import InputError, listed
from ..basics.fields import Field
from ..read.files import PathLike, as_path, write_whole
from ..read.model import catalogue
from ..scenario import files
from ..scenario.fleet import Fleet
from ..scenario.scenario import Scenario, read_scenario
from ..scenario.sites import Site
from .editing import as_typed, edited
from .links import Link, link_in, link_to
from .uploads import Upload

Edits = dict[tuple[str, ...], object]
# By the id of each scenario that an explorer gave out: what its files held then, and its upload.
_ORIGINS: dict[int, tuple[dict[Path, Scenario], Upload | None]] = {}


class WouldOverwriteError(InputError):
    """Saving would lose something, so the user must choose."""

    def __init__(self, message: str, can_merge: bool = False) -> None:
        super().__init__(message)
        self.can_merge = can_merge


def differences(one: Scenario, other: Scenario) -> list[str]:
    """The fields that are given differently."""
    ours, theirs = one.as_given, other.as_given
    return [name for name in Scenario.fields if ours.get(name) != theirs.get(name)]


def _quietly_read(path: Path) -> Scenario:
    with warnings.catch_warnings(action="ignore"):  # the notebook has shown them once
        return read_scenario(path)


def _told(s: Scenario, name: str) -> str:
    if name not in s.given:
        return "not set"
    text = s.as_given[name] if name == "deadline_seconds" and s.deadline_is_a_moment else s.shown(name)
    return str(text).partition(" (contents")[0]


def note_on_merge(shown: Scenario, merged: Scenario) -> str:
    told = "; ".join(
        f"{Scenario.fields[field].label} {_told(merged, field)} (was {_told(shown, field)} here)"
        for field in differences(shown, merged)
    )
    return told and f" Taken from the file: {told}."


class ScenarioFile:
    """The file that a notebook read a scenario from, if there is one, and any that it was saved to since."""

    def __init__(self, path: PathLike | None, opened: Scenario) -> None:
        self.name = "scenario.toml" if path is None else str(as_path(path))
        self._path = None if path is None else as_path(path).resolve()
        # Only its origin tells a scenario with unsaved changes from one that the file has moved on from.
        held, self.upload = _ORIGINS.get(id(opened), ({}, None))
        self.saved = held.get(self._path, opened) if self._path else opened
        self._last = {self._path: self.saved} if self._path else {}  # what each of our files should hold
        self.link = link_in(self._path)

    def given_out(self, s: Scenario, upload: Upload | None) -> Scenario:
        """Let an explorer that is opened on this new scenario go on from where this one stands."""
        _ORIGINS[id(s)] = dict(self._last), upload or self.upload
        weakref.finalize(s, _ORIGINS.pop, id(s), None)
        return s

    def locate(self, name: PathLike) -> Path:
        if not os.fspath(name).strip():
            raise InputError("type the name of a file, such as scenario.toml")
        files.checked_suffix(name)
        is_ours = self._path is not None and as_path(name) == Path(self.name)
        return self._path if self._path and is_ours else as_path(name).resolve()

    def check(self, name: PathLike, s: Scenario) -> None:
        """Refuse to save over someone else's file, or over a change made since ours was read."""
        if not (path := self.locate(name)).exists():
            return
        if path not in self._last:
            raise WouldOverwriteError(f"{name} already exists.")
        try:
            found = _quietly_read(path)
        except InputError as error:
            why = str(error).removeprefix(f"{path}: ")
            raise WouldOverwriteError(f"{name} has changed, and cannot be read now: {why}.") from None
        if lost := [
            field for field in differences(found, self._last[path]) if field in differences(found, s)
        ]:
            told = (
                f"{Scenario.fields[field].label} is {_told(found, field)} there and {_told(s, field)} here"
                for field in lost
            )
            words = listed(told, 4, "; ")
            raise WouldOverwriteError(
                f"{name} is not what this explorer opened with: {words}.", can_merge=True
            )

    def merged(self, name: PathLike, s: Scenario) -> Scenario:
        """The file as it is now, with the changes that were made here since it was read or saved."""
        if (path := self.locate(name)) not in self._last or not path.exists():
            self.check(name, s)
            return s
        ours = {field: s.as_given.get(field) for field in differences(s, self._last[path])}
        return _quietly_read(path).replace(**ours)

    def write(self, name: PathLike, s: Scenario, upload: Upload | None) -> str:
        """Save, and say what was saved."""
        path = self.locate(name)
        own = path if path in self._last else self._path
        before = self._last.get(path) or self.saved
        with suppress(InputError):  # overwriting may also undo what others wrote
            before = _quietly_read(path) if own == path else before
        s, notes = _write(path, s, own, upload or self.upload, self.link)
        told = [f"{Scenario.fields[field].label} {_told(s, field)}" for field in differences(s, before)]
        self._last[path] = self.saved = s
        use = (
            "Run All now uses it."
            if path == self._path
            else "To use it, name it in the notebook's first cell."
        )
        return " ".join([f"Saved {name}: {listed(told, 6, '; ') or 'no input changed'}.", *notes, use])


def _write(
    path: Path, s: Scenario, own: Path | None, upload: Upload | None, first_link: Link
) -> tuple[Scenario, list[str]]:
    """Write the scenario in the words of its `own` file. Give it as it now reads, with notes on its fleet."""
    text, typed = _template(own, path)
    edits, notes = _edits(typed, s, path.parent), list[str]()
    with ExitStack() as undo:
        if edits.get(("fleet",)) is not None:
            del edits["fleet",]
            links = [link_in(own), first_link]
            if linked := _linked(s.as_given["fleet"], upload, links, path.parent, undo):
                edits["fleet",], fleet, notes = linked
                s = Scenario._of({**s.as_given, "fleet": fleet})
            else:
                edits |= {("format_version",): files.FORMAT_VERSION, ("fleet",): s.as_given["fleet"].rows()}
                notes = ["No inventory file holds this fleet as it now is, so the scenario lists its Macs."]
        _write_if_faithful(path, edited(text, path.suffix.lower(), edits), s)
        undo.pop_all()
    return s, notes


def _template(own: Path | None, path: Path) -> tuple[str, dict[str, Any]]:
    """The text to start from, as it would be at `path`, and its fields."""
    suffix = path.suffix.lower()
    blank = "{}" if suffix == ".json" else ""
    try:
        text = files.read_text(own) if own else blank
        typed = files.parse(text, own.suffix.lower()) if own else {}
    except InputError:
        return blank, {}
    if own and own.suffix.lower() != suffix:
        typed = {name: value for name, value in typed.items() if value is not None}
        # A TOML date has no JSON form, so it is written anew.
        typed = {name: value for name, value in typed.items() if not hasattr(value, "isoformat")}
        text = edited(blank, suffix, {(name,): value for name, value in typed.items()})
    if own and own.parent != path.parent:
        text = edited(text, suffix, dict(_moved_links(typed, own.parent, path.parent)))
        typed = files.parse(text, suffix)
    return text, typed


def _relative(path: Path, folder: Path) -> str:
    return Path(os.path.relpath(path, folder)).as_posix()


def _moved_links(typed: Mapping[str, Any], old: Path, new: Path) -> Iterator[tuple[tuple[str, ...], str]]:
    for keys, link in files.links(typed):
        if isinstance(target := files.beside(old, keys[0], link), Path) and not link.startswith(("/", "~")):
            text = _relative(target, new)
            yield keys, text if keys[0] == "fleet" or text.startswith(".") else f"./{text}"


def _linked(
    fleet: Fleet, upload: Upload | None, links: list[Link], folder: Path, undo: ExitStack
) -> tuple[object, Fleet, list[str]] | None:
    """The `fleet` to write if an inventory's file holds these Macs, the fleet that it gives, and notes."""
    with ExitStack() as unless_used:
        uploaded = _stored(upload, folder, unless_used) if upload else None
        for link in [{**(upload.options or {}), "path": uploaded}, *links] if upload and uploaded else links:
            if link and (found := link_to(fleet, link)):
                notes = [] if found[0] is link else ["The inventory's rates are marked as not used."]
                if upload and uploaded and upload.content is not None and link["path"] is uploaded:
                    undo.push(unless_used.pop_all())
                    notes.append(f"The inventory is beside it, as {uploaded.name}.")
                name = _relative(link["path"], folder)
                options = {option: value for option, value in found[0].items() if option != "path"}
                return {"path": name, **options} if options else name, found[1], notes
    return None


def _stored(upload: Upload, folder: Path, undo: ExitStack) -> Path | None:
    """Where an upload's file is. One from the browser is first put beside the scenario."""
    if (source := upload.path) is None or upload.content is None:
        return source
    numbered = (folder / f"{source.stem}-{number}{source.suffix}" for number in itertools.count(2))
    path = next(
        path
        for path in itertools.chain([folder / source.name], numbered)
        if not path.exists() or (path.is_file() and path.read_bytes() == upload.content)
    )
    if not path.exists():
        undo.callback(write_whole(path, upload.content).unlink)
    return path


def _says(field: Field[Any], typed: object, value: object) -> bool:
    with suppress(InputError), warnings.catch_warnings(action="ignore"):
        return bool((None if typed is None else field.parse(typed)) == value)
    return False


def _edits(typed: dict[str, Any], s: Scenario, folder: Path) -> Edits:
    """The least that makes these fields say this scenario. A fleet that differs is left to the caller."""
    given, edits = s.as_given, Edits()
    try:
        meant = files.meant(typed, folder)
    except InputError:
        meant, edits = {}, {("format_version",): files.FORMAT_VERSION}
    edits |= {(name,): None for name in typed if name not in given and name != "format_version"}
    for name, value in given.items():
        field, old = Scenario.fields[name], typed.get(name)
        if _says(field, meant.get(name), value):
            continue
        if name == "sites" and isinstance(old, dict):
            edits |= _site_edits(old, value.plain())
        elif isinstance(value, dict) and isinstance(old, dict):
            edits |= _table_edits((name,), old, value, dict.fromkeys(value, field))
        else:
            edits[name,] = _written(field, value)
    return edits


def _table_edits(
    at: tuple[str, ...],
    old: Mapping[str, object],
    new: Mapping[str, object],
    fields: Mapping[str, Field[Any]],
) -> Edits:
    edits: Edits = {(*at, key): None for key in old if key not in new}
    for key, value in new.items():
        if not _says(fields[key], old.get(key), value):
            edits[*at, key] = as_typed(fields[key], value)
    return edits


def _site_edits(old: Mapping[str, Any], new: Mapping[str, Mapping[str, object]]) -> Edits:
    edits: Edits = {("sites", name): None for name in old if name not in new}
    for name, site in new.items():
        if isinstance(old.get(name), dict):
            edits |= _table_edits(("sites", name), old[name], site, Site.fields)
        else:
            edits["sites", name] = _written_site(site)
    return edits


def _written_site(site: Mapping[str, object]) -> dict[str, object]:
    return {name: as_typed(Site.fields[name], value) for name, value in site.items()}


def _written(field: Field[Any], value: Any) -> object:
    if field.name == "model":
        if any(model.replace(name=value.name) == value and model.is_same(value) for model in catalogue()):
            return value.name
        return {name: as_typed(value.fields[name], getattr(value, name)) for name in value.given}
    if field.name == "sites":
        return {name: _written_site(site) for name, site in value.plain().items()}
    if isinstance(value, tuple):
        return [as_typed(field, size) for size in value]
    return dict(value) if isinstance(value, dict) else as_typed(field, value)


def _write_if_faithful(path: Path, text: str, s: Scenario) -> None:
    """Read the text back first, from the same folder, so that a file never says less than the screen."""
    trial = write_whole(path.with_name(f".{uuid4().hex}{path.suffix}"), text.encode())
    try:
        is_faithful = _quietly_read(trial) == s
    except InputError:
        is_faithful = False
    finally:
        trial.unlink()
    if not is_faithful:
        raise InputError(f"{path.name} cannot be edited to say this; .scenario.save() writes a file afresh")
    write_whole(path, text.encode())
