"""The pytest plugin. pytest loads it for every project, so it touches only notebooks that name the kit."""

from collections.abc import Generator
from pathlib import Path

import pytest

Collectors = list[pytest.Collector]


def strictly(collectors: Collectors) -> Collectors:
    """The same collectors, with the kit's in place of nbval's."""
    if not any(collector.path.suffix == ".ipynb" for collector in collectors):
        return collectors
    from .checking import checked

    return [checked(collector) for collector in collectors]


@pytest.hookimpl(wrapper=True)
def pytest_collect_file(file_path: Path) -> Generator[None, Collectors, Collectors]:
    collectors = yield
    if collectors and file_path.suffix == ".ipynb" and b"minions_nb" in file_path.read_bytes():
        return strictly(collectors)
    return collectors
