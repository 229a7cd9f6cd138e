"""Simulations: what an autoscaler would do with a load."""
