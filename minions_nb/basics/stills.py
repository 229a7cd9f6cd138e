"""A Jupyter server extension that saves an explorer as its picture.

A widget lives only as long as its kernel. If a saved notebook still names one, JupyterLab prefers it to
the picture in the same output, and shows "model not found". Other widgets are left as they are.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jupyter_server.serverapp import ServerApp

WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"
HAS_STILL = "minions_nb_still"  # in the metadata of an output that can do without its widget


def keep_stills(model: Mapping[str, Any], **_: object) -> None:
    """Jupyter calls this with each file that it is about to save."""
    if model.get("type") != "notebook":
        return
    for cell in (model.get("content") or {}).get("cells", ()):
        for output in cell.get("outputs", ()):
            if output.get("metadata", {}).get(HAS_STILL):
                output["data"].pop(WIDGET_VIEW, None)


def _load_jupyter_server_extension(server: "ServerApp") -> None:
    server.contents_manager.register_pre_save_hook(keep_stills)


def _jupyter_server_extension_points() -> list[dict[str, str]]:
    return [{"module": __name__}]
