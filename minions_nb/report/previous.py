"""Last time's scenarios, from its review, its scenario files or the values themselves."""

import json
from base64 import b64decode
from collections.abc import Mapping, Sequence
from html.parser import HTMLParser
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from ..basics.errors import InputError, listed, located
from ..read.files import as_path, decode, read_bytes
from ..scenario.files import MOST_BYTES
from ..scenario.scenario import Scenario, as_scenario, read_scenario

PAGE_SUFFIXES = (".html", ".htm")
_ADDRESS = "data:application/json;base64,"


class Previous(NamedTuple):
    scenarios: dict[str, Scenario]
    order: Sequence[str] | None = None  # of a plan's page: empty if it ran by deadline


class _Page(HTMLParser):
    """Each scenario follows the heading of its inputs, which is all that names it in earlier versions."""

    def __init__(self) -> None:
        super().__init__()
        self.stored: dict[str, bytes] = {}
        self.order: list[str] | None = None
        self._name = ""

    def handle_data(self, data: str) -> None:
        if self.lasttag == "h3" and data.startswith("Inputs of "):
            self._name = data.removeprefix("Inputs of ")

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        values = {name: value or "" for name, value in attrs}
        if "data-order" in values:
            self.order = json.loads(values["data-order"])
        if values.get("href", "").startswith(_ADDRESS):
            self.stored[values.get("data-name", self._name)] = b64decode(
                values["href"].removeprefix(_ADDRESS)
            )


def _read_page(path: Path) -> Previous:
    page, scenarios = _Page(), {}
    with located(path), TemporaryDirectory() as folder:
        text = decode(read_bytes(path, 10 * MOST_BYTES))
        try:
            page.feed(text)
        except ValueError:
            raise InputError("its scenarios are damaged") from None
        if not page.stored:
            raise InputError("holds no scenario; expected a page that review() wrote")
        for name, content in page.stored.items():
            (file := Path(folder, "scenario.json")).write_bytes(content)
            scenarios[name] = read_scenario(file)
    return Previous(scenarios, page.order)


def _read(value: object) -> Previous:
    if isinstance(value, str | PathLike):
        path = as_path(value)
        return (
            _read_page(path) if path.suffix.lower() in PAGE_SUFFIXES else Previous({"": read_scenario(path)})
        )
    value = getattr(value, "scenarios", value)  # a plan
    if isinstance(value, Mapping) and not any(map(_is_a_field, value.items())):
        return Previous({str(name): _one(str(name), item) for name, item in value.items()})
    return Previous({"": as_scenario(value)})


def _is_a_field(item: tuple[object, object]) -> bool:
    return item[0] in Scenario.fields and not isinstance(item[1], Scenario)


def _one(name: str, value: object) -> Scenario:
    with located(name):
        return read_previous(value, [name]).scenarios[name]


def read_previous(value: object, names: Sequence[str], is_plan: bool = False) -> Previous:
    """Under today's `names`. One scenario with no name is what each of today's candidates is set against."""
    previous = _read(value)
    before = previous.scenarios
    if len(before) == 1 and (len(names) == 1 or ("" in before and not is_plan)):
        return Previous(dict.fromkeys(names, *before.values()))
    if not before.keys() & set(names):
        had = listed([name or "one with no name" for name in before])
        wanted = "one scenario" if list(names) == [""] else f"{{name: scenario}} for {listed(names)}"
        raise InputError(
            f"has no name in common with this review: it holds {had or 'nothing'}; give {wanted}"
        )
    return previous
