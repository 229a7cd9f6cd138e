"""Where one run's work was done, and how full each link was."""

import numpy as np
import pandas as pd

from ..basics.arrays import numbered
from ..scenario.scenario import Scenario
from .job import Crew, Run

SHARED = "shared"
FULL_SHARE = 0.85  # a link that is busy for more of the time than this is as good as full


def link_use(s: Scenario, crew: Crew, run: Run) -> pd.DataFrame:
    """A row for each site, and last the shared link. Use is of the time that any of its Macs is there.

    A site with no link of its own whose Macs all have theirs is judged by the sum of those.
    """
    macs = crew.macs
    seconds = min(run.finish_seconds, run.backlog_step_seconds * len(run.backlog))  # the run may be given up
    sites, first_macs = numbered(macs.site.tolist())
    # Downloads that were never finished did not hold the job back.
    downloaded = np.where(
        run.downloaded_bytes_by_mac == s.model_download_bytes, run.downloaded_bytes_by_mac, 0
    )
    model_bytes = np.bincount(sites, downloaded)
    has_cache = ~np.isnan(macs.cache_bytes_per_second[first_macs])
    model_bytes = np.where(has_cache, np.minimum(model_bytes, s.model_download_bytes), model_bytes)
    records = np.bincount(sites, run.records_by_mac)
    moved_bytes = records * float(s.resolved.demand.record_bytes) + model_bytes
    links = np.minimum(macs.site_bytes_per_second[first_macs], np.bincount(sites, macs.link_bytes_per_second))
    open_seconds = [crew.anyone_there_seconds(sites == site, seconds) for site in range(len(first_macs))]
    table = pd.DataFrame(
        {
            "macs": [*np.bincount(sites), len(macs)],
            "records_share": np.r_[records, records.sum()] / max(records.sum(), 1),
            "link_bytes_per_second": np.r_[
                np.where(np.isinf(links), np.nan, links), s.shared_bytes_per_second
            ],
            "transfer_bytes": np.r_[moved_bytes, moved_bytes.sum()],
        },
        pd.Index([*(site or "no site" for site in macs.site[first_macs]), SHARED], name="site"),
    )
    open_seconds.append(crew.anyone_there_seconds(sites >= 0, seconds))
    room_bytes = table["link_bytes_per_second"] * np.maximum(open_seconds, 1e-300)
    return table.assign(link_use_share=(table["transfer_bytes"] / room_bytes).clip(upper=1))
