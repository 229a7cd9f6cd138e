"""Sweeps, fleets, placement and start-up, each against its baseline."""

import json
import runpy
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
import polars as pl

import minions_nb as mn

from .measure import FOUR, OFFICE, faster, in_turns, inventory, once, peak_bytes, python, seconds, within

AXES = {
    "records": np.arange(1, 101) * 100_000,
    "vector_dimensions": np.arange(1, 51) * 64,
    "cached_workers": np.arange(5),
    "shared_bytes_per_second": np.arange(1, 41) * 12_500_000,
}
LABELS = ["problem", "held"]
BOUND = "shared_transfer_lower_bound_seconds"


def _columns(c, constant):
    """The result columns from a table's own arithmetic."""
    model = (4 - c("cached_workers")) * FOUR.model_download_bytes
    inputs, outputs = c("records") * FOUR.input_bytes_per_record, c("records") * c("vector_dimensions") * 4
    dataset = inputs + outputs
    total = dataset + model
    return {
        "usable_workers": constant(4),
        "fits": constant(True),
        "required_memory_bytes_per_worker": constant(6 * 10**9),
        "min_headroom_bytes": constant(2 * 10**9),
        "model_transfer_bytes": model,
        "input_bytes": inputs,
        "raw_output_bytes": outputs,
        "dataset_transfer_bytes": dataset,
        "total_transfer_bytes": total,
        BOUND: total / c("shared_bytes_per_second"),
    }


def _with_problem(frame):
    codes = np.zeros(len(frame), np.int8)
    return frame.assign(**{name: pd.Categorical.from_codes(codes, ["none"]) for name in LABELS})


def plain_pandas():
    frame = pd.MultiIndex.from_product(list(AXES.values()), names=list(AXES)).to_frame(index=False)
    return _with_problem(frame.assign(**_columns(frame.__getitem__, lambda value: value)))


def polars():
    frames = [pl.LazyFrame({name: values}) for name, values in AXES.items()]
    for other in frames[1:]:
        frames[0] = frames[0].join(other, how="cross", maintain_order="left_right")
    columns = _columns(pl.col, lambda value: pl.lit(value, pl.Boolean if value is True else pl.Int64))
    return _with_problem(frames[0].with_columns(**columns).collect().to_pandas())


def sweeps(options):
    def ours():
        return mn.sweep(FOUR, **AXES)

    grid, work = ours(), "Sweep of 1M rows"
    time = seconds(ours, 21)
    fields = json.loads(FOUR.as_json())
    calculate = runpy.run_path(options.calculator)["calculate"] if options.calculator else mn.calculate
    rows = [
        fields | dict(zip(AXES, row, strict=True)) for row in product(*(a.tolist() for a in AXES.values()))
    ][::20]
    np.testing.assert_allclose([float(calculate(row)[BOUND]) for row in rows], grid[BOUND][::20], rtol=1e-15)

    def loop():
        for row in rows:
            calculate(row)

    whose = "the standalone calculator" if options.calculator else "`mn.calculate`"
    yield faster(work, time, f"a loop over {whose} (every 20th row, times 20)", 20 * seconds(loop, 3), "200x")
    for name, peer, target in (
        ("plain pandas", plain_pandas, "2x"),
        ("a Polars cross join, to pandas", polars, "faster; aim 2x"),
    ):
        pd.testing.assert_frame_equal(peer().drop(columns=LABELS), grid.drop(columns=LABELS))
        time, theirs = in_turns(ours, peer, repeat=31)
        yield faster(work, time, name, theirs, target)
    yield _memory(ours)


def finishes(options):
    grids = {
        "records, rates, link and Macs": {
            "records": np.arange(1, 101) * 10**6,
            "throughput_scale": np.geomspace(0.25, 4, 25),
            "shared_bytes_per_second": np.geomspace(1e6, 1e9, 20),
            "workers": np.arange(1, 21) * 6,
        },
        "no two rows with the same Macs' pace": {
            "vector_dimensions": np.arange(1, 101) * 32,
            "shared_bytes_per_second": np.geomspace(1e6, 1e9, 100),
            "model_download_bytes": np.arange(1, 101) * 2 * 10**8,
        },
    }
    for name, axes in grids.items():
        # Without a throughput, rates cannot be an axis; another of the same length stands in.
        plain = {"input_bytes_per_record" if a == "throughput_scale" else a: axes[a] for a in axes}
        if "input_bytes_per_record" in plain:
            plain["input_bytes_per_record"] = np.arange(25) * 100
        finish = partial(mn.sweep, OFFICE, **axes)
        ours, bound = in_turns(
            finish, partial(mn.sweep, OFFICE.replace(records_per_second=None), **plain), repeat=7
        )
        yield within(f"1M earliest finishes on 120 Macs: {name}", ours, "the bound alone", bound, "20x")
        yield _memory(finish)


def _memory(sweep):
    peak, size = peak_bytes(sweep), sweep().memory_usage().sum()
    return (
        "Its peak memory",
        f"{peak / 1e6:.0f} MB",
        "the frame returned",
        f"{size / 1e6:.0f} MB",
        f"{peak / size:.2f}x",
        "1.5x",
    )


def fleets(options):
    inventory(100_000).to_csv(path := options.scratch / "hosts.csv", index=False)
    assert len(mn.read_fleet(path)) == 100_000
    ours, bare = in_turns(lambda: mn.read_fleet(path), lambda: pd.read_csv(path))
    yield within("`read_fleet`, 100,000 hosts", ours, "`pd.read_csv`", bare, "5x")

    axes = {
        "model_resident_bytes": np.arange(1, 101) * 2**29,
        "model_download_bytes": np.arange(1, 101) * 10**9,
        "records": AXES["records"],
    }
    large, small = (FOUR.replace(fleet=inventory(hosts), cached_workers=None) for hosts in (5000, 4))
    ours, few = in_turns(lambda: mn.sweep(large, **axes), lambda: mn.sweep(small, **axes))
    yield within("Sweep of 1M rows over 5,000 hosts", ours, "the same over 4 hosts", few, "2x")

    rng = np.random.default_rng(0)
    nodes = [{"CPU": int(cores), "GPU": 1, "memory": 2**34} for cores in rng.integers(8, 25, 1000)]
    bundles = [{"CPU": float(cores), "GPU": 0.5, "memory": 2**32} for cores in rng.uniform(1, 8, 1000)]
    configs = [
        {"bundles": bundles, "strategy": name} for name in ("PACK", "SPREAD", "STRICT_PACK", "STRICT_SPREAD")
    ]
    slowest = max(seconds(lambda config=config: mn.place(nodes, config).placed, 3) for config in configs)
    importing = seconds(python("import pandas")) - seconds(python("pass"))
    yield within(
        "`place`, 1,000 bundles on 1,000 nodes, slowest strategy",
        slowest,
        "importing pandas",
        importing,
        "under 1x",
    )


def start_up(options):
    once(python("import minions_nb"))
    pandas = seconds(python("import pandas"))
    yield within(
        "`import minions_nb`", seconds(python("import minions_nb")), "`import pandas`", pandas, "1.5x"
    )
    first = seconds(python("import minions_nb as mn; mn.Scenario, mn.sweep"))
    yield within("The same, with `Scenario` and `sweep` loaded", first, "`import pandas`", pandas, "1.5x")
