"""The chart of sites: where the work is done, and how full each link is."""

import math
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ..basics import human
from ..scenario.scenario import Scenario
from . import footers, marks, scales
from .canvas import Key, Panel, Part
from .chart import Chart
from .forecasting import CAUSES, as_forecast
from .style import BLUE, FAINT, GREY, ORANGE, RED, shorten

if TYPE_CHECKING:  # importing it would load Numba for every chart
    from ..deadline.forecasts import Forecast

_MOST_SITES = 21  # twenty, and the home workers
_LINKS_AT = 1.55  # where the second column of bars starts; each is 1 wide
_KEYS = {GREY: "how full its link is", ORANGE: "a full link", RED: "the link that binds"}


def _percent(share: float) -> str:
    return "under 1%" if 0 < share < 0.005 else f"{share:.0%}"


def _finding(result: "Forecast", tight: list[str]) -> str:
    links, cause = result.usage.narrowest, CAUSES[str(result.bottleneck)]
    if not tight:
        fullest = _percent(links["link_use_share"].max())
        return f"No link binds: the fullest is {fullest} full. {cause} holds the job back"
    row = links.to_dict("index")[name := tight[0]]
    use = f"{_percent(row['link_use_share'])} full at {human.link(row['link_bytes_per_second'])}"
    macs, work = _percent(row["macs"] / links["macs"].iloc[-1]), _percent(row["records_share"])
    if len(links) > 2 and name != links.index[-1]:
        use += f", and its {macs} of the Macs do {work} of the work"
    link = result.usage.words(name).replace(name, shorten(name))
    if result.binding_link:
        return f"{link} holds the job back: it is {use}"
    return f"{cause} holds the job back most, but {link[0].lower()}{link[1:]} is {use}"


def _rows(links: pd.DataFrame) -> pd.DataFrame:
    """The sites with the fullest links first, and the shared link last. Too many sites share a row."""
    order = ["link_use_share", "records_share"]
    sites = links.iloc[:-1].sort_values(order, ascending=False, kind="stable")
    if len(sites) > _MOST_SITES:
        sites, rest = sites.iloc[: _MOST_SITES - 1].copy(), sites.iloc[_MOST_SITES - 1 :]
        together = rest[["macs", "records_share", "is_full"]].sum().to_dict()
        together |= {"link_use_share": rest["link_use_share"].max(), "is_cache": False}
        sites.loc[f"{len(rest):,} other sites"] = pd.Series(together)
    return pd.concat([sites, links.iloc[-1:]])


def _link_words(use_share: float, bytes_per_second: float, is_cache: bool) -> str:
    if math.isnan(use_share):
        return "no limit of its own"
    if math.isnan(bytes_per_second):  # several sites in one row
        return f"up to {use_share:.0%}"
    return f"{_percent(use_share)} of {human.link(bytes_per_second)}{' (cache)' if is_cache else ''}"


def sites(result: "Forecast | Scenario", ax: Axes | None = None) -> Chart:
    """Each site's share of the work and how full its link is, in the median run."""
    result = as_forecast(result)
    tight = result.tight_links
    rows = _rows(result.usage.narrowest.assign(is_full=result.links.index.isin(tight).astype(int)))
    shares, uses = rows["records_share"].to_numpy(float)[:-1], rows["link_use_share"].to_numpy(float)
    colors = np.select([rows.index == result.binding_link, rows["is_full"] > 0], [RED, ORANGE], GREY).tolist()
    work = scales.linear("", shares.max(), human.percent, 4)
    ticks = [(at / work.high, text) for at, text in work.ticks]
    ticks += [(_LINKS_AT + share, human.percent(share) if share else "0") for share in (0, 0.5, 1)]

    def draw(ax: Axes) -> None:
        at, has_link = np.arange(len(rows)), ~np.isnan(uses)
        marks.bars(ax, at[:-1], 0, shares / work.high, BLUE, label="work")
        marks.bars(ax, at[has_link], _LINKS_AT, _LINKS_AT + 1, FAINT)
        marks.bars(ax, at, _LINKS_AT, _LINKS_AT + np.nan_to_num(uses), colors, label="link")
        for row, (share, macs) in enumerate(zip(shares, rows["macs"], strict=False)):
            marks.label(ax, share / work.high, row, f"{_percent(share)}, {human.plural(macs, 'Mac')}")
        for row, (speed, is_cache) in enumerate(
            zip(rows["link_bytes_per_second"], rows["is_cache"], strict=True)
        ):
            marks.label(ax, _LINKS_AT + has_link[row], row, _link_words(uses[row], speed, is_cache))

    keys = [Key("share of the work", BLUE), *(Key(_KEYS[color], color) for color in _KEYS if color in colors)]
    x = scales.Axis("Share of the records (left), and of the link (right)", 0, _LINKS_AT + 1, tuple(ticks))
    y = scales.rows([*rows.index[:-1], "Shared link"], 5, above=0)
    footer = (
        "The median run. A link's use is of the time that any of its Macs is there, and Macs' own links are "
        f"summed. {footers.forecast(result.scenario, len(result.results))}"
    )
    part = Part(Panel(x, y, tuple(keys), right_inches=2.1 if rows["is_cache"].any() else 1.7), draw)
    return Chart(_finding(result, tight), result.links, footer, [part], ax)
