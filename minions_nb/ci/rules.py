"""What `refresh` and nbval must agree on: the kernel, and what in an output does not count."""

import re
from collections.abc import Iterable
from pathlib import Path

from jupyter_client.kernelspec import find_kernel_specs
from nbformat import NotebookNode
from nbval.kernel import CURRENT_ENV_KERNEL_NAME
from nbval.plugin import get_sanitize_patterns

from ..read.files import STARTER

_RULES_FILE = "nbval.cfg"
# matplotlib's own lines about its cache folder, which tell of the machine and not of the notebook.
_CACHE_WARNINGS = re.compile(
    r"(?m)^(?:WARNING:matplotlib[\w.]*:)?(?:"
    r"Matplotlib created a temporary (?:config/)?cache directory .*"
    r"|Matplotlib is building the font cache.*"
    r"|Could not save font_manager cache .*"
    r")$\n?"
)
# It says this of the folder just before it makes a temporary one. Other programs might say it too.
_CAUSE = re.compile(
    r"(?m)^.*(?:mkdir -p failed for path .*|is not a writable directory)\n(?=.*Matplotlib created a temp)"
)


def kernel_name(notebook: NotebookNode) -> str:
    """The notebook's own kernel if this machine has it, and otherwise the Python that is running."""
    spec = notebook.metadata.get("kernelspec", {})
    name: str = spec.get("name", "python3").lower()
    is_python = spec.get("language", "python").lower() == "python"
    # Every environment has a python3, so that name does not say which.
    if is_python and (name == "python3" or name not in find_kernel_specs()):
        return str(CURRENT_ENV_KERNEL_NAME)
    return name


def replacements(notebook_file: Path) -> list[tuple[str, str]]:
    """Patterns for what differs on every run: from the nearest nbval.cfg, or else from the kit's."""
    folders = [*notebook_file.resolve().parents, STARTER / "notebooks"]
    file = next(folder / _RULES_FILE for folder in folders if (folder / _RULES_FILE).is_file())
    return list(get_sanitize_patterns(file.read_text(encoding="utf-8")))


def without_cache_warnings(outputs: Iterable[NotebookNode]) -> list[NotebookNode]:
    kept = []
    for output in outputs:
        if output.output_type != "stream" or output.name != "stderr":
            kept.append(output)
        elif text := _CACHE_WARNINGS.sub("", _CAUSE.sub("", output.text)):
            kept.append(NotebookNode(output, text=text))
    return kept
