"""The formats that monitors, load testers and web servers write, each as a table and what it holds."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from ...basics import human
from ...basics.errors import InputError, listed
from ..files import decode, read_bytes
from ..tables.cells import Table
from ..tables.table import MOST_BYTES, read_table
from ..tables.times import is_time_heading

_REQUEST = r'(?P<method>[A-Z]+) (?:\w+://[^/ ]+)?(?P<path>[^ ?"]*)'
_ISO_TIME = r"\d{4}-\d\d-\d\dT[\d:.]+Z"
# What marks each kind of access log, and the pattern of its lines.
_ACCESS_LOGS = {
    # The common log format, with any fields at either end; HAProxy, Envoy and Python's servers are like it.
    r'\[(?:\d\d/\w{3}/\d{4}[: ]|\d{4}-\d\d-\d\dT)\d\d:[^]]+\] (?:"|[^\n",]* "[A-Z]+ /)': (
        rf'\[(?P<time>\d\d/\w{{3}}/\d{{4}}[: ][\d:.]+(?: [-+]\d{{4}})?|{_ISO_TIME})\](?:[^"]*"{_REQUEST})?'
    ),
    # AWS's load balancers.
    rf"\A(?:\w+ )?{_ISO_TIME} \S+ \S+:\d+ ": rf'^(?:\w+ )?(?P<time>{_ISO_TIME})(?:[^"]*"{_REQUEST})?',
    # The W3C format, of IIS and CloudFront.
    r"#Fields: date\stime\s": (r"^(?P<time>\d{4}-\d\d-\d\d\s[\d:.]+)(?:.*?\s(?P<path>/\S*))?"),
}
Page = dict[str, object]


@dataclass(frozen=True)
class Source:
    """A table, and what its format says of it.

    values: what its rows hold, as `read_load` names it.
    column: the column that holds them.
    time_column: the column that holds the time.
    on_grid: whether a server gave its samples at a fixed step, leaving out the empty ones.
    looks_back: whether a value describes the interval before its time.
    """

    table: Table
    values: str | None = None
    column: str | None = None
    time_column: str | None = None
    on_grid: bool = False
    looks_back: bool = False


@dataclass(frozen=True)
class _Tool:
    """A load tester's output.

    headings: those that identify it.
    rows: the cells that mark the rows to read, by heading. Other rows would count a request again.
    """

    name: str
    headings: tuple[str, ...]
    time_column: str
    values: str
    column: str | None = None
    rows: dict[str, str] = field(default_factory=dict)


_TOOLS = (
    _Tool("Locust", ("User Count",), "Timestamp", "counter", "Total Request Count", {"Name": "Aggregated"}),
    _Tool("k6", ("metric_name", "metric_value"), "timestamp", "requests", rows={"metric_name": "http_reqs"}),
    _Tool("k6", ("metric", "type"), "data.time", "requests", rows={"metric": "http_reqs", "type": "Point"}),
    _Tool("JMeter", ("elapsed", "label"), "timeStamp", "requests"),
)


def read_source(path: Path, sheet: str | None) -> Source:
    head = _head(path)
    for mark, pattern in _ACCESS_LOGS.items():
        if re.search(mark, head):
            return _access_log(decode(read_bytes(path, MOST_BYTES)), pattern)
    pages: list[Page] = []

    def unwrap(document: object) -> object:
        parts = document if isinstance(document, list) else [document]
        if not parts or _reader(parts[0]) is None:
            return document
        pages.extend(_objects(parts))
        return [{"page": len(pages)}]  # the pages are read together, below

    table = read_table(path, is_time_heading, sheet=sheet, unwrap=unwrap)
    return _reply(pages) if pages else Source(table)


def as_its_tool_means(source: Source, wanted: tuple[str, ...]) -> Source:
    """A load tester's rows that count each request once. `wanted` may choose others."""
    frame = source.table.frame
    for tool in _TOOLS:
        if not {*tool.headings, tool.time_column, tool.column or tool.time_column} <= set(frame.columns):
            continue
        chosen = pd.Series(True, frame.index)
        for heading, cell in tool.rows.items():
            if heading in frame:
                chosen &= frame[heading].isin(wanted if frame[heading].isin(wanted).any() else [cell])
        if "responseMessage" in frame:  # JMeter's row for a transaction repeats the requests in it
            message = frame["responseMessage"].astype("str")
            chosen &= ~message.str.startswith("Number of samples in transaction", na=False)
        if not chosen.any():
            continue
        note = f"Read as {tool.name} output"
        if not chosen.all():
            note += f", without {human.plural(int((~chosen).sum()), 'row')} of other metrics or subtotals"
        table = replace(source.table, frame=frame[chosen], notes=[*source.table.notes, note + "."])
        if any(name in frame.columns and name != tool.column for name in wanted):
            return Source(table, time_column=tool.time_column)
        return Source(table, tool.values, tool.column, tool.time_column)
    return source


