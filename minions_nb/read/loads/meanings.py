"""What a column of numbers holds, from its cells and its heading."""

import re
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...basics import units
from ..tables.cells import NO_VALUE
from ..tables.table import key

_VALUE_WORDS = {"value", "values", "count", "counter", "total", "rate", "load", "per"}
_VALUE_WORDS |= {"rps", "rpm", "rph", "qps", "qpm", "qph", "requests", "records", "arrivals"}
_VALUE_WORDS |= {"documents", "docs", "items", "events", "jobs", "messages"}
_DELAYS = {"latency", "duration", "elapsed", "quantile", "bucket", "ms", "seconds", "milliseconds"}
_DELAYS |= {"p50", "p90", "p95", "p99"}
_OTHER_MEASURES = {"token", "tokens", "byte", "bytes", "kb", "mb", "gb", "cpu", "memory", "percent"}
_OTHER_MEASURES |= {"word", "char", "character", "retry"}
_OTHER_MEASURES |= {"kib", "mib", "gib", "tb", "bit", "bits", "kbit", "mbit", "gbit", "kbps", "mbps", "gbps"}
# Besides those measures, what a log's columns of whole numbers hold, where it is not a number of records.
_NOT_COUNTS = {"id", "uid", "pid", "tid", "index", "idx", "seq", "sequence", "offset", "hash", "unnamed"}
_NOT_COUNTS |= {"status", "code", "port", "version", "priority", "level", "tier", "attempt", "retries"}
_NOT_COUNTS |= {"user", "tenant", "customer", "client", "session", "thread", "worker", "pod", "shard"}
_NOT_COUNTS |= {"partition", "time", "timestamp", "taken", "ttft", "cost", "price", *units.SECONDS}
_NOT_COUNTS |= {"words", "chars", "characters", "dimensions", "dims", "width", "height"}
_SIZE_OF_A_MESSAGE = re.compile(
    r"(?:^|_)(?:input|output|prompt|context|text|content|body|payload|file|request|response)_(?:size|len|length)"
)
_SCALES = {"k": 1e3, "thousand": 1e3, "thousands": 1e3, "million": 1e6, "millions": 1e6}
_A_NUMBER = re.compile(r"[-+(<>~]?[\d.,\s'\xa0]+([eE][-+]?\d+)?\s*[\w/ %]*", re.ASCII)  # and any unit
_A_SUM = re.compile(r"_sum\b")
_A_RATE = re.compile(r"\d.*(?:/|p[smh]$|\bper\b)")
_SIGN_OR_FRACTION = re.compile(r"^-|[.,](?!0+$|\d{3}\b)")
# One rate or increase of one metric, which may be summed. Anything more can change its unit.
_GROUPING = r"(?:(?:by|without)\([^()]*\))?"
_PLAIN_QUERY = re.compile(
    rf"(?:sum{_GROUPING}\()*(?P<function>i?rate|increase)\([\w:.]+\[(?P<window>[^\]]+)\]\)(?:\){_GROUPING})*"
)


class Meaning(NamedTuple):
    """What a column's values are.

    kind: "count", "rate" or "counter", or None if the column does not say.
    scale: what turns a value into records, or records per second.
    window_seconds: the time that each count covers, if that is not the time between rows.
    looks_back: whether a value describes the interval before its time.
    """

    kind: str | None
    scale: float = 1
    window_seconds: float | None = None
    looks_back: bool = False


def is_query(heading: str) -> bool:
    return bool(re.search(r"\w\(.*\[.+\]", heading))


def is_value_heading(heading: str) -> bool:
    words = key(heading.replace("/", " per ")).replace("batch_size", "records").split("_")
    named = any(word in _VALUE_WORDS and after != "time" for word, after in pairwise([*words, ""]))
    return named and not is_other_measure(heading)


def is_delay(heading: str) -> bool:
    words = _measured_words(heading)
    return not _DELAYS.isdisjoint(words) or ("response", "time") in pairwise(words)


def is_other_measure(heading: str) -> bool:
    """Whether it measures how long or how large requests are, and not how many."""
    return is_delay(heading) or not _OTHER_MEASURES.isdisjoint(_measured_words(heading))


