"""Whether any assignment of bundles to nodes exists, as an integer program."""

from collections import defaultdict

import numpy as np
from scipy import optimize, sparse

from .scheduler import UNIT, Request, device_sizes

_MOST_VARIABLES = 200_000  # past this the solver would overrun its time limit just reading the problem
_INFEASIBLE = 2


def any_fit(request: Request, time_limit_seconds: float) -> bool | None:
    """True or False, exactly; None if the solver ran out of time."""
    kinds, counts = np.unique(request.asked, axis=0, return_counts=True)
    # No more nodes of one shape can be used than there are bundles, or than one for STRICT_PACK.
    shapes, repeats = np.unique(request.capacity.T, axis=0, return_counts=True)
    one_node = request.strategy == "STRICT_PACK"
    if one_node:
        shapes, repeats = shapes[roomy := (shapes >= counts @ kinds).all(axis=1)], repeats[roomy]
    nodes = np.repeat(shapes, np.minimum(repeats, 1 if one_node else counts.sum()), axis=0)
    if (counts @ kinds > nodes.sum(axis=0)).any() or not len(nodes):
        return False
    if len(kinds) * len(nodes) > _MOST_VARIABLES:
        return None

    uppers: list[float] = []
    rows: dict[object, dict[int, float]] = defaultdict(dict)
    limits: dict[object, tuple[float, float]] = {}

    def variable(upper: float, terms: dict[object, float]) -> int:
        for row, coefficient in terms.items():
            rows[row][len(uppers)] = coefficient
        uppers.append(upper)
        return len(uppers) - 1

    for k, count in enumerate(counts):
        limits["placed", k] = count, count
    limits["one node"] = 0, 1
    for n, node in enumerate(nodes):
        for r, capacity in enumerate(node):
            limits["capacity", n, r] = 0, capacity
        limits["alone", n] = 0, 1 if request.strategy == "STRICT_SPREAD" else np.inf
        if one_node:
            limits["all here", n] = 0, 0
            variable(1, {("all here", n): -counts.sum(), "one node": 1})
        for k, kind in enumerate(kinds):
            if not (most := min([counts[k], *(node[kind > 0] // kind[kind > 0])])):
                continue
            terms: dict[object, float] = {("placed", k): 1, ("alone", n): 1, ("all here", n): 1}
            terms |= {("capacity", n, r): amount for r, amount in enumerate(kind) if amount}
            for r in request.device_columns:
                if not (kind[r] and node[r] > UNIT and (kinds[:, r] % UNIT).any()):
                    continue
                # Each part of a bundle goes on one device: a whole one, or its fraction of one.
                limits["parts", n, k, r], terms["parts", n, k, r] = (0, 0), -max(1, kind[r] // UNIT)
                for d, size in enumerate(device_sizes(node[r])):
                    limits["device", n, r, d] = 0, size
                    variable(
                        size // (part := min(kind[r], UNIT)),
                        {("parts", n, k, r): 1, ("device", n, r, d): part},
                    )
            variable(most, terms)
        if len(uppers) > _MOST_VARIABLES:
            return None
    if any(("placed", k) not in rows for k in range(len(kinds))):
        return False

    names = [name for name in limits if name in rows]
    entries = [(value, i, j) for i, name in enumerate(names) for j, value in rows[name].items()]
    values, i, j = np.array(entries).T
    matrix = sparse.csr_array(
        (values, (i.astype(np.int32), j.astype(np.int32))), shape=(len(names), len(uppers))
    )
    low, high = np.array([limits[name] for name in names], float).T
    scale = abs(matrix).max(axis=1).toarray().ravel()  # bytes and cores would be 10^10 apart
    result = optimize.milp(
        np.zeros(len(uppers)),
        integrality=np.ones(len(uppers), int),
        bounds=optimize.Bounds(0, uppers),
        constraints=optimize.LinearConstraint(
            sparse.diags_array(1 / scale) @ matrix, low / scale, high / scale
        ),
        options={"time_limit": time_limit_seconds},
    )
    if result.x is None:
        return False if result.status == _INFEASIBLE else None
    # The solver allows a millionth of slack, so its answer counts only if it holds without any.
    used = matrix @ np.rint(result.x)
    return True if ((low <= used) & (used <= high)).all() else None
