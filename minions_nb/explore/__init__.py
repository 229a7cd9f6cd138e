"""Widgets over the charts. Each has `.controls`, `.figure` and its current inputs."""

from .autoscaling import scaling
from .placements import placement
from .scenarios import budget, fleet, forecast, headroom, sweep

__all__ = ["budget", "fleet", "forecast", "headroom", "placement", "scaling", "sweep"]
