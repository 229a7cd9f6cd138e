"""Forecasts: when a job finishes on Macs that come and go, and with what odds."""