def _head(path: Path) -> str:
    """Enough to tell the format by. A pipe can be read only once, and `read_table` reports a bad path."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(4096).decode("latin-1")
    return ""


def _lines(text: str) -> "pd.Series[str]":
    lines = pd.Series(text.split("\n"), dtype="str").str.strip()
    lines.index += 1
    return lines[lines != ""]


def _access_log(text: str, pattern: str) -> Source:
    lines = _lines(text)
    frame = lines[~lines.str.startswith("#")].str.extract(pattern)
    notes = ["Read as a web access log."]
    if len(unread := frame.index[frame["time"].isna()]):
        notes.append(f"Left out {human.plural(len(unread), 'line')} with no time: {listed(unread)}.")
    frame = frame.drop(unread)
    frame["time"] = frame["time"].str.replace("\t", " ")
    return Source(Table(frame, notes=notes), "requests", time_column="time")


def _reader(page: object) -> Callable[[list[Page]], Source] | None:
    if not isinstance(page, dict):
        return None
    if page.get("status") in ("success", "error") and ("errorType" in page or _has_result(page)):
        return _prometheus
    if "MetricDataResults" in page:
        return _metric_data
    return _metric_statistics if "Datapoints" in page else None


def _reply(pages: list[Page]) -> Source:
    """A monitor's reply, from its pages."""
    read = _reader(pages[0])
    assert read is not None
    name = "Prometheus range" if read is _prometheus else "CloudWatch"
    try:
        source = read(pages)
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(error if isinstance(error, InputError) else f"this is not a {name} reply") from None
    if source.table.frame.empty:
        raise InputError(f"the {name} reply holds no series; check the query and its time range")
    return source


def _has_result(reply: Page) -> bool:
    data = reply.get("data")
    return "resultType" in data if isinstance(data, dict) else set(reply) <= {"status", "error"}


def _objects(value: object) -> list[Page]:
    if not isinstance(value, list):
        raise TypeError
    return value


def _list(value: object) -> list[object]:
    return list(_objects(value))


def _side_by_side(series: dict[str, dict[object, object]]) -> Table:
    """A row per time and a column per series."""
    columns = {name: pd.Series(points, dtype=object).astype(float) for name, points in series.items()}
    frame = pd.DataFrame(columns).rename_axis("timestamp").reset_index()
    return Table(frame.set_axis(range(1, len(frame) + 1)))


def _prometheus(pages: list[Page]) -> Source:
    series: dict[str, dict[object, object]] = {}
    for page in pages:
        if page["status"] == "error":
            raise InputError(f"Prometheus answered with an error: {page.get('error')}")
        [data] = _objects([page["data"]])
        if data["resultType"] != "matrix":
            raise InputError("this is an instant reply; a trace needs a range query (query_range)")
        for result in _objects(data["result"]):
            [metric] = _objects([result.get("metric", {})])
            labels = ",".join(f'{label}="{text}"' for label, text in metric.items() if label != "__name__")
            name = str(metric.get("__name__", "value")) + (f"{{{labels}}}" if labels else "")
            series.setdefault(name, {}).update(map(_list, _list(result["values"])))  # type: ignore[arg-type]
    # A function such as rate or increase drops the metric's name, and looks back.
    is_function = all(name.partition("{")[0] == "value" for name in series)
    return Source(_side_by_side(series), on_grid=True, looks_back=is_function)


def _metric_data(pages: list[Page]) -> Source:
    """The reply to get-metric-data, which does not say which statistic was asked for."""
    results = [result for page in pages for result in _objects(page["MetricDataResults"])]
    statuses = {result["Id"]: result.get("StatusCode", "Complete") for result in results}
    if pages[-1].get("NextToken") or "PartialData" in statuses.values():
        raise InputError(
            "this is only part of a CloudWatch reply, as its NextToken or PartialData shows; "
            "save every page, as the AWS CLI does without --max-items and --no-paginate"
        )
    if failed := [f"{name}: {status}" for name, status in statuses.items() if status != "Complete"]:
        raise InputError(f"CloudWatch answered with an error ({listed(failed)})")
    series: dict[str, dict[object, object]] = {}
    for result in results:
        name = f'{result.get("Label", "value")}{{id="{result["Id"]}"}}'
        points = zip(_list(result["Timestamps"]), _list(result["Values"]), strict=True)
        series.setdefault(name, {}).update(points)
    return Source(_side_by_side(series), on_grid=True)


def _metric_statistics(pages: list[Page]) -> Source:
    """The reply to get-metric-statistics. Each unit has one statistic that counts arrivals."""
    if len(labels := {str(page.get("Label")) for page in pages}) > 1:
        raise InputError(
            f"the reply holds several metrics ({listed(sorted(labels))}); save each in its own file"
        )
    frame = pd.DataFrame([point for page in pages for point in _objects(page["Datapoints"])])
    table = Table(frame.set_axis(range(1, len(frame) + 1)))
    unit = frame["Unit"].iloc[0] if "Unit" in frame else "Count"
    statistics = {"Count": ("Sum", "count"), "None": ("Sum", "count"), "Count/Second": ("Average", "rate")}
    statistic, values = statistics.get(unit, ("SampleCount", "count"))
    if len(frame) and statistic not in frame:
        raise InputError(
            f"these statistics of {labels.pop()} do not count arrivals; "
            f"ask CloudWatch for --statistics {statistic}"
        )
    return Source(table, values, statistic, on_grid=True)
