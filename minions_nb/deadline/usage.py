"""Where one run's work was done, and how full each link was."""

import numpy as np
import pandas as pd

from ..basics.arrays import Array, numbered
from ..scenario.hosts import Hosts
from ..scenario.scenario import Scenario
from .crew import Crew
from .runs import Run

SHARED = "shared"
_AT_HOME = "home workers"
FULL_SHARE = 0.85  # a link that is busy for more of the time than this is as good as full


def link_words(name: str, macs: Hosts) -> str:
    """A row of `link_use`, to open a sentence."""
    if name == SHARED:
        return "The shared link"
    if np.isfinite(macs.site_bytes_per_second[_places(macs) == name]).any():
        return f"The link of {name}"
    return "Each home worker's own link" if name == _AT_HOME else f"Each Mac's own link at {name}"


def tight_links(links: pd.DataFrame, binding: str | None) -> list[str]:
    """The rows of `link_use` that bind or are full: the one that binds, and then those with the most Macs."""
    full = links[links["link_use_share"] > FULL_SHARE].sort_values("macs", ascending=False, kind="stable")
    return list(dict.fromkeys([*([binding] if binding else []), *full.index]))


def _places(macs: Hosts) -> Array:
    """Each Mac's row: its site, if it has one."""
    otherwise = np.where(np.isfinite(macs.link_bytes_per_second), _AT_HOME, "Macs with no site")
    sites = np.where(macs.site == SHARED, f"{SHARED} (site)", macs.site)
    return np.where(macs.site.astype(bool), sites, otherwise)


def link_use(s: Scenario, crew: Crew, run: Run) -> pd.DataFrame:
    """A row for each site, and last the shared link. Use is of the time that any of its Macs is there.

    A site with no link of its own whose Macs all have theirs is judged by the sum of those.
    """
    macs, places = crew.macs, _places(crew.macs)
    seconds = min(run.finish_seconds, run.backlog_step_seconds * len(run.backlog))  # the run may be given up
    sites, first_macs = numbered(places.tolist())
    links = np.minimum(macs.site_bytes_per_second[first_macs], np.bincount(sites, macs.link_bytes_per_second))
    links = np.r_[links, s.shared_bytes_per_second]
    groups = [*(sites == site for site in range(len(first_macs))), sites >= 0]
    room_bytes = links * np.maximum([crew.anyone_there_seconds(group, seconds) for group in groups], 1e-300)

    downloaded_bytes = run.downloaded_bytes_by_mac
    if not macs.has_links:  # a download that never ended kept no site out, so it did not hold the job back
        downloaded_bytes = downloaded_bytes * (downloaded_bytes == s.model_download_bytes)
    has_cache = ~np.isnan(macs.cache_bytes_per_second[first_macs])
    model_bytes = np.where(has_cache, downloaded_bytes[first_macs], np.bincount(sites, downloaded_bytes))
    records = np.bincount(sites, run.records_by_mac)
    capacity = np.bincount(sites, macs.records_per_second * macs.attendance * crew.present_seconds(seconds))
    moved_bytes = records * float(s.resolved.demand.record_bytes) + model_bytes
    moved_bytes = np.r_[moved_bytes, moved_bytes.sum()]
    return pd.DataFrame(
        {
            "macs": [*np.bincount(sites), len(macs)],
            "records_share": np.r_[records, records.sum()] / max(records.sum(), 1),
            "capacity_share": np.r_[capacity, capacity.sum()] / (capacity.sum() or 1),
            "link_bytes_per_second": np.where(np.isinf(links), np.nan, links),
            "transfer_bytes": moved_bytes,
            "link_use_share": np.where(np.isinf(links), np.nan, np.minimum(moved_bytes / room_bytes, 1)),
        },
        pd.Index([*places[first_macs], SHARED], name="site"),
    )
