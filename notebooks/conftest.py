"""Under `pytest --nbval`, holds every notebook in this folder to the rules of `minions-nb refresh`."""

import pytest

from minions_nb.ci.plugin import strictly


@pytest.hookimpl(wrapper=True)
def pytest_collect_file():
    return strictly((yield))
