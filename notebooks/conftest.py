"""Lets `pytest --nbval` ignore what differs on every run: addresses, Styler ids and timings."""

from pathlib import Path


def pytest_configure(config):
    if not getattr(config.option, "nbval_sanitize_with", None):
        config.option.nbval_sanitize_with = str(Path(__file__).with_name("nbval.cfg"))
