"""Widgets over the charts. Each has `.controls`, `.figure` and its current inputs."""

from .autoscaling import scaling
from .maps import sweep
from .placements import placement
from .plans import plan
from .scenarios import budget, fleet, forecast, headroom

__all__ = ["budget", "fleet", "forecast", "headroom", "placement", "plan", "scaling", "sweep"]
