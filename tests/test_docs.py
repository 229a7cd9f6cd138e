"""Every `python` block in the manual runs, and prints what its `# →` lines say."""

import re

import pytest

import minions_nb as mn
from minions_nb.workspace import copy_starter
from tests.common import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize(
    "page", [p for p in PAGES if "```python" in p.read_text("utf-8")], ids=lambda p: p.name
)
def test_examples(page, tmp_path, monkeypatch, capsys):
    copy_starter(tmp_path)
    monkeypatch.chdir(tmp_path)
    code = "\n".join(re.findall(r"(?s)```python\n(.*?)```", page.read_text("utf-8")))
    exec(code, {"__name__": "example"})
    assert capsys.readouterr().out.splitlines() == re.findall(r"(?m)^# → (.*)", code)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or f"# {anchor.replace('-', ' ')}\n" in target.read_text("utf-8").lower(), anchor


def test_every_field_is_documented():
    page = (ROOT / "docs/scenarios.md").read_text("utf-8")
    assert [name for name in mn.Scenario.fields if f"`{name}`" not in page] == []


def test_every_chart_is_documented():
    page = (ROOT / "docs/charts.md").read_text("utf-8")
    assert [name for name in mn.plot.__all__ if f"| `{name}(" not in page] == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"](docs/{page.name})" not in readme] == []
