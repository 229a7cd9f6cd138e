"""Run All on a starter notebook with only its `parameters` changed, as papermill would.

The cells run in this process, since a kernel for each of many cases would take minutes.
"""

import ast
import contextlib
import io
import json
import warnings
from dataclasses import dataclass, field
from pathlib import Path

from minions_nb.workspace import copy_starter
from tests.common import ROOT


@dataclass
class Run:
    names: dict = field(default_factory=dict)  # the notebook's variables at its end
    sections: dict = field(default_factory=dict)  # all that was shown as text, under each heading
    shown: list = field(default_factory=list)  # every value that was displayed
    warnings: list = field(default_factory=list)

    @property
    def text(self):
        return "\n".join(self.sections.values())

    def under(self, words):
        [text] = [text for heading, text in self.sections.items() if words in heading]
        return text


def cells(notebook):
    [path] = ROOT.glob(f"notebooks/{notebook}*.ipynb")
    return json.loads(path.read_bytes())["cells"]


def _run_cell(source, names):
    code = ast.parse(source)
    last = code.body.pop() if isinstance(code.body[-1], ast.Expr) else None
    exec(compile(code, "<cell>", "exec"), names)
    if last and (value := eval(compile(ast.Expression(last.value), "<cell>", "eval"), names)) is not None:
        names["display"](value)


def run(notebook, folder, lessons=False, **parameters):
    """Run the notebook whose name starts so, in a starter folder. Lessons take no input, so they can wait."""
    copy_starter(Path(folder))
    result = Run()

    def display(*values):
        for value in values:
            for method in ("_repr_png_", "_repr_html_", "_repr_mimebundle_"):
                getattr(value, method, lambda: None)()
            result.shown.append(value)
            print(value.to_string() if hasattr(value, "to_string") else repr(value))

    result.names.update(display=display, __name__="__main__")
    heading = ""
    with contextlib.chdir(Path(folder, "notebooks")), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for cell in cells(notebook):
            source = "".join(cell["source"])
            if cell["cell_type"] == "markdown":
                if "## Lessons" in source and not lessons:
                    break
                heading = next((line for line in source.splitlines()[::-1] if line.startswith("#")), heading)
                continue
            with contextlib.redirect_stdout(io.StringIO()) as output:
                _run_cell(source, result.names)
            result.sections[heading] = result.sections.get(heading, "") + output.getvalue()
            if "parameters" in cell["metadata"].get("tags", ()):
                assert parameters.keys() <= result.names.keys()
                result.names.update(parameters)
    result.warnings = [str(warning.message) for warning in caught if warning.category is UserWarning]
    return result
