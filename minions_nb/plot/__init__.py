"""A function per chart. Each returns a `Chart`; those with one panel also take `ax=`."""

from .autoscaling import frontier, policies
from .fleets import fleet, placement
from .forecasting import actions, burndown, macs, times
from .grids import sensitivity, sweep
from .links import sites
from .planning import plan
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
    "sensitivity",
    "sites",
    "sweep",
    "times",
    "trace",
    "transfer",
]
