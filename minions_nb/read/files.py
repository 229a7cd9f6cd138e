"""Files in and out: bounded reads, whole writes, and where the starter files are."""

import json
import os
import re
import shutil
import warnings
from collections import Counter
from pathlib import Path
from typing import Any
from uuid import uuid4

import chardet

from ..basics import human
from ..basics.errors import InputError, expect, listed

PathLike = str | os.PathLike[str]

_PACKAGE = Path(__file__).resolve().parents[1]
INSTALLED = (_PACKAGE / "starter").is_dir()
# The folder that holds `notebooks` and `data`: inside a wheel, or the top of a clone.
STARTER = _PACKAGE / "starter" if INSTALLED else _PACKAGE.parent
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "gb18030", "big5")


def as_path(path: PathLike) -> Path:
    expect(path, str | os.PathLike, "a path")
    return Path(path).expanduser()


def read_bytes(path: Path, most_bytes: int) -> bytes:
    try:
        if path.stat().st_size <= most_bytes:
            with path.open("rb") as file:
                # A pipe states no size. A file is not asked for the limit, which `read` would reserve.
                content = file.read(-1 if path.is_file() else most_bytes + 1)
            if len(content) <= most_bytes:
                return content
    except OSError as error:
        raise InputError(error.strerror) from None
    raise InputError(f"the file is over the limit of {human.size(most_bytes)}")


def decode(content: bytes) -> str:
    """The bytes as text. The older encodings do not identify themselves, so a doubtful one is reported."""
    found = chardet.detect(content, max_bytes=len(content) + 1, include_encodings=_ENCODINGS)
    try:
        text = content.decode(found["encoding"] or "utf-8")
    except UnicodeError:
        raise InputError("this is not a text file in a known encoding; save it as UTF-8") from None
    if found["confidence"] <= chardet.MINIMUM_THRESHOLD and not text.isascii():
        line = next(line for line in text.split("\n") if not line.isascii())
        warnings.warn(
            f"The file is not UTF-8, and was read as {found['encoding']}. "
            f"If {line.strip()[:200]!r} looks wrong, save the file as UTF-8.",
            stacklevel=2,
        )
    return text


def _unique_keys(pairs: list[tuple[str, object]]) -> dict[str, object]:
    record = dict(pairs)
    if len(record) < len(pairs):
        repeated = [key for key, uses in Counter(key for key, _ in pairs).items() if uses > 1]
        raise InputError(f"these keys are given twice: {listed(repeated)}; keep one of each")
    return record


def parse_json(text: str) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_unique_keys)
    except (ValueError, RecursionError) as error:
        raise InputError(f"the file is not valid JSON: {error}") from None


def parse_json_documents(text: str) -> list[object]:
    """One document, or several that follow one another, as some programs write them."""
    decoder, space = json.JSONDecoder(object_pairs_hook=_unique_keys), re.compile(r"[\s,]*")
    documents: list[object] = []
    end = 0
    try:
        while (gap := space.match(text, end)) and (gap.end() < len(text) or not documents):
            document, end = decoder.raw_decode(text, gap.end())
            documents.append(document)
    except (ValueError, RecursionError) as error:
        raise InputError(f"the file is not valid JSON: {error}") from None
    return documents


def write_whole(path: PathLike, content: bytes) -> Path:
    """Write beside the file, then swap, so that a failure leaves the old file whole."""
    target = as_path(path).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            if target.is_file():
                shutil.copymode(target, draft)
            file.write(content)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
    return Path(path)
