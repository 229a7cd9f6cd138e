"""Each notebook that reads a scenario answers for the reader's own, with only its parameters changed."""

import ast
import re

import nbclient
import nbformat
import pytest

import minions_nb as mn
from minions_nb.workspace import copy_starter
from tests.common import ROOT
from tests.notebooks.cases import SCENARIOS, scenario_file
from tests.notebooks.running import cells, run

NOTEBOOKS = sorted(path.name[:2] for path in ROOT.glob("notebooks/*.ipynb"))
NO_RATE = {"ten fields", "no throughput", "a chip with no rate"}
NO_FORECAST = NO_RATE | {"no Mac fits"}
NO_DEADLINE = {"ten fields", "no deadline"}
NO_FLEET = {"ten fields", "no fleet", "one Mac and one record"}
each_case = pytest.mark.parametrize("case", SCENARIOS)


def answered(notebook, folder, case, **parameters):
    """The run and its scenario. The run leaves the file alone, ends on the same scenario, and never warns."""
    path = scenario_file(folder, case)
    result = run(notebook, folder, scenario_file=str(path), **parameters)
    s = mn.read_scenario(path)
    assert (path.read_text(), result.names["s"], result.warnings) == (SCENARIOS[case], s, [])
    return result, s


def unanswered(result):
    return [heading.lstrip("# ") for heading, text in result.sections.items() if "Not answered" in text]


@pytest.mark.parametrize("notebook", NOTEBOOKS)
def test_the_first_cell_holds_only_inputs_and_no_cell_holds_logic_or_overrides_them(notebook):
    every = cells(notebook)
    lessons = next((at for at, cell in enumerate(every) if "## Lessons" in "".join(cell["source"])), None)
    first, *others = [cell for cell in every[:lessons] if cell["cell_type"] == "code"]
    assert first["metadata"]["tags"] == ["parameters"]
    inputs = ast.parse("".join(first["source"]))
    assert not [node for node in ast.walk(inputs) if isinstance(node, ast.Call | ast.Import)]

    def assigned(code):
        return {n.id for n in ast.walk(code) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}

    source = "\n".join("".join(cell["source"]) for cell in others)
    assert not assigned(inputs) & assigned(ast.parse(source))
    assert [name for name in assigned(inputs) if not re.search(rf"\b{name}\b", source)] == []
    logic = ast.If | ast.IfExp | ast.FunctionDef | ast.Try
    assert not [node for node in ast.walk(ast.parse(source)) if isinstance(node, logic)]
    assert "../data" not in source
    assert not re.search(r"^mn\.explore\.", source, re.MULTILINE), "each explorer has a name"


@each_case
def test_budget(case, tmp_path):
    result, s = answered("01", tmp_path, case)
    assert unanswered(result) == []
    assert result.under("The answer").strip() == repr(mn.plot.budget(s))
    assert result.under("Transfer").strip() == repr(mn.plot.transfer(s))


@each_case
def test_sweeps(case, tmp_path):
    result, s = answered("02", tmp_path, case)
    assert {s.records, 10 * s.records} <= set(result.names["grid"]["records"])
    assert "is marked" in next(shown for shown in result.shown if isinstance(shown, mn.Chart)).footer
    if case in NO_DEADLINE:
        assert "deadline_seconds" in result.under("How far")
    elif case not in ("a chip with no rate", "no Mac fits"):
        assert repr(mn.solve(s, "records")) in result.under("How far")
        assert re.search(r"at most \S+ records fit", result.under("The answer"))
    assert ("Not answered" in result.under("The odds")) == (case in NO_RATE)


def test_the_map_takes_other_axes_and_gives_the_most_records(tmp_path):
    result, _ = answered("02", tmp_path, "no throughput", up="vector_dimensions", factors=[1, 3])
    assert result.names["grid"]["vector_dimensions"].tolist() == [384, 1152, 384, 1152]
    # (9 h x 25 MB/s - 3 downloads of 134 MB) / (1,200 B in + 384 x 4 B out)
    assert "at most 295M records fit" in result.under("The answer")


@each_case
def test_review(case, tmp_path):
    result, s = answered("04", tmp_path, case)
    if case == "a chip with no rate":
        assert "no rate for Apple M1" in result.under("Write the review")
    else:
        expected = mn.review(
            {"job.json" if case == "ten fields" else "job.toml": s}, tmp_path / "expected.html"
        )
        assert (tmp_path / "notebooks/out/review.html").read_text() == expected.read_text()
    fails = case in ("a deadline that nothing meets", "no Mac fits", "a job that is no embedding")
    assert ("gate failed" in result.under("CI")) == (fails or case == "a chip with no rate")


