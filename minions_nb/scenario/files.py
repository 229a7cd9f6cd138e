"""Scenario files, as JSON or TOML."""

import json
import re
import tomllib
from pathlib import Path
from typing import Any

import tomli_w

from ..basics.errors import InputError, located
from ..read.files import PathLike, as_path, decode, parse_json, read_bytes, write_whole
from .scenario import Scenario, as_scenario

FORMAT_VERSION = 1  # a file that states none is version 1
MOST_BYTES = 100_000_000


def with_paths_from(folder: Path, fields: dict[str, Any]) -> dict[str, Any]:
    """A path in a file is relative to that file."""
    if isinstance(options := fields.get("fleet"), dict) and "path" in options:
        options["path"] = with_paths_from(folder, {"fleet": options["path"]})["fleet"]
    for name in ("fleet", "model"):
        if isinstance(value := fields.get(name), str):
            path = folder / Path(value.strip().replace("\\", "/")).expanduser()
            if name == "fleet" or path.is_dir() or value.startswith("."):
                fields[name] = path
    return fields


def read_fields(path: Path) -> dict[str, Any]:
    """The fields of a scenario file, not yet validated."""
    text = re.sub(r"\r\n?", "\n", decode(read_bytes(path, MOST_BYTES)))
    try:
        fields = tomllib.loads(text) if path.suffix.lower() == ".toml" else parse_json(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        hint = 'Text, and a name with a space, needs straight quotes: "8 GiB", "M2 Pro"'
        raise InputError(f"not valid TOML: {error}. {hint}") from None
    if not isinstance(fields, dict):
        raise InputError("a scenario file holds fields by name, such as records")
    if (version := fields.pop("format_version", FORMAT_VERSION)) != FORMAT_VERSION:
        raise InputError(f"format_version {version!r} needs a newer minions-nb")
    return with_paths_from(path.parent, fields)


def read_scenario(path: PathLike) -> Scenario:
    """Read a scenario from a .json or .toml file."""
    with located(path):
        return as_scenario(read_fields(as_path(path)))


def stored_fields(scenario: Scenario) -> dict[str, Any]:
    """The given fields as plain data, with the fleet and the model's sizes written out."""
    fields = {name: getattr(scenario, name) for name in scenario.given}
    if "model" in fields:
        model = scenario._values["model"]
        fields["model"] = {name: getattr(model, name) for name in model.given}
    if scenario.hosts is not None:
        del fields["fleet"]  # the long list goes last
        fields["fleet"] = scenario.hosts.rows()
    return fields


def as_json(scenario: Scenario) -> str:
    return json.dumps(stored_fields(scenario), indent=2, ensure_ascii=False) + "\n"


def save_scenario(scenario: Scenario, path: PathLike) -> Path:
    suffix = Path(path).suffix.lower()
    if suffix not in (".json", ".toml"):
        raise InputError(f"{path}: a scenario saves as .json or .toml")
    text = as_json(scenario) if suffix == ".json" else tomli_w.dumps(stored_fields(scenario))
    return write_whole(path, text.encode())
