"""Changes to the text of a scenario file, which leave the rest of it as its owner typed it."""

import json
import re
from collections.abc import Mapping, MutableMapping
from contextlib import suppress
from difflib import SequenceMatcher
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from ..basics import human, units
from ..basics.errors import InputError
from ..basics.fields import Field

_MOST_COMMENTED_LINES = 200  # more than anyone types: it is a fleet that `save` wrote out
_MEMBER = re.compile(r'\s*,?\s*("(?:[^"\\]|\\.)*")\s*:\s*')
_UNITS = {
    units.SIZE: ("GB", "GiB", "MB", "MiB", "kB", "KiB"),
    units.MEMORY: ("GiB", "GB", "MiB", "MB", "KiB", "kB"),
    units.LINK: ("Mbit/s", "kbit/s"),
    units.DURATION: ("h", "min", "s"),
}


def as_typed(field: Field[Any], value: object) -> object:
    """A number as a person would type it, with its unit, where that loses no digit."""
    kind = field.kind
    if (
        kind is None
        or not isinstance(value, int | float)
        or kind in (units.RATE, units.TOKEN_RATE)
        or not value
    ):
        return value
    texts = [kind.show(value)]
    for unit in _UNITS.get(kind, ()):
        if (amount := value / kind.parse(f"1 {unit}")) >= 1:
            texts.append(f"{human.number(amount, 4).replace(',', '')} {unit}")
    for text in texts:
        with suppress(InputError):
            if not units.is_numeral(text) and kind.parse(text) == value:
                return text
    return value


def edited(text: str, suffix: str, changes: Mapping[tuple[str, ...], object]) -> str:
    """The text with a new value at each path of keys. None removes one."""
    plain = re.sub(r"\r\n?", "\n", text)
    try:
        new = _edited_json(plain, changes) if suffix == ".json" else _edited_toml(plain, changes)
    except TOMLKitError as error:
        raise InputError(f"the file cannot be edited in place: {error}") from None
    return new.replace("\n", "\r\n") if "\r\n" in text else new


def _edited_toml(text: str, changes: Mapping[tuple[str, ...], object]) -> str:
    document = tomlkit.parse(text if text.endswith("\n") or not text else text + "\n")
    for (*parents, key), value in changes.items():
        old = _at(document, parents).get(key)
        if old is not None and (value is None or _is_table(old) or _is_table(value)):
            before = document.as_string()
            del _at(document, parents)[key]
            document = tomlkit.parse(_with_removed_lines(before, document.as_string()))
        while not _has(document, parents):  # a table of dotted keys went with its last key
            key, value, old = parents.pop(), {} if value is None else {key: value}, None
        if value is not None:
            before = document.as_string()
            _at(document, parents)[key] = _inline(value) if isinstance(value, dict) else value
            if old is None:
                document = tomlkit.parse(_with_new_line_raised(before, document.as_string()))
    return document.as_string()


def _at(table: MutableMapping[str, Any], keys: list[str]) -> MutableMapping[str, Any]:
    return _at(table[keys[0]], keys[1:]) if keys else table


def _has(table: Mapping[str, Any], keys: list[str]) -> bool:
    return not keys or (keys[0] in table and _has(table[keys[0]], keys[1:]))


def _is_table(value: object) -> bool:
    return isinstance(value, dict | list)


def _inline(values: Mapping[str, object]) -> object:
    """A [table] at the end of the file would take in whatever its owner typed next."""
    table = tomlkit.inline_table()
    for key, item in values.items():
        table[key] = _inline(item) if isinstance(item, dict) else False if item is None else item
    return table


def _with_removed_lines(before: str, after: str) -> str:
    """What was removed stays as a comment: it may be the only record of a measurement."""
    old, new = before.splitlines(keepends=True), after.splitlines(keepends=True)
    lines = []
    for change, start, end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        for line in old[start:end] if change != "equal" else ():
            if line.lstrip().startswith("#"):
                lines.append(line)
            elif len(old) - len(new) <= _MOST_COMMENTED_LINES:
                lines.append(f"# {line}" if line.strip() else line)
        lines += new[new_start:new_end]
    return "".join(lines)


def _with_new_line_raised(before: str, after: str) -> str:
    """tomlkit puts a new line just above the next [table], which parts that from the comment on it."""
    old, new = before.splitlines(keepends=True), after.splitlines(keepends=True)
    at = next((at for at, line in enumerate(old) if line != new[at]), len(old))
    added = [line for line in new[at : at + len(new) - len(old)] if line.strip()]
    if at == len(old) or not old[at].startswith("[") or len(added) != 1:
        return after
    while at and (not old[at - 1].strip() or old[at - 1].lstrip().startswith("#")):
        at -= 1
    return "".join([*old[:at], *added, *old[at:]]) if at else after


def _edited_json(text: str, changes: Mapping[tuple[str, ...], object]) -> str:
    """Each member that does not change keeps its own text."""
    values, texts, decoder = {}, {}, json.JSONDecoder()
    end = text.index("{") + 1
    found = re.match(r"\s*\{(\s*)\"", text)
    opening = found[1] if found else "\n  "
    while member := _MEMBER.match(text, end):
        name = json.loads(member[1])
        values[name], end = decoder.raw_decode(text, member.end())
        texts[name] = text[member.start(1) : end]
    for (*parents, key), value in changes.items():
        if value is None:
            _at(values, parents).pop(key, None)
        else:
            _at(values, parents)[key] = value
        name = parents[0] if parents else key
        if name in values:
            indent = opening.rpartition("\n")[2] if _is_table(values[name]) and "\n" in opening else None
            written = json.dumps(values[name], indent=indent, ensure_ascii=False).replace("\n", opening)
            texts[name] = f"{json.dumps(name)}: {written}"
    members = f",{opening or ' '}".join(texts[name] for name in values)
    return "{" + opening + members + (text[end:] if found else "\n}\n")