@pytest.mark.parametrize("case", ["a deadline that nothing meets", "a chip with no rate"])
def test_an_enforced_gate_stops_the_notebook(case, tmp_path):
    with pytest.raises(AssertionError, match="Capacity gate failed"):
        answered("04", tmp_path, case, enforce_gate=True)


def test_candidates_and_growth_reach_the_review(tmp_path):
    candidates = {"Half the job": {"records": "450k"}}
    result, _ = answered(
        "04", tmp_path, "a job that is no embedding", candidates=candidates, growth="9%/month"
    )
    assert "job.toml: at risk; Half the job: on time" in result.under("Write the review")
    assert "9%" in (tmp_path / "notebooks/out/review.html").read_text()


@each_case
def test_fleet(case, tmp_path):
    result, s = answered("05", tmp_path, case)
    assert unanswered(result) == ["How the inventory was read"] * (case in NO_FLEET)
    macs, own = result.names["macs"], mn.headroom(s)
    assert macs.index.tolist() == own["host"].tolist()
    assert macs.iloc[:, -3].str.startswith("yes").tolist() == own["fits"].tolist()


def test_every_mac_has_its_reason_for_each_model(tmp_path):
    result, _ = answered("05", tmp_path, "no throughput", other_models=["all-mpnet-base-v2"])
    assert result.names["macs"]["all-mpnet-base-v2"].to_dict() == {
        "edit-01": "yes, 42.6 GiB spare",
        "edit-02": "yes, 42.6 GiB spare",
        "desk-01": "yes, 5.26 GiB spare",
        "desk-02": "no: short of disk by 339 MB",
        "desk-03": "no: short of memory by 1.41 GiB",
        "lobby": "no: not Apple silicon",
    }


@pytest.mark.parametrize(
    ("case", "parameters", "words"),
    [
        ("ten fields", {}, "Ray places 4 bundles on 4 nodes"),
        ("rates per chip", {"pipeline_parallel_size": 2}, "Ray places 8 bundles on 4 nodes"),
        ("one Mac and one record", {}, "the group needs 2 GPU, and the nodes have 1 GPU"),
        ("no fleet", {"config": {"bundle_per_worker": {"CPU": 2}}}, "Not answered: the group asks for CPU"),
    ],
)
def test_placement(case, parameters, words, tmp_path):
    assert words in answered("06", tmp_path, case, **parameters)[0].under("The answer")


@each_case
def test_deadline(case, tmp_path):
    result, s = answered("08", tmp_path, case)
    assert ("Not answered" in result.under("The answer")) == (case in NO_FORECAST)
    assert ("Not answered" in result.under("cost")) == (case != "rates per chip")
    if case in NO_RATE:
        assert "records_per_second" in result.under("how few")
    elif case in NO_DEADLINE:
        assert "deadline_seconds" in result.under("how few")
    else:  # the fewest Macs are those for this very job
        assert (result.names["fewest"].value is not None) == (mn.forecast(s).verdict == "on time")
    if case not in NO_FORECAST:
        assert repr(mn.forecast(s)) in result.under("The answer")


@each_case
def test_plan_of_one_job(case, tmp_path):
    result = run("09", tmp_path, scenario_files={"mine": str(path := scenario_file(tmp_path, case))})
    assert (path.read_text(), result.warnings) == (SCENARIOS[case], [])
    if case == "a chip with no rate":
        assert "no rate for Apple M1" in result.under("The decision")
    else:
        is_taken = mn.forecast(mn.read_scenario(path)).verdict in ("on time", "no deadline")
        assert (result.names["plan"].table["where"] == "Macs").to_dict() == {"mine": is_taken}
        assert unanswered(result) == []


def test_what_is_saved_in_one_notebook_is_what_the_next_answers_for(tmp_path):
    explorer = run("01", tmp_path).names["explorer"]
    explorer.controls["records"].value = 1234
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path / "notebooks")
        explorer.save()
    saved = (path := tmp_path / "data/scenarios/my_job.toml").read_text()
    assert [run(notebook, tmp_path).names["s"].records for notebook in ("01", "04")] == [1234, 1234]
    assert path.read_text() == saved


def test_run_all_goes_on_in_a_real_kernel(tmp_path):
    copy_starter(tmp_path)
    notebook = nbformat.read(tmp_path / "notebooks/08_deadline.ipynb", 4)
    at = next(at for at, cell in enumerate(notebook.cells) if cell.cell_type == "code")
    injected = f"scenario_file = {str(scenario_file(tmp_path, 'ten fields'))!r}"
    notebook.cells.insert(at + 1, nbformat.v4.new_code_cell(injected))
    nbclient.NotebookClient(notebook, resources={"metadata": {"path": tmp_path / "notebooks"}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("Unknown until throughput is measured" in output.get("text", "") for output in outputs)
    assert not [output for output in outputs if output.get("name") == "stderr"]
