"""Scaling policies, one to a file, behind the interface in `base`."""
