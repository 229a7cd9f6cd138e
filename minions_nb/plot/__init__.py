"""A function per chart. Each returns a `Chart` and takes `title=`; those with one panel also take `ax=`."""

from .autoscaling import frontier, policies
from .chart import with_title
from .fleets import fleet
from .forecasting import actions, burndown, macs, times
from .grids import sensitivity, sweep
from .links import sites
from .placements import placement
from .planning import plan
from .responses import responses
from .sizing import bound, budget, headroom, transfer
from .traces import trace

__all__ = [
    "actions",
    "bound",
    "budget",
    "burndown",
    "fleet",
    "frontier",
    "headroom",
    "macs",
    "placement",
    "plan",
    "policies",
    "responses",
    "sensitivity",
    "sites",
    "sweep",
    "times",
    "trace",
    "transfer",
]

globals().update({name: with_title(globals()[name]) for name in __all__})
