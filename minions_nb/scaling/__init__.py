"""Simulations: what an autoscaler would do with a load."""

from . import loads

__all__ = ["loads"]
