"""Widgets over the charts. Each has `.controls`, `.figure` and its current inputs."""

from .autoscaling import scaling
from .placements import placement
from .plans import plan
from .scenarios import budget, fleet, forecast, headroom, sweep

__all__ = ["budget", "fleet", "forecast", "headroom", "placement", "plan", "scaling", "sweep"]
