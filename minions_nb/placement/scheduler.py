"""Ray's bundle scheduler: largest bundle first, onto the roomiest node, with no second try."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .config import DEVICES

UNIT = 10_000  # Ray counts resources in ten-thousandths, truncated


@dataclass(frozen=True)
class Request:
    """Bundles and nodes as whole numbers of Ray's units. Floats hold them, as memory can pass int64."""

    resources: tuple[str, ...]  # in the order that sorts bundles
    asked: NDArray[np.float64]  # bundle by resource
    capacity: NDArray[np.float64]  # resource by node
    strategy: str

    @property
    def device_columns(self) -> list[int]:
        return [column for column, name in enumerate(self.resources) if name in DEVICES]


class Cluster:
    """What is free on each node, as groups are placed one after another."""

    def __init__(self, request: Request) -> None:
        self.request, self.free = request, request.capacity.copy()
        self.stuck: tuple[int, int | None] = 0, None  # the bundle that failed, and the node whose devices did
        self._devices: dict[tuple[int, int], list[float]] = {}
        self._order = np.lexsort(-request.asked.T[::-1])

    def place(self) -> list[int] | None:
        """A node for each bundle, or None where Ray would leave the group pending."""
        nodes = self._on_one_node() if self.request.strategy == "STRICT_PACK" else self._largest_first()
        return nodes if nodes is not None and self._assign_devices(nodes) else None

    def _on_one_node(self) -> list[int] | None:
        total = self.request.asked.sum(axis=0)
        node = self._best(total, allowed=np.ones(self.free.shape[1], bool))
        if node is None:
            return None
        self.free[:, node] -= total
        return [node] * len(self.request.asked)

    def _largest_first(self) -> list[int] | None:
        asked, strategy = self.request.asked, self.request.strategy
        nodes = np.full(len(asked), -1)
        unused = np.ones(self.free.shape[1], bool)
        for position, bundle in enumerate(self._order):
            if nodes[bundle] >= 0:
                continue
            node = self._best(asked[bundle], unused)
            if node is None and strategy == "SPREAD":
                node = self._best(asked[bundle], ~unused)
            if node is None:
                self.stuck = int(bundle), None
                return None
            unused[node] = False
            # PACK fills the node with whatever else fits. The others put only this bundle there.
            joining = self._order[position:] if strategy == "PACK" else self._order[position : position + 1]
            joining = joining[nodes[joining] < 0]
            while len(joining):  # take the longest run that fits, then drop whatever no longer can
                running = np.cumsum(asked[joining], axis=0)
                taken = int((running <= self.free[:, node]).all(axis=1).sum())
                nodes[joining[:taken]] = node
                self.free[:, node] -= running[taken - 1]
                joining = joining[taken:]
                joining = joining[(asked[joining] <= self.free[:, node]).all(axis=1)]
        assignment: list[int] = nodes.tolist()
        return assignment

    def _best(self, asked: NDArray[np.float64], allowed: NDArray[np.bool_]) -> int | None:
        """The allowed node that would keep the largest share of what it has free, if any has room."""
        score, fits = np.zeros(len(allowed)), allowed.copy()
        for free, amount in zip(self.free, asked.tolist(), strict=True):
            if amount:
                fits &= free >= amount
                score += (free - amount) / np.maximum(free, amount)
        node = int(np.where(fits, score, -1).argmax())
        return node if fits[node] else None

    def _assign_devices(self, nodes: list[int]) -> bool:
        """The scheduler saw only totals. Each node now hands out devices, in the user's bundle order."""
        for column in self.request.device_columns:
            for bundle, (node, amount) in enumerate(
                zip(nodes, self.request.asked[:, column].tolist(), strict=True)
            ):
                if (column, node) not in self._devices:
                    self._devices[column, node] = device_sizes(self.request.capacity[column, node])
                free = self._devices[column, node]
                for part in _device_parts(amount):
                    if not (roomy := [size for size in free if size >= part]):
                        self.stuck = bundle, node
                        return False
                    free[free.index(min(roomy))] -= part
        return True


def _device_parts(amount: float) -> list[float]:
    """What a bundle takes: whole devices, or a fraction of one."""
    if amount >= UNIT:
        return [UNIT] * int(amount // UNIT)
    return [amount] if amount > 0 else []


def device_sizes(total: float) -> list[float]:
    """A node's devices: whole ones, and then any fraction that is left."""
    whole, rest = divmod(float(total), UNIT)
    sizes = [float(UNIT)] * int(whole)
    return [*sizes, rest] if rest > 0 else sizes
