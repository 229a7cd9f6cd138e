"""An inventory that is tried in an explorer, and the control that takes it."""

import os
import re
import tempfile
import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ipywidgets as w
import pandas as pd
import traitlets

from ..basics import human
from ..basics.errors import InputError
from ..display import formatter
from ..read.files import as_path
from ..read.fleets.matching import NOT_USED, unit_of
from ..read.readings import reading
from ..scenario.fleet import Fleet
from ..scenario.scenario import Scenario
from .controls import Control
from .editing import as_typed
from .links import Link, columns_of, options_for

_SETTINGS = {"reserve_bytes": "reserve", "gpu_fraction": "GPU share", "gpu_limit_bytes": "GPU limit"}
_TEXT = r"""(?:'[^']*'|"[^"]*")"""


@dataclass(frozen=True, eq=False)
class Upload:
    """A fleet, and what Save needs to link a scenario's file to it.

    Attributes:
        fleet: The Macs.
        words: How the file was read, and any warnings.
        path: Where the file is or, for one from the browser, its name. None for a DataFrame.
        content: The bytes of a file from the browser.
        options: The arguments of `read_fleet` that it was read with.
    """

    fleet: Fleet
    words: str
    path: Path | None = None
    content: bytes | None = None
    options: Link | None = None


def _heading(column: str, old_heading: str = "") -> str:
    """A heading that the reader takes for this column, in the old heading's unit."""
    name, unit = re.sub("_bytes.*", "", column).replace("_", " "), unit_of(old_heading)
    if column.endswith("_bytes_per_second") and (speed := re.search(r"\w+/s|\w+bps", old_heading)):
        unit = speed[0]
    return repr(f"{name} ({unit})" if unit and "_bytes" in column else name)


def _for_the_file(message: str) -> str:
    """The reader advises arguments, which a button cannot take. Advise the same as edits to the file."""
    pair = rf"columns=\{{'(\w+)': ({_TEXT}|\.\.\.)\}}"
    edits: dict[str, Any] = {
        rf"pass columns=\{{{_TEXT}: None\}}": f"end its heading with '{NOT_USED.strip()}'",
        rf"or state it as in {pair}": lambda found: f"as in {found[2][1:-1] + ' (MB)'!r}",
        rf"say which (?:is right )?with {pair}": "keep only the right one in the file",
        rf"name it with {pair}": lambda found: f"in the file, rename its heading to {_heading(found[1])}",
        rf"(?:pass |with )?{pair}": lambda found: f"rename it in the file to {_heading(found[1], found[2])}",
        "pass sheet= one of": "upload a workbook that has only one of",
    }
    for advice, edit in edits.items():
        message = re.sub(advice, edit, message)
    return message


def _settings_of(fleet: Fleet | None) -> dict[str, float]:
    """What was set for a whole fleet, which an export does not say again."""
    settings = {}
    for name in _SETTINGS:
        if fleet is not None and fleet.has_any(f"derived_{name}"):
            settings[name] = float(fleet.frame[f"derived_{name}"].dropna().iloc[0])
    if "gpu_fraction" in settings:  # the limit then follows from it
        del settings["gpu_limit_bytes"]
    return settings


def _read(path: Path, earlier: Fleet | None, link: Link) -> tuple[Fleet, str, Link]:
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        options = options_for(path, link or ({"columns": columns_of(earlier)} if earlier else {}))
        fleet, kept = Fleet({"path": path, **options}), [f"choice of {name}" for name in options]
        for name, value in _settings_of(earlier).items():
            with suppress(InputError):  # every Mac of this file has its own figure
                fleet = Fleet({"path": path, **options, name: value})
                options[name] = value if name == "gpu_fraction" else _binary(value)
                kept.append(f"{_SETTINGS[name]} of {formatter(name)(value)}")
    warned = dict.fromkeys(str(one.message) for one in caught if one.category is UserWarning)
    notes = [f"Kept the scenario's {words}." for words in kept]
    return fleet, " ".join([*warned, *notes, repr(reading(fleet.as_read()))]), options


def _binary(size_bytes: float) -> object:
    """An inventory's reader takes GB for GiB, so only a binary unit is safe there."""
    text = as_typed(Scenario.extra_memory_bytes, int(size_bytes))
    return text if str(text).endswith("iB") else int(size_bytes)


class Inventory(Control):
    """Takes an uploaded inventory. From Python, set `.value` to a path or a DataFrame."""

    def __init__(self, earlier: Fleet | None, link: Link) -> None:
        self._earlier, self._link = earlier, link
        self.upload = w.FileUpload(accept=".csv,.tsv,.txt,.xlsx,.json", description="Upload")
        self.summary = w.Label()
        self.upload.observe(self._uploaded, "value")
        super().__init__("Inventory", None, [self.upload, self.summary])

    def _uploaded(self, change: Mapping[str, Any]) -> None:
        for file in change["new"]:
            name, content = Path(file["name"]).name, bytes(file["content"])
            with tempfile.TemporaryDirectory() as folder:
                (path := Path(folder, f"upload{Path(name).suffix}")).write_bytes(content)
                try:
                    fleet, words, options = _read(path, self._earlier, self._link)
                except InputError as error:
                    self.value = InputError(_for_the_file(str(error).replace(str(path), name)))
                    return
            self.value = Upload(fleet, _for_the_file(words), Path(name), content, options)

    @traitlets.validate("value")
    def _as_upload(self, proposal: Mapping[str, Any]) -> object:
        value: str | os.PathLike[str] | pd.DataFrame | Upload | InputError | None = proposal["value"]
        if isinstance(value, Upload | InputError | None):
            return value
        try:
            if isinstance(value, str | os.PathLike):
                fleet, words, options = _read(as_path(value), self._earlier, self._link)
                return Upload(fleet, words, as_path(value).resolve(), options=options)
            fleet = value if isinstance(value, Fleet) else Fleet(value)
            return Upload(fleet, repr(reading(fleet.as_read())))
        except InputError as error:
            return error

    def show(self) -> None:
        self.summary.value = self.note = ""
        if isinstance(upload := self.value, Upload):
            hosts = human.plural(len(upload.fleet), "host")
            self.summary.value = f"{upload.path.name}, {hosts}" if upload.path else hosts
            self.note = upload.words
