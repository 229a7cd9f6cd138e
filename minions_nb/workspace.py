"""A folder of notebooks: start one, open it in JupyterLab, and refresh its stored outputs."""

import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from .basics.errors import InputError, located
from .basics.progress import WIDGET_VIEW
from .read.files import INSTALLED, STARTER, write_whole

DEFAULT_FOLDER = Path("minions-notebooks")
FIRST_NOTEBOOK = "notebooks/01_budget.ipynb"
SANITISE_FILE = "nbval.cfg"


def _visible(folder: Path, pattern: str) -> Iterator[Path]:
    for path in sorted(folder.rglob(pattern)):
        if path.is_file() and not any(
            part.startswith((".", "__")) for part in path.relative_to(folder).parts
        ):
            yield path


def copy_starter(folder: Path) -> None:
    """Copy the starter notebooks and data. No file is ever overwritten."""
    for source in (*_visible(STARTER / "notebooks", "*"), *_visible(STARTER / "data", "*")):
        target = folder / source.relative_to(STARTER)
        if "out" not in source.relative_to(STARTER).parts and not (target.exists() or target.is_symlink()):
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, target)


def lab(arguments: Sequence[str]) -> None:
    """Open a folder in JupyterLab. Every argument but the folder is JupyterLab's."""
    from jupyterlab.labapp import LabApp

    options, folder = list(arguments), STARTER if not INSTALLED else DEFAULT_FOLDER
    flags = {f"-{'-' * (len(name) > 1)}{name}" for name in LabApp.flags}
    for position, (before, word) in enumerate(zip(["", *arguments], arguments, strict=False)):
        if not word.startswith("-") and (not before.startswith("-") or "=" in before or before in flags):
            folder = Path(options.pop(position)).expanduser()
            break
    if folder.resolve() != STARTER:
        copy_starter(folder)
    ours = {
        "ServerApp.root_dir": (folder.resolve(), r"root_dir|notebook.dir"),
        "LabApp.default_url": (f"/lab/tree/{FIRST_NOTEBOOK}", r"default_url"),
    }
    defaults = [
        f"--{name}={value}"
        for name, (value, theirs) in ours.items()
        if not re.search(theirs, " ".join(options))
    ]
    LabApp.launch_instance([*defaults, *options])


def refresh(paths: Sequence[Path]) -> Iterator[str]:
    """Run notebooks and store their outputs, with nothing in them that differs from run to run."""
    files = [file for path in paths for file in (_visible(path, "*.ipynb") if path.is_dir() else [path])]
    if not files:
        raise InputError("no notebooks found")
    for file in files:
        with located(file):
            yield f"{'refreshed' if _refresh(file) else 'unchanged'} {file}"


def _refresh(file: Path) -> bool:
    import nbclient
    import nbformat
    from nbval.plugin import get_sanitize_patterns

    stored = file.read_bytes()
    try:
        notebook: Any = nbformat.reads(stored.decode(), 4)
    except (ValueError, nbformat.ValidationError, AttributeError) as error:
        raise InputError(f"not a notebook: {error}") from None
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    before = [cell.outputs for cell in cells]
    client = nbclient.NotebookClient(
        notebook,
        resources={"metadata": {"path": str(file.parent)}},
        record_timing=False,
        coalesce_streams=True,
        store_widget_state=False,
        skip_cells_with_tag="nbval-skip",
        extra_arguments=["--IPKernelApp.log_level=ERROR"],
    )
    try:
        client.execute()
    except nbclient.exceptions.CellExecutionError as error:
        raise InputError(f"left as it was, because a cell raised {error.ename}: {error.evalue}") from None
    notebook.metadata.pop("widgets", None)
    rules = file.with_name(SANITISE_FILE)
    patterns = get_sanitize_patterns(rules.read_text(encoding="utf-8")) if rules.exists() else []

    def sanitised(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: sanitised(item) for key, item in value.items()}
        for pattern, replacement in patterns if isinstance(value, str) else ():
            value = re.sub(pattern, replacement, value)
        return list(map(sanitised, value)) if isinstance(value, list) else value

    for cell, old in zip(cells, before, strict=True):
        # A stored widget is dead. Its picture shows in its place, with no kernel.
        for output in cell.outputs:
            output.get("data", {}).pop(WIDGET_VIEW, None)
        fresh = [output for output in cell.outputs if output.get("data", True)]
        cell.outputs = old if sanitised(fresh) == sanitised(old) else fresh
    content: bytes = (nbformat.writes(notebook) + "\n").encode()
    if content != stored:
        write_whole(file, content)
    return content != stored
