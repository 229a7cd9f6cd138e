"""Timing and reporting. A benchmark yields rows; nothing here passes or fails on time."""

import statistics
import subprocess
import sys
import time
import tracemalloc

import numpy as np
import pandas as pd

import minions_nb as mn
from minions_nb.deadline import memory
from minions_nb.read.files import STARTER

FOUR = mn.read_scenario(STARTER / "data/scenarios/four_macs.json")
OFFICE = mn.read_scenario(STARTER / "data/scenarios/office.toml")
# Macs, rows of a table, hours of load, and records: small, usual, and ten times that.
SIZES = (6, 1000, 1, 10**6), (200, 100_000, 24, 40 * 10**6), (2000, 10**6, 240, 400 * 10**6)


def once(work):
    memory.forget()  # or a second forecast would cost nothing
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def seconds(work, repeat=7):
    """The median of `repeat` runs, after one to warm up."""
    work()
    return statistics.median(once(work) for _ in range(repeat))


def in_turns(*works, repeat=15):
    """Each one's median, taking turns, so that all meet the same allocator and the same neighbours."""
    rounds = [[once(work) for work in works] for _ in range(repeat + 1)]
    return np.median(rounds[1:], axis=0)


def peak_bytes(work):
    """The most that Python and NumPy hold at once. Arrow's and Numba's own buffers are not seen."""
    memory.forget()
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def python(code):
    return lambda: subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)


def show(value):
    return f"{value:.3g} s" if value >= 1 else f"{value * 1000:.3g} ms"


def faster(work, ours, baseline, theirs, target):
    return work, show(ours), baseline, show(theirs), f"{theirs / ours:,.1f}x faster", target


def within(work, ours, baseline, theirs, target):
    return work, show(ours), baseline, show(theirs), f"{ours / theirs:.2f}x the time", target


def markdown(headings, rows):
    print("\n| " + " | ".join(headings) + " |\n" + "|---" * len(headings) + "|")
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def inventory(hosts, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "Computer Name": [f"mac-{number:06}" for number in range(hosts)],
            "Total RAM MB": rng.choice([8, 16, 24, 32, 36, 64, 128], hosts) * 1024,
            "Processor Type": rng.choice(["Apple M1", "Apple M2 Pro", "Apple M4", "Intel Core i7"], hosts),
            "cores": rng.choice([8, 10, 12], hosts),
            "disk_free_gb": rng.uniform(1, 900, hosts).round(1),
            "site": rng.choice(["north", "south"], hosts),
        }
    )


def office(hosts, records):
    """The example job on another fleet, two thirds of which is laptops."""
    schedules = np.where(np.arange(hosts) % 3, "Mon-Fri 18:00-08:00; Sat-Sun", "always")
    return OFFICE.replace(
        fleet=inventory(hosts, seed=5).assign(schedule=schedules), records=records, records_per_second=3
    )


def request_log(path, rows):
    moments = np.sort(np.random.default_rng(0).integers(0, 86_400 * 10**6, rows)).astype("timedelta64[us]")
    import polars

    polars.DataFrame(
        {"timestamp": np.datetime64("2026-03-02") + moments, "tokens": np.arange(rows) % 4000}
    ).write_csv(path)
    return path
