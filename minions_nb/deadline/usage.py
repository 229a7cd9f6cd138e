"""Where one run's work was done, and how full each link was."""

import numpy as np
import pandas as pd

from ..basics.arrays import Floats
from ..scenario.scenario import Scenario
from .crew import AT_HOME, SHARED, Crew
from .runs import Run

_FULL_SHARE = 0.85  # a link that is busy for more of the time than this is as good as full


class Usage:
    """`table` has a row for each site, and last the shared link.

    `narrowest` is the same with one link in each row: the site's own or, if that is fuller, its cache's.
    """

    def __init__(self, s: Scenario, crew: Crew, run: Run) -> None:
        self._crew, self.table = crew, _table(s, crew, run)
        is_cache = self.table["cache_use_share"] > self.table["link_use_share"].fillna(0)
        caches = np.r_[crew.macs.cache_bytes_per_second[crew.sites.first_macs], np.nan]
        self.narrowest = self.table.assign(
            is_cache=is_cache,
            link_bytes_per_second=np.where(is_cache, caches, self.table["link_bytes_per_second"]),
            link_use_share=np.where(is_cache, self.table["cache_use_share"], self.table["link_use_share"]),
        )
        self._full = self.narrowest[self.narrowest["link_use_share"] > _FULL_SHARE]

    @property
    def is_mostly_full(self) -> bool:
        """Whether most of the Macs' capacity is behind links that are nearly always full."""
        return bool(self._full["capacity_share"].sum() > 0.5)

    @property
    def costliest(self) -> str:
        """The row whose link holds back the most capacity."""
        if self.is_mostly_full:
            return SHARED if SHARED in self._full.index else str(self._full["capacity_share"].idxmax())
        return str((self.narrowest["link_use_share"] * self.narrowest["capacity_share"]).idxmax())

    def tight(self, binding: str | None) -> list[str]:
        """The row that binds, and then those that are full, with the most Macs first."""
        full = self._full.sort_values("macs", ascending=False, kind="stable").index
        return list(dict.fromkeys([binding, *full] if binding else full))

    def words(self, name: str) -> str:
        """A row's narrowest link, to open a sentence."""
        if name == SHARED:
            return "The shared link"
        if self.narrowest["is_cache"][name]:
            return f"The model cache of {name}"
        sites = self._crew.sites
        if np.isfinite(self._crew.macs.site_bytes_per_second[sites.first_macs[sites.names.index(name)]]):
            return f"The link of {name}"
        return "Each home worker's own link" if name == AT_HOME else f"Each Mac's own link at {name}"


def _with_total(by_site: Floats) -> Floats:
    return np.append(by_site, by_site.sum())


def _table(s: Scenario, crew: Crew, run: Run) -> pd.DataFrame:
    """Use is of the time that any of a link's Macs is there.

    A site with no link of its own whose Macs all have theirs is judged by the sum of those.
    """
    macs, (names, sites, first_macs) = crew.macs, crew.sites
    seconds = min(run.finish_seconds, run.backlog_step_seconds * len(run.backlog))  # the run may be given up
    links = np.minimum(macs.site_bytes_per_second[first_macs], crew.by_site(macs.link_bytes_per_second))
    links = np.append(links, s.shared_bytes_per_second)
    links[np.isinf(links)] = np.nan
    groups = [*(sites == site for site in range(len(names))), sites >= 0]
    open_seconds = np.maximum([crew.anyone_there_seconds(group, seconds) for group in groups], 1e-300)
    capacity = crew.by_site(macs.records_per_second * macs.attendance * crew.present_seconds(seconds))

    has_cache = ~np.isnan(macs.cache_bytes_per_second[first_macs])
    model_bytes = np.where(has_cache, run.filled_bytes_by_site, run.downloaded_bytes_by_site)
    moved_bytes = _with_total(run.records_by_site * float(s.resolved.demand.record_bytes) + model_bytes)
    served_seconds = np.append(run.downloaded_bytes_by_site / macs.cache_bytes_per_second[first_macs], np.nan)
    return pd.DataFrame(
        {
            "macs": [*np.bincount(sites), len(macs)],
            "records_share": _with_total(run.records_by_site) / max(run.records_by_site.sum(), 1),
            "capacity_share": _with_total(capacity) / (capacity.sum() or 1),
            "link_bytes_per_second": links,
            "transfer_bytes": moved_bytes,
            "link_use_share": np.minimum(moved_bytes / links / open_seconds, 1),
            "cache_use_share": np.minimum(served_seconds / open_seconds, 1),
        },
        pd.Index([*names, SHARED], name="site"),
    )
