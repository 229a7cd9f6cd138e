"""Whether any assignment of bundles to nodes exists, as an integer program."""

from collections import defaultdict
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, sparse

from .scheduler import UNIT, Request, device_sizes

_MOST_VARIABLES = 200_000  # past this the solver would overrun its time limit just reading the problem
_INFEASIBLE = 2  # SciPy's status code

_Amounts: TypeAlias = NDArray[np.float64]
_Row: TypeAlias = tuple[str | int, ...]  # a constraint's name, and what it applies to


class _Program:
    """Whole-number variables from 0 up, and named constraints on their weighted sums."""

    def __init__(self) -> None:
        self.uppers: list[float] = []
        self.terms: dict[_Row, dict[int, float]] = defaultdict(dict)
        self.limits: dict[_Row, tuple[float, float]] = {}  # a sum with no entry here is free

    def add_variable(self, upper: float, weights: dict[_Row, float]) -> None:
        for row, weight in weights.items():
            self.terms[row][len(self.uppers)] = weight
        self.uppers.append(upper)

    def feasible(self, time_limit_seconds: float) -> bool | None:
        rows = [row for row in self.limits if row in self.terms]
        entries = [(weight, i, j) for i, row in enumerate(rows) for j, weight in self.terms[row].items()]
        weights, i, j = np.array(entries).T
        size = len(self.uppers)
        matrix = sparse.csr_array(
            (weights, (i.astype(np.int32), j.astype(np.int32))), shape=(len(rows), size)
        )
        low, high = np.array([self.limits[row] for row in rows], float).T
        scale = abs(matrix).max(axis=1).toarray().ravel()  # bytes and cores would be 10^10 apart
        scaled = sparse.diags_array(1 / scale) @ matrix
        result = optimize.milp(
            np.zeros(size),
            integrality=np.ones(size, int),
            bounds=optimize.Bounds(0, self.uppers),
            constraints=optimize.LinearConstraint(scaled, low / scale, high / scale),
            options={"time_limit": time_limit_seconds},
        )
        if result.x is None:
            return False if result.status == _INFEASIBLE else None
        # The solver allows a millionth of slack, so its answer counts only if it holds without any.
        used = matrix @ np.rint(result.x)
        return True if ((low <= used) & (used <= high)).all() else None


def any_fit(request: Request, time_limit_seconds: float) -> bool | None:
    """True or False, exactly; None if the solver ran out of time."""
    kinds, counts = np.unique(request.asked, axis=0, return_counts=True)
    nodes = _useful_nodes(request)
    if not len(nodes) or (request.asked.sum(axis=0) > nodes.sum(axis=0)).any():
        return False
    if len(kinds) * len(nodes) > _MOST_VARIABLES:
        return None
    program = _Program()
    for kind, count in enumerate(counts):
        program.limits["placed", kind] = count, count
    program.limits["one node",] = 0, 1
    for node, capacity in enumerate(nodes):
        _add_node(program, request, node, capacity, kinds, counts)
        if len(program.uppers) > _MOST_VARIABLES:
            return None
    if any(("placed", kind) not in program.terms for kind in range(len(kinds))):
        return False  # some bundle fits on no node
    return program.feasible(time_limit_seconds)


def _useful_nodes(request: Request) -> _Amounts:
    """Node by resource, with no more nodes of one shape than the group could use."""
    shapes, repeats = np.unique(request.capacity.T, axis=0, return_counts=True)
    if request.strategy == "STRICT_PACK":
        roomy: _Amounts = shapes[(shapes >= request.asked.sum(axis=0)).all(axis=1)]
        return roomy
    return np.repeat(shapes, np.minimum(repeats, len(request.asked)), axis=0)


def _add_node(
    program: _Program,
    request: Request,
    node: int,
    capacity: _Amounts,
    kinds: _Amounts,
    counts: NDArray[np.intp],
) -> None:
    """A variable for each kind of bundle: how many of them go on this node."""
    for resource, amount in enumerate(capacity):
        program.limits["capacity", node, resource] = 0, amount
    program.limits["alone", node] = 0, 1 if request.strategy == "STRICT_SPREAD" else np.inf
    if request.strategy == "STRICT_PACK":  # the node takes every bundle or none
        program.limits["all here", node] = 0, 0
        program.add_variable(1, {("all here", node): -counts.sum(), ("one node",): 1})
    for kind, asked in enumerate(kinds):
        most = min([counts[kind], *(capacity[asked > 0] // asked[asked > 0])])
        if not most:
            continue
        weights: dict[_Row, float] = {("placed", kind): 1, ("alone", node): 1, ("all here", node): 1}
        weights |= {("capacity", node, resource): amount for resource, amount in enumerate(asked) if amount}
        for resource in request.device_columns:
            # The node's total is enough to go by, unless fractions must share out several devices.
            if asked[resource] and capacity[resource] > UNIT and (kinds[:, resource] % UNIT).any():
                parts: _Row = ("parts", node, kind, resource)
                program.limits[parts] = 0, 0
                weights[parts] = -max(1, asked[resource] // UNIT)
                # Each part of a bundle goes on one device: a whole one, or its fraction of one.
                part = min(asked[resource], UNIT)
                for device, size in enumerate(device_sizes(capacity[resource])):
                    program.limits["device", node, resource, device] = 0, size
                    program.add_variable(size // part, {parts: 1, ("device", node, resource, device): part})
        program.add_variable(most, weights)
