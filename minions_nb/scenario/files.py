"""A scenario's fields in a JSON or TOML file."""

import json
import re
import tomllib
from collections.abc import Iterator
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


def links(fields: Values) -> Iterator[tuple[tuple[str, ...], str]]:
    """Each text of a file that may name another file, with the keys that lead to it."""
    if isinstance(fleet := fields.get("fleet"), dict) and isinstance(fleet.get("path"), str):
        yield ("fleet", "path"), fleet["path"]
    yield from (((name,), fields[name]) for name in ("fleet", "model") if isinstance(fields.get(name), str))


def read_text(path: Path) -> str:
    return decode(read_bytes(path, MOST_BYTES))


def parse(text: str, suffix: str) -> dict[str, Any]:
    """The fields as they were typed."""
    text = re.sub(r"\r\n?", "\n", text)
    try:
        fields = tomllib.loads(text) if suffix == ".toml" else parse_json(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        hint = 'Text, and a name with a space, needs straight quotes: "8 GiB", "M2 Pro"'
        raise InputError(f"not valid TOML: {error}. {hint}") from None
    if not isinstance(fields, dict):
        raise InputError("a scenario file holds fields by name, such as records")
    return fields


def meant(typed: Values, folder: Path) -> dict[str, Any]:
    """The fields of a file in this folder, in today's format and with its paths followed."""
    fields = dict(typed)
    if (version := fields.pop("format_version", 1)) not in range(1, FORMAT_VERSION + 1):
        raise InputError(f"format_version {version!r} needs a newer minions-nb")
    if isinstance(fields.get("fleet"), list) and version == 1:
        from .migrations import from_format_1  # pandas loads only for a scenario that has a fleet

        fields = from_format_1(fields)
    for (name, *inner), link in links(typed):
        path = beside(folder, name, link)
        fields[name] = fields[name] | {"path": path} if inner else path
    return fields


def read_fields(path: Path) -> dict[str, Any]:
    """The fields of a scenario file, not yet validated."""
    return meant(parse(read_text(path), path.suffix.lower()), path.parent)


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


def checked_suffix(path: PathLike) -> str:
    if (suffix := as_path(path).suffix.lower()) not in (".json", ".toml"):
        raise InputError(f"{path}: a scenario saves as .json or .toml")
    return suffix


def write_fields(path: PathLike, given: Values) -> Path:
    return write_whole(path, as_text(given, checked_suffix(path)).encode())
