import io
import json

import pandas as pd
import pytest
from jupyterlab.labapp import LabApp

import minions_nb as mn
from minions_nb import workspace
from minions_nb.cli import main
from tests.common import BOUND, FOUR_FILE, OFFICE_FILE, ROOT, TEN_FIELDS, cases, python


def test_budget_answers_every_recorded_case(write, capsys):
    for case in cases("budget.jsonl.gz"):
        code = main(["budget", str(write("s.json", json.dumps(case["input"])))])
        out, error = capsys.readouterr()
        if "refused" in case:
            assert (code, out) == (2, "") and error.startswith("error: ") and case["refused"] in error
        else:
            assert (code, json.loads(out)) == (0, mn.calculate(case["input"]))


def test_budget_of_a_table(capsys):
    assert main(["budget", str(ROOT / "data/scenarios/what_ifs.csv")]) == 0
    assert pd.read_csv(io.StringIO(capsys.readouterr().out))[BOUND][0] == 210.72


@pytest.mark.parametrize(
    "content", [None, b"", b"\x00\xff\xfe\x89PNG", b"[]", b"{", json.dumps(TEN_FIELDS | {"fleet": "x"})]
)
@pytest.mark.parametrize("name", ["s.json", "s.toml", "s.csv", "s.xlsx", "s.parquet"])
def test_bad_input_gets_a_message_and_exit_2(write, tmp_path, capsys, name, content):
    path = str(tmp_path / name if content is None else write(name, content))
    for words in (["budget", path], ["review", path, "-o", str(tmp_path / "r.html")], ["refresh", path]):
        assert main(words) == 2
        error = capsys.readouterr().err
        assert error.startswith("error: ") and name in error


def test_review_sets_files_side_by_side(tmp_path):
    assert main(["review", str(FOUR_FILE), str(OFFICE_FILE), "-o", str(tmp_path / "r.html")]) == 0
    page = (tmp_path / "r.html").read_text("utf-8")
    assert all(f'<td data-label="Candidate">{name}</td>' in page for name in ("four_macs", "office"))


@pytest.mark.parametrize("words", [["--help"], ["budget", FOUR_FILE]])
def test_quick_commands_load_no_heavy_library(words):
    done = python("-X", "importtime", "-m", "minions_nb", *words)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0 and "minions_nb.cli" in loaded
    assert not loaded & {"matplotlib", "numba", "scipy", "pandas"}


def test_lab_copies_what_is_missing_and_passes_options_on(write, tmp_path, monkeypatch):
    launched = []
    monkeypatch.setattr(LabApp, "launch_instance", launched.extend)
    mine = write("work/notebooks/01_budget.ipynb", "mine")
    assert main(["lab", "--port", "9999", "--no-browser", str(tmp_path / "work")]) == 0
    assert mine.read_text() == "mine"
    assert (tmp_path / "work/data/scenarios/office.toml").read_bytes() == OFFICE_FILE.read_bytes()
    assert launched[0] == f"--ServerApp.root_dir={(tmp_path / 'work').resolve()}"
    assert launched[2:] == [
        "--port",
        "9999",
        "--no-browser",
    ]  # so the token and the address keep their defaults


@pytest.mark.parametrize("is_from_the_first_release", [False, True])
def test_lab_does_not_bring_back_what_was_deleted_or_renamed(
    tmp_path, monkeypatch, is_from_the_first_release
):
    launched = []
    monkeypatch.setattr(LabApp, "launch_instance", launched.append)
    main(["lab", str(tmp_path)])
    newer = [tmp_path / "notebooks/09_plan.ipynb", tmp_path / "data/scenarios/three_sites.toml"]
    if is_from_the_first_release:
        for path in (*newer, tmp_path / workspace.RECORD):
            path.unlink()
    gone = [tmp_path / "notebooks/01_budget.ipynb", tmp_path / "notebooks/06_placement.ipynb"]
    gone[0].rename(tmp_path / "notebooks/00 ours.ipynb")
    gone[1].unlink()
    main(["lab", str(tmp_path)])
    assert all(path.exists() for path in newer) and not any(path.exists() for path in gone)
    assert "--LabApp.default_url=/lab/tree/notebooks/00%20ours.ipynb" in launched[-1]

    newer[0].unlink()
    record = tmp_path / workspace.RECORD
    record.write_text(record.read_text().replace("notebooks/06_placement.ipynb\n", ""))
    main(["lab", str(tmp_path)])
    assert [path.exists() for path in (*gone, newer[0])] == [False, True, False]


@pytest.fixture
def jobs(write):
    fields = TEN_FIELDS | {"records": 10_000, "records_per_second": 100, "api_price_per_record": 0.12345}
    names = ("north/job.json", "south/job.json", "last.json")
    return [str(write(name, json.dumps(fields | {"deadline_seconds": 3600}))) for name in names]


def test_plan_tells_apart_files_of_one_name_and_takes_an_order(jobs, capsys):
    assert main(["plan", *jobs, "--order", "last", jobs[1]]) == 0
    out = capsys.readouterr().out
    assert f"in this order: last, {jobs[1]}, {jobs[0]}." in out and "\nlast: On time" in out


def test_plan_writes_its_review(jobs, tmp_path):
    assert main(["plan", *jobs, "-o", str(tmp_path / "plan.html"), "--title", "Next quarter"]) == 0
    page = (tmp_path / "plan.html").read_text(encoding="utf-8")
    assert "Next quarter" in page and "The Macs take all 3 jobs" in page


def test_plan_refuses_what_it_would_ignore(jobs, capsys):
    for more, message in (
        ([jobs[0]], "given twice"),
        (["--title", "Q1"], "-o"),
        (["--order", "lost"], "lost"),
    ):
        assert main(["plan", *jobs, *more]) == 2
        assert message in capsys.readouterr().err


def test_a_plans_money_reads_as_money(jobs):
    s = mn.read_scenario(jobs[0]).replace(records=1001, schedule="never")
    assert mn.readable(mn.plan({"a": s}).table).loc["a", ["cost", "saving"]].tolist() == ["123.57", ""]


def test_the_forecast_of_a_recurring_job_says_that_it_is_of_one_round(jobs):
    s = mn.read_scenario(jobs[0])
    assert "one round" in repr(mn.forecast(s.replace(every_seconds="daily"), 4))
    assert "one round" not in repr(mn.forecast(s, 4))
