"""Where one run's work was done, and how full each link was."""

import numpy as np
import pandas as pd

from ..basics.arrays import Array, Floats, Integers, numbered
from ..scenario.hosts import Hosts
from ..scenario.scenario import Scenario
from .crew import Crew
from .runs import Run

SHARED = "shared"
FULL_SHARE = 0.85  # a link that is busy for more of the time than this is as good as full


def link_words(name: str) -> str:
    """A row of `link_use`, to open a sentence."""
    return "The shared link" if name == SHARED else f"The link of {name}"


def tight_links(links: pd.DataFrame, binding: str | None) -> list[str]:
    """The rows of `link_use` that bind or are full: the one that binds, and then those with the most Macs."""
    full = links[links["link_use_share"] > FULL_SHARE].sort_values("macs", ascending=False, kind="stable")
    return list(dict.fromkeys([*([binding] if binding else []), *full.index]))


def _places(macs: Hosts) -> Array:
    """Each Mac's row: its site, if it has one."""
    otherwise = np.where(np.isfinite(macs.link_bytes_per_second), "home workers", "Macs with no site")
    sites = np.where(macs.site == SHARED, f"{SHARED} (site)", macs.site)
    return np.where(macs.site.astype(bool), sites, otherwise)


def _model_bytes(s: Scenario, macs: Hosts, sites: Integers, bytes_by_mac: Floats) -> Floats:
    """What so much downloading takes of each site's link. A cache takes one copy."""
    has_cache = np.bincount(sites, ~np.isnan(macs.cache_bytes_per_second)) > 0
    return np.minimum(np.bincount(sites, bytes_by_mac), np.where(has_cache, s.model_download_bytes, np.inf))


def _within(wanted_bytes: Floats, room_bytes: Floats) -> Floats:
    """As much of what each site wants as its link, and the shared one that comes last, have room for."""
    room_bytes = np.maximum(room_bytes, 0)
    passed_bytes = np.minimum(wanted_bytes, room_bytes[:-1])
    return np.asarray(passed_bytes * min(1, room_bytes[-1] / max(passed_bytes.sum(), 1)))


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

    is_done = run.downloaded_bytes_by_mac == s.model_download_bytes
    model_bytes = _model_bytes(s, macs, sites, run.downloaded_bytes_by_mac * is_done)
    records = np.bincount(sites, run.records_by_mac)
    moved_bytes = records * float(s.resolved.demand.record_bytes) + model_bytes
    # On one link, a download that never ended did not hold the job back. On a site's, it kept the site out.
    # A run does not count its bytes, so it is taken to have used the room that was left.
    if macs.has_links:
        there_seconds = crew.present_seconds(seconds) * macs.attendance
        own_bytes = np.where(there_seconds > 0, macs.link_bytes_per_second, 0) * there_seconds
        asked_bytes = (
            np.minimum(s.model_download_bytes, np.where(is_done, np.inf, own_bytes)) * ~macs.has_model
        )
        unfinished_bytes = _model_bytes(s, macs, sites, asked_bytes) - model_bytes
        moved_bytes += _within(unfinished_bytes, room_bytes - np.r_[moved_bytes, moved_bytes.sum()])
    moved_bytes = np.r_[moved_bytes, moved_bytes.sum()]
    return pd.DataFrame(
        {
            "macs": [*np.bincount(sites), len(macs)],
            "records_share": np.r_[records, records.sum()] / max(records.sum(), 1),
            "link_bytes_per_second": np.where(np.isinf(links), np.nan, links),
            "transfer_bytes": moved_bytes,
            "link_use_share": np.where(np.isinf(links), np.nan, np.minimum(moved_bytes / room_bytes, 1)),
        },
        pd.Index([*places[first_macs], SHARED], name="site"),
    )
