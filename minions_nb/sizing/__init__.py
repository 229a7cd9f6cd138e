"""Bounds: what fits, what must move, and where Ray would put it."""
