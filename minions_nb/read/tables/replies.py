"""The rows in JSON: under a reply's wrappers, and across its pages."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence

from ...basics.errors import InputError, listed

Row = Mapping[str, object]
IsHeading = Callable[[str], bool]

# Each pattern is matched against a key's letters, in lower case.
_ROWS = re.compile(
    "data|results?|values?|items|rows|records|entries|content|elements|resources|nodes|edges|hits|points|"
    "devices|hosts|computers|machines|macs|scenarios"
)
_MORE = re.compile(
    "(odata|has|links?)?next(page|results)?(link|token|cursor|url|uri|href|marker|offset|key)?|"
    "(has)?more(results|pages|data|tofollow)?|(is)?truncated|continue|(continuation|skip)token"
)
_EARLIER = re.compile("(has)?prev(ious)?(page|results)?(link|token|cursor|url|href)?|offset")
_ROW_COUNT = re.compile(
    "(odata)?count|rows|(num|record|row|result|item)s?(count|total|found)|total(count|results|size|items|records|elements|rows|entries|hosts|devices)?"
)
_PAGE_COUNT = re.compile("totalpages|pagecount|numpages|lastpage")


def rows_in(
    documents: Sequence[object], is_heading: IsHeading, unwrap: Callable[[object], object]
) -> tuple[list[Row], list[str]]:
    """The rows of a file's documents, and notes. Only some of a reply's pages are refused."""
    rows: list[object] = []
    pages: list[tuple[Row, list[Row]]] = []
    notes = []
    if len(documents) == 1 and isinstance(inner := documents[0], list) and inner and _is_page(inner[0]):
        documents = inner
    for document in documents:
        found = unwrap(document)
        # A reader's own `unwrap` reshapes the rows, so the reply's counts no longer count them.
        outside = _leaves(document) if found is not document and isinstance(document, dict) else ()
        facts = {name: fact for name, fact in outside if _MORE.fullmatch(_letters(name))}
        is_page = found is not document
        if isinstance(found, dict) and (len(documents) == 1 or _is_page(found)):
            leaves = dict(_leaves(found))
            if (place := _place_of_rows(leaves, is_heading)) is not None:
                found, facts, is_page = leaves.pop(place), leaves, True
        if is_page and isinstance(found, list):
            if found and any(found == earlier for _, earlier in pages):
                notes.append("A page that the file holds twice was read once.")
                continue
            pages.append((facts, found))
        rows += found if isinstance(found, list) else [found]
    records: list[Row] = [row for row in rows if isinstance(row, dict)]
    if len(records) < len(rows):
        raise InputError("expected a list of rows, each with its values by name")
    if pages and (cause := _missing_pages(pages, records)):
        raise InputError(
            f"the file holds only part of a paged reply: {cause}. "
            "Fetch every page, and save them in one file, one after another or as a list"
        )
    return records, notes[:1]


def _letters(name: str) -> str:
    """The last key of a path, as the patterns see it. `links.next.href` is `next`."""
    return re.sub("[^a-z]", "", name.lower().removesuffix(".href").rpartition(".")[2])


def _leaves(record: Row, path: str = "") -> Iterator[tuple[str, object]]:
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{path}{name}.")
        else:
            yield f"{path}{name}", value


def _is_page(document: object) -> bool:
    """Whether one of several objects wraps rows, and is not a row itself."""
    if not isinstance(document, dict):
        return False
    wrapped = [value for name, value in document.items() if _ROWS.fullmatch(_letters(str(name)))]
    if any(isinstance(value, list) and all(isinstance(row, dict) for row in value) for value in wrapped):
        return len(document) == 1 or _is_paged(document)
    if any(map(_is_page, wrapped)):
        return True
    return any(map(_holds_rows, document.values())) and _is_paged(document)


def _is_paged(document: Row) -> bool:
    patterns = (_MORE, _EARLIER, _ROW_COUNT, _PAGE_COUNT, re.compile("page|odatacontext|kind|status"))
    return any(pattern.fullmatch(_letters(name)) for name, _ in _leaves(document) for pattern in patterns)


def _holds_rows(value: object) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _place_of_rows(leaves: Row, is_heading: IsHeading) -> str | None:
    """Which list holds the rows, or None if the object is one record, as a Mac with its disks is."""
    scores = {
        name: (bool(_ROWS.fullmatch(_letters(name))), sum(is_heading(key) for key, _ in _leaves(rows[0])))
        for name, rows in leaves.items()
        if isinstance(rows, list) and _holds_rows(rows)
    }
    if not scores:
        return next((name for name in leaves if leaves[name] == [] and _ROWS.fullmatch(_letters(name))), None)
    is_named, headings = top = max(scores.values())
    best = [name for name in scores if scores[name] == top]
    may_be_record = not is_named and (len(scores) > 1 or any("." in name for name in leaves))
    if may_be_record and sum(map(is_heading, leaves.keys() - scores.keys())) > headings:
        return None
    if len(best) > 1:
        raise InputError(f"several lists could hold the rows: {listed(best)}; save the one that you mean")
    return best[0]


def _missing_pages(pages: Sequence[tuple[Row, list[Row]]], rows: Sequence[Row]) -> str | None:
    """What shows that there are more pages than these."""

    def stated(pattern: re.Pattern[str], facts: Row) -> dict[str, object]:
        said = {name: fact for name, fact in facts.items() if fact and fact not in ("false", "0")}
        return {name: fact for name, fact in said.items() if pattern.fullmatch(_letters(name))}

    for facts, _ in pages:
        for pattern, held, what in ((_ROW_COUNT, len(rows), "rows"), (_PAGE_COUNT, len(pages), "pages")):
            for name, fact in stated(pattern, facts).items():
                if str(fact).isdecimal() and int(str(fact)) > held and not _is_a_sum(name, fact, rows):
                    return f"{name} is {fact}, and the {what} here number {held:,}"
    for pattern, side in ((_MORE, "later"), (_EARLIER, "earlier")):
        signs = [stated(pattern, facts) for facts, _ in pages]
        if all(signs):
            return f"{next(iter(signs[-1]))} points to {side} rows"
    return None


def _is_a_sum(name: str, fact: object, rows: Sequence[Row]) -> bool:
    """A bare `total` beside a series may add up its values, and not count its rows."""
    if _letters(name) not in ("total", "count") or not rows:
        return False
    columns = ([row.get(key) for row in rows] for key in rows[0])
    return any(fact == sum(cell for cell in column if isinstance(cell, int | float)) for column in columns)
