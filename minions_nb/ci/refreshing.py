"""Run one notebook and store its outputs, with nothing in them that differs from run to run."""

import asyncio
import logging
import re
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import nbformat
from jupyter_client.kernelspec import NoSuchKernel
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, DeadKernelError
from nbformat import NotebookNode
from nbval.kernel import NbvalKernelspecManager
from nbval.plugin import find_comment_markers, find_metadata_tags

from ..basics.errors import InputError
from ..basics.stills import WIDGET_VIEW
from ..read.files import write_whole
from . import rules

_SILENT = logging.Logger(__name__, logging.CRITICAL)  # each failure gets a sentence of ours instead


def refresh_notebook(file: Path) -> bool:
    """Returns whether the file changed. One that does not run to its end is left as it was."""
    stored = file.read_bytes()
    try:
        notebook = nbformat.reads(stored.decode("utf-8-sig"), 4)
        cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
        before = [cell.outputs for cell in cells]
    except (ValueError, nbformat.ValidationError, AttributeError) as error:
        raise InputError(f"not a notebook: {error}") from None
    try:
        asyncio.run(_run(notebook, file.parent))
    except asyncio.CancelledError:  # by SIGTERM; after Ctrl-C, asyncio raises this itself
        raise KeyboardInterrupt from None
    notebook.metadata.pop("widgets", None)
    replacements = rules.replacements(file)
    for cell, old in zip(cells, before, strict=True):
        # A stored widget is dead. Its picture shows in its place, with no kernel.
        for output in cell.outputs:
            output.get("data", {}).pop(WIDGET_VIEW, None)
        fresh = rules.without_cache_warnings(output for output in cell.outputs if output.get("data", True))
        cell.outputs = old if _sanitised(fresh, replacements) == _sanitised(old, replacements) else fresh
    content: bytes = (nbformat.writes(notebook) + "\n").encode()
    if content == stored:
        return False
    if file.read_bytes() != stored:
        raise InputError("left as it is, because it was saved while it ran")
    write_whole(file, content)
    return True


def _sanitised(value: object, replacements: list[tuple[str, str]]) -> object:
    if isinstance(value, dict):
        return {key: _sanitised(item, replacements) for key, item in value.items()}
    if isinstance(value, list):
        return [_sanitised(item, replacements) for item in value]
    if isinstance(value, str):
        for pattern, replacement in replacements:
            value = re.sub(pattern, replacement, value)
    return value


async def _run(notebook: NotebookNode, folder: Path) -> None:
    """nbclient's own `execute` takes Ctrl-C for a dead kernel, so the kernel's life is managed here."""
    task, name = asyncio.current_task(), rules.kernel_name(notebook)
    assert task
    with suppress(RuntimeError):  # on Windows, or off the main thread
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
    manager = AsyncKernelManager(kernel_name=name, kernel_spec_manager=NbvalKernelspecManager(), log=_SILENT)
    client = NotebookClient(
        notebook, manager, record_timing=False, coalesce_streams=True, store_widget_state=False, log=_SILENT
    )
    has_finished = False
    try:
        await _start(client, manager, folder)
        await _run_cells(client)
        has_finished = True
    finally:
        if client.kc is not None:
            client.kc.stop_channels()
        if manager.has_kernel:
            await manager.shutdown_kernel(now=not has_finished)
        if task.cancelling():
            raise asyncio.CancelledError


async def _start(client: NotebookClient, manager: AsyncKernelManager, folder: Path) -> None:
    try:
        is_python = manager.kernel_spec and manager.kernel_spec.language == "python"
        await manager.start_kernel(
            cwd=str(folder),
            extra_arguments=["--HistoryManager.hist_file=:memory:"] if is_python else [],
            stderr=subprocess.DEVNULL,
        )
        kernel = await client.async_start_new_kernel_client()
    except NoSuchKernel:
        raise InputError(f"left as it was, because there is no kernel {manager.kernel_name!r}") from None
    except RuntimeError as error:
        raise InputError(f"left as it was, because its kernel did not start: {error}") from None
    if info := await client.async_wait_for_reply(kernel.kernel_info()):
        client.nb.metadata["language_info"] = info["content"]["language_info"]


async def _run_cells(client: NotebookClient) -> None:
    """Code cells are numbered from 1, as JupyterLab numbers them in a Run All."""
    client.reset_execution_trackers()
    cells = [(index, cell) for index, cell in enumerate(client.nb.cells) if cell.cell_type == "code"]
    for number, (index, cell) in enumerate(cells, 1):
        marks = dict([*find_metadata_tags(cell.metadata), *find_comment_markers(cell.source)])
        if marks.get("skip"):
            continue
        client.allow_errors = marks.get("check_exception", False)
        first_line = cell.source.strip().partition("\n")[0]
        where = f"code cell {number} (`{first_line:.80}`)"
        try:
            await client.async_execute_cell(cell, index, execution_count=client.code_cells_executed + 1)
        except CellExecutionError as error:
            raise InputError(
                f"left as it was, because {where} raised {error.ename}: {error.evalue}"
            ) from None
        except DeadKernelError:
            raise InputError(f"left as it was, because the kernel died in {where}") from None
