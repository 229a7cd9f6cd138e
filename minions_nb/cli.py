"""The `minions-nb` command. Each subcommand imports only what it needs."""

import argparse
import io
import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .scenario.scenario import Scenario

_TABLES = (".csv", ".tsv", ".xlsx", ".parquet")
_TITLE = "Capacity review"
_PLAN_HEADINGS = {
    "where": "where",
    "p50_seconds": "P50",
    "p90_seconds": "P90",
    "deadline_seconds": "deadline",
    "on_time_probability": "on time",
    "cost": "cost",
    "saving": "saving",
}


def _budget(file: Path) -> None:
    from .basics.errors import located

    if file.suffix.lower() in _TABLES:
        from .display import as_csv
        from .scenario.tables import read_scenarios
        from .sizing.budget import budget

        table = read_scenarios(file)
        with located(file):
            print(as_csv(budget(table).reset_index(drop=True)), end="")
        return
    from .scenario.files import read_fields
    from .sizing.exact import calculate

    with located(file):
        print(json.dumps(calculate(read_fields(file)), indent=2))


def _by_name(files: Sequence[Path]) -> "dict[str, Scenario]":
    """Each is named by its file, or by its whole path where two files have one name."""
    from .basics.errors import refuse
    from .scenario.scenario import read_scenario

    refuse([f"{file} is given twice" for file in dict.fromkeys(files) if files.count(file) > 1])
    stems = [file.stem for file in files]
    return {file.stem if stems.count(file.stem) == 1 else str(file): read_scenario(file) for file in files}


def _review(files: Sequence[Path], output: Path, title: str) -> None:
    scenarios = _by_name(files)
    from .report import review

    print(review(scenarios, output, title=title))


def _plan(files: Sequence[Path], order: Sequence[str], output: Path | None, title: str | None) -> None:
    from .basics.errors import InputError

    if title is not None and output is None:
        raise InputError("--title is for the review; say where to write it with -o")
    scenarios = _by_name(files)
    from .deadline.plans import plan
    from .display import readable

    names = dict(zip(files, scenarios, strict=True))  # so that a job may be named by its file too
    result = plan(scenarios, [names.get(Path(word), word) for word in order])
    table = readable(result.table[list(_PLAN_HEADINGS)]).rename(columns=_PLAN_HEADINGS)
    reasons = [f"{name}: {row.reason}." for name, row in result.rows.items()]
    print(result, table.rename_axis(None).to_string(), "\n".join(reasons), sep="\n\n")
    if output is not None:
        from .report import review

        print()
        print(review(result, output, title=title or _TITLE))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="minions-nb", description="Which inference jobs can our idle Macs take on?"
    )
    commands = parser.add_subparsers(dest="command", required=True)
    lab = commands.add_parser(
        "lab", help="open the notebooks in JupyterLab", epilog="Other options go to JupyterLab."
    )
    lab.add_argument(
        "DIR", nargs="?", help="gets each starter notebook and data file once; nothing is overwritten"
    )
    budget = commands.add_parser("budget", help="print a scenario's memory and transfer budget")
    budget.add_argument(
        "file", type=Path, help="a scenario (JSON, TOML), or a table of them (CSV, TSV, xlsx, Parquet)"
    )
    review = commands.add_parser("review", help="write a capacity review as one HTML file")
    review.add_argument("files", type=Path, nargs="+", help="scenarios; several are set side by side")
    review.add_argument("-o", "--output", type=Path, required=True)
    review.add_argument("--title", default=_TITLE)
    plan = commands.add_parser("plan", help="say which jobs the Macs take on, and where the others go")
    plan.add_argument("files", type=Path, nargs="+", help="a scenario for each job, all on one fleet")
    plan.add_argument(
        "--order",
        nargs="+",
        default=[],
        metavar="JOB",
        help="the jobs that go first; the rest go by deadline",
    )
    plan.add_argument("-o", "--output", type=Path, help="also write the review, as one HTML file")
    plan.add_argument("--title", help="of the review")
    refresh = commands.add_parser("refresh", help="run notebooks and store their outputs for nbval")
    refresh.add_argument(
        "paths", type=Path, nargs="*", default=[Path()], help="notebooks or folders (default: this one)"
    )
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    # argparse cannot tell JupyterLab's option values from the folder, so `lab` reads its own words.
    passed_on = words[:1] == ["lab"] and not {"-h", "--help"} & set(words)
    arguments = _parser().parse_args(words[:1] if passed_on else words)
    from .basics.errors import InputError

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # whatever the locale, a table's names come out whole
    try:
        if arguments.command == "budget":
            _budget(arguments.file)
        elif arguments.command == "review":
            _review(arguments.files, arguments.output, arguments.title)
        elif arguments.command == "plan":
            _plan(arguments.files, arguments.order, arguments.output, arguments.title)
        else:
            from . import workspace

            if arguments.command == "lab":
                workspace.lab(words[1:])
            else:
                for line in workspace.refresh(arguments.paths):
                    print(line, flush=True)
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return 0
