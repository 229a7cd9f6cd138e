"""A folder of notebooks: start one, open it in JupyterLab, and refresh its stored outputs."""

import re
import shutil
import sys
from collections.abc import Iterator, Sequence
from importlib import import_module
from pathlib import Path
from urllib.parse import quote

from .basics.errors import InputError, refuse
from .read.files import INSTALLED, STARTER, write_whole

DEFAULT_FOLDER = Path("minions-notebooks")
RECORD = ".minions-nb-starter"
_RECORD_HEADING = "# The starter files that this folder has been given. Delete a line to get that file again."
# Release 0.1.0 gave a folder these, and kept no record.
_FIRST_RELEASE = frozenset(
    {
        "notebooks/01_budget.ipynb",
        "notebooks/02_sweeps.ipynb",
        "notebooks/03_scaling.ipynb",
        "notebooks/04_review.ipynb",
        "notebooks/05_fleet.ipynb",
        "notebooks/06_placement.ipynb",
        "notebooks/07_autoscalers.ipynb",
        "notebooks/08_deadline.ipynb",
        "notebooks/conftest.py",
        "notebooks/nbval.cfg",
        "data/README.md",
        "data/models.csv",
        "data/fleets/synthetic_office.csv",
        "data/loads/synthetic_traffic.csv",
        "data/scenarios/four_macs.json",
        "data/scenarios/office.toml",
        "data/scenarios/what_ifs.csv",
    }
)
_BY_CHANCE = 3  # so many of those names, such as conftest.py, may be in a folder that never had the kit


def _visible(folder: Path, pattern: str) -> Iterator[Path]:
    for path in sorted(folder.rglob(pattern)):
        if path.is_file() and not any(
            part.startswith((".", "__")) for part in path.relative_to(folder).parts
        ):
            yield path


def _given_before(folder: Path) -> set[str]:
    if (folder / RECORD).is_file():
        lines = (folder / RECORD).read_text(encoding="utf-8-sig").splitlines()
        return {line.strip() for line in lines if line.strip() and not line.startswith("#")}
    present = sum((folder / name).exists() for name in _FIRST_RELEASE)
    return set(_FIRST_RELEASE) if present > _BY_CHANCE else set()


def copy_starter(folder: Path) -> None:
    """Copy each starter file once, so that one that the user deleted stays deleted. None is overwritten."""
    sources = (*_visible(STARTER / "notebooks", "*"), *_visible(STARTER / "data", "*"))
    names = {source.relative_to(STARTER).as_posix() for source in sources}
    given = _given_before(folder)
    new = {name for name in names - given if "out" not in name.split("/")}
    for name in sorted(new):
        target = folder / name
        if not (target.exists() or target.is_symlink()):
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(STARTER / name, target)
    if new:
        write_whole(folder / RECORD, "\n".join([_RECORD_HEADING, *sorted(given | new), ""]).encode())


def _load_jsonschema_quickly() -> None:
    """Jupyter loads it, and it would spend a second on a parser of IRIs, which no schema of Jupyter's has."""
    if (name := "rfc3987_syntax") not in sys.modules:
        sys.modules[name] = None  # type: ignore[assignment]  # Python's way to say that a module is missing
        try:
            import_module("jsonschema")
        finally:
            del sys.modules[name]


def lab(arguments: Sequence[str]) -> None:
    """Open a folder in JupyterLab. Every argument but the folder is JupyterLab's."""
    _load_jsonschema_quickly()
    from jupyterlab.labapp import LabApp

    options, folder = list(arguments), STARTER if not INSTALLED else DEFAULT_FOLDER
    flags = {f"-{'-' * (len(name) > 1)}{name}" for name in LabApp.flags}
    for position, (before, word) in enumerate(zip(["", *arguments], arguments, strict=False)):
        if not word.startswith("-") and (not before.startswith("-") or "=" in before or before in flags):
            folder = Path(options.pop(position)).expanduser()
            break
    if folder.resolve() != STARTER:
        copy_starter(folder)
    first = min(folder.glob("notebooks/[!.]*.ipynb"), default=None)
    url = f"/lab/tree/notebooks/{quote(first.name)}" if first else "/lab"
    ours = {
        "ServerApp.root_dir": (folder.resolve(), r"root_dir|notebook.dir"),
        "LabApp.default_url": (url, r"default_url"),
    }
    defaults = [
        f"--{name}={value}"
        for name, (value, theirs) in ours.items()
        if not re.search(theirs, " ".join(options))
    ]
    LabApp.launch_instance([*defaults, *options])


def refresh(paths: Sequence[Path]) -> Iterator[str]:
    """Run notebooks and store their outputs. A failure is raised at the end, so that the others still run."""
    _load_jsonschema_quickly()
    from .ci.refreshing import refresh_notebook

    files = [file for path in paths for file in (_visible(path, "*.ipynb") if path.is_dir() else [path])]
    if not files:
        raise InputError("no notebooks found")
    problems = []
    for file in files:
        try:
            outcome = "refreshed" if refresh_notebook(file) else "unchanged"
        except (InputError, OSError) as error:
            outcome = "failed"
            problems.append(f"{file}: {getattr(error, 'strerror', None) or error}")
        yield f"{outcome} {file}"
    refuse(problems)
