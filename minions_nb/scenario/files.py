"""A scenario's fields in a JSON or TOML file."""

import json
import re
import tomllib
from pathlib import Path
from typing import Any

import tomli_w

from ..basics.errors import InputError
from ..basics.fields import Values
from ..read.files import PathLike, as_path, decode, parse_json, read_bytes, write_whole

FORMAT_VERSION = 2  # a file that states none is format 1; the two differ only in a fleet's rows
MOST_BYTES = 100_000_000


def beside(folder: Path, field: str, text: str) -> Path | str:
    """A `fleet` or a `model` as a file in this folder means it: a path there is relative to the file."""
    path = folder / Path(text.strip().replace("\\", "/")).expanduser()
    return path if field == "fleet" or path.is_dir() or text.startswith(".") else text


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
    if (version := fields.pop("format_version", 1)) not in range(1, FORMAT_VERSION + 1):
        raise InputError(f"format_version {version!r} needs a newer minions-nb")
    fleet = fields.get("fleet")
    if isinstance(fleet, list) and version == 1:
        from .migrations import from_format_1  # pandas loads only for a scenario that has a fleet

        fields = from_format_1(fields)
    elif isinstance(fleet, dict) and isinstance(fleet.get("path"), str):
        fleet["path"] = beside(path.parent, "fleet", fleet["path"])
    for name in ("fleet", "model"):
        if isinstance(fields.get(name), str):
            fields[name] = beside(path.parent, name, fields[name])
    return fields


def as_text(given: Values, suffix: str) -> str:
    """The given fields as JSON or TOML, with the fleet and the model's sizes written out."""
    fields = dict(given)
    if "model" in fields:
        fields["model"] = {name: getattr(given["model"], name) for name in given["model"].given}
    if "sites" in fields:
        fields["sites"] = given["sites"].plain()
    if (fleet := fields.pop("fleet", None)) is not None:
        fields = {
            "format_version": FORMAT_VERSION,
            **fields,
            "fleet": fleet.rows(),
        }  # the long list goes last
    return (
        json.dumps(fields, indent=2, ensure_ascii=False) + "\n"
        if suffix == ".json"
        else tomli_w.dumps(fields)
    )


def write_fields(path: PathLike, given: Values) -> Path:
    suffix = as_path(path).suffix.lower()
    if suffix not in (".json", ".toml"):
        raise InputError(f"{path}: a scenario saves as .json or .toml")
    return write_whole(path, as_text(given, suffix).encode())