def may_count_records(heading: str, cells: pd.Series) -> bool:
    """Whether a log's column of numbers could say how many records each row has, whatever it is called."""
    # The last word says what a column holds: user_id is no count, but user_inputs may be.
    last_word = key(heading).rstrip("_0123456789").rpartition("_")[2]
    if last_word in _NOT_COUNTS or is_other_measure(heading) or _SIZE_OF_A_MESSAGE.search(key(heading)):
        return False
    if any(map(_SIGN_OR_FRACTION.search, _sample(cells))):
        return False
    distinct = pd.Series(cells.dropna().unique())
    numbers = pd.to_numeric(distinct, errors="coerce")
    numbers_the_rows = len(distinct) == len(cells) > 2 and (numbers.diff().iloc[1:] == 1).all()
    return not (numbers_the_rows or (numbers == 1).all())


def is_numeric(heading: str, cells: pd.Series) -> bool:
    if cells.dtype.kind in "bmM":
        return False
    sample = _sample(cells)
    numbers = sum(bool(_A_NUMBER.fullmatch(text)) for text in sample)
    return 2 * numbers > len(sample) or (is_value_heading(heading) and (not sample or numbers > 0))


def holds_rates(cells: pd.Series) -> bool:
    """Whether the cells carry a unit of their own, such as req/s."""
    return cells.dtype.kind == "O" and any(map(_A_RATE.search, _sample(cells)))


def stated_meaning(heading: str, cells: pd.Series) -> Meaning:
    if holds_rates(cells):  # each cell's own unit converts it
        return Meaning("rate", looks_back=is_query(heading))
    text = _unlabelled(heading)
    if is_query(heading):
        return _query_meaning(text.replace(" ", ""))
    words = key(text.replace("/", " per "))
    scale = next((_SCALES[word] for word in words.split("_") if word in _SCALES), 1)
    if re.search(r"(?:[('’]000s?|[x×] ?1[,.]?000|\b1[,.]?000s)(?![\d,.])", text):
        scale = 1e3
    if prefix := re.search(r"(?<![A-Za-z])([kKMm]) ?(?i:req|rec|ops|msg|evt|doc|[rq]p[smh]\b)", text):
        scale = 1e-3 if prefix[1] == "m" else units.AMOUNT.parse("1" + prefix[1])
    # As in per_minute, per_5_min or rpm.
    period = re.search(
        r"(?:^|_)(?:per_(?P<times>\d*)_?|[km]?(?:req|[rq])p(?=[smh]))(?P<unit>[a-z]+)(?:$|_)", words
    )
    if period and period["unit"] in units.SECONDS:
        return Meaning("rate", scale / float(units.SECONDS[period["unit"]]) / int(period["times"] or 1))
    return Meaning("count" if re.fullmatch(r"((requests?|records?)_?)?count", words) else None, scale)


def may_be_running_total(numbers: NDArray[np.float64]) -> bool:
    """A counter only rises, apart from a reset to near zero."""
    before, after = numbers[:-1], numbers[1:]
    rises, falls = after > before, after < before
    if not rises.any() or (after[falls] > before[falls] / 2).any():
        return False
    creeps = np.median((after - before)[rises]) < 0.05 * np.median(before[rises])
    seldom_resets = not falls.any() or (falls.mean() <= 0.2 and rises.mean() > 0.5)
    return bool(creeps or (len(numbers) > 2 and seldom_resets))


def _sample(cells: pd.Series) -> list[str]:
    """Up to 200 of the cells that hold a value, as text, from all through the column."""
    filled = cells.dropna() if cells.hasnans else cells
    texts = map(str, filled.iloc[np.arange(0, len(filled), 1 + len(filled) // 200)].tolist())
    return [text for text in texts if not NO_VALUE.fullmatch(text)]


def _unlabelled(heading: str) -> str:
    return re.sub(r'\{(?:"[^"]*"|[^}])*\}', "", heading)


def _measured_words(heading: str) -> list[str]:
    text = _unlabelled(heading)
    if re.search(r"_(seconds|milliseconds|duration|latency)_count\b", text) and not _A_SUM.search(text):
        return []  # a histogram's count is a number of requests
    return key(re.split(r"\bper\b|_per_", text)[0]).split("_")


def _query_meaning(query: str) -> Meaning:
    # A histogram's _sum adds up sizes or times, and not requests.
    if not (plain := _PLAIN_QUERY.fullmatch(query)) or "_sum[" in query:
        return Meaning(None, looks_back=True)
    if plain["function"] != "increase":
        return Meaning("rate", looks_back=True)
    if plain["window"].startswith("$"):  # of Grafana's variables, only this one is the time between rows
        return Meaning("count" if plain["window"] == "$__interval" else None, looks_back=True)
    return Meaning("count", window_seconds=units.DURATION.parse(plain["window"]), looks_back=True)
