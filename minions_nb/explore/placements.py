"""The placement explorer: a group's size, shape and strategy against the map of nodes."""

from collections.abc import Mapping
from typing import get_args

from .. import plot
from ..basics import units
from ..basics.errors import located
from ..basics.fields import Field
from ..placement.config import PlacementGroupConfig, Strategy, as_config
from ..placement.groups import Nodes, Placement, as_nodes, place
from ..plot.chart import Chart
from .controls import Choice, Control, Entry, refuse_unread
from .live import Explorer
from .wording import as_html

_WORKERS = Field[int]("Tensor-parallel size", units.COUNT, positive=True, span=(1, 32))
_AMOUNTS: dict[str, Field[float]] = {
    "GPU": Field("GPU per worker", units.NUMBER, span=(0, 1)),
    "CPU": Field("CPU per worker", units.NUMBER, span=(0, 25)),
    "memory": Field("Memory per worker", units.MEMORY, span=(2**29, 2**37)),
}


class PlacementExplorer(Explorer):
    """`.config` is the group on show, and `.placement` what Ray would do with it."""

    def __init__(
        self, nodes: Nodes, config: PlacementGroupConfig, tensor_size: int, pipeline_size: int
    ) -> None:
        self._nodes = as_nodes(nodes)
        self._config, self._pipeline_size = config, pipeline_size
        controls: dict[str, Control] = {}
        if config.bundle_per_worker:
            bundle = config.bundle_per_worker.model_dump()
            controls = {name: Entry(field, bundle.get(name, 0)) for name, field in _AMOUNTS.items()}
            controls["tensor_parallel_size"] = Entry(_WORKERS, tensor_size)
        strategies = {name: name for name in get_args(Strategy)}
        controls["strategy"] = Choice("Strategy", strategies, config.strategy)
        super().__init__(controls, sheet=("Python code", lambda: as_html(self.code, "pre")))

    @property
    def config(self) -> PlacementGroupConfig:
        refuse_unread(self.changes)
        fields = self._config.model_dump(exclude_unset=True) | {"strategy": self.controls["strategy"].value}
        for name in _AMOUNTS.keys() & self.changes:
            with located(name):
                fields["bundle_per_worker"][name] = _AMOUNTS[name].number(self.changes[name] or 0)
        return as_config(fields)

    @property
    def placement(self) -> Placement:
        size = self.controls["tensor_parallel_size"].value if self._config.bundle_per_worker else 1
        return place(self._nodes, self.config, size, self._pipeline_size, time_limit_seconds=1)

    @property
    def code(self) -> str:
        """The inputs on show as Python, to paste into a cell."""
        lines = [f"config = {self.config.model_dump(exclude_none=True)!r}"]
        if self._config.bundle_per_worker:
            lines.append(f"tensor_parallel_size = {self.controls['tensor_parallel_size'].value!r}")
        return "\n".join(lines)

    def make_chart(self) -> Chart:
        return plot.placement(self.placement)


def placement(
    nodes: Nodes,
    config: PlacementGroupConfig | Mapping[str, object],
    tensor_parallel_size: int = 1,
    pipeline_parallel_size: int = 1,
) -> PlacementExplorer:
    """What `place` predicts, with a choice of strategy and, for a `bundle_per_worker`, sliders."""
    return PlacementExplorer(nodes, as_config(config), tensor_parallel_size, pipeline_parallel_size)
