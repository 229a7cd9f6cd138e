"""nbval's notebook and cell, held to the same rules as `refresh`."""

from collections.abc import Iterator
from typing import Any

import pytest
from nbformat import NotebookNode
from nbval.kernel import RunningKernel
from nbval.plugin import IPyNbCell, IPyNbFile

from . import rules


class Cell(IPyNbCell):  # type: ignore[misc]
    def runtest(self) -> None:
        """nbval looks for an error among the outputs, where an unknown `%magic` leaves none."""
        super().runtest()
        reply = self.parent.reply
        if reply.get("status") == "error" and not self.options["check_exception"]:
            self.raise_cell_error(f"Cell execution stopped at {reply['ename']}: {reply['evalue']}")

    def compare_outputs(self, test: list[NotebookNode], ref: list[NotebookNode]) -> bool:
        return bool(super().compare_outputs(*map(rules.without_cache_warnings, (test, ref))))


class Notebook(IPyNbFile):  # type: ignore[misc]
    """`reply` is the kernel's answer to the last cell."""

    kernel: RunningKernel

    def collect(self) -> Iterator[Cell]:
        for one in super().collect():
            yield Cell.from_parent(
                self, name=one.name, cell_num=one.cell_num, cell=one.cell, options=one.options
            )

    def setup(self) -> None:
        self.nb.metadata["kernelspec"] = {"name": rules.kernel_name(self.nb)}  # nbval's options overrule it
        super().setup()
        if not self.get_sanitize_files():
            self.sanitize_patterns.update(rules.replacements(self.path))
        self.reply: dict[str, Any] = {}
        receive = self.kernel.get_message

        def keep_reply(stream: str, timeout: float | None = None) -> object:
            message = receive(stream, timeout)
            if message["msg_type"] == "execute_reply":
                self.reply = message["content"]
            return message

        self.kernel.get_message = keep_reply


def checked(collector: pytest.Collector) -> pytest.Collector:
    if type(collector) is not IPyNbFile:
        return collector
    notebook: pytest.Collector = Notebook.from_parent(collector.parent, path=collector.path)
    return notebook
