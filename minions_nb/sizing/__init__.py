"""Bounds: what fits, what must move, and a time that no run can beat."""
