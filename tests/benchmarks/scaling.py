"""The simulator against a Python loop around nv-ingest's controller, and policies against each other."""

import logging
import math
import sys
import types
import warnings
import zipfile
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain, product, repeat

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import minions_nb as mn

from .measure import faster, markdown, once, peak_bytes, request_log, seconds, within

STAGE = mn.Stage("embed", 0.5, 1, 64, replica_memory_bytes=2**30, startup_seconds=20)
LIMITS = mn.Limits(max_replicas=150, memory_bytes=2**40, cores=256)


def published(wheel):
    """nv-ingest's controller, loaded from its wheel, with a stand-in for its look at this machine."""
    probe = types.SimpleNamespace(get_effective_cores=lambda: LIMITS.cores, get_details=dict)
    sys.modules["nv_ingest_api.util.system.hardware_info"] = types.SimpleNamespace(
        SystemResourceProbe=lambda: probe
    )
    module = sys.modules["published"] = types.ModuleType("published")
    with zipfile.ZipFile(wheel) as archive:
        exec(
            archive.read("nv_ingest/framework/orchestration/ray/util/pipeline/pid_controller.py"),
            vars(module),
        )
    logging.disable()
    return module


def python_loop(module, load, stages, policy):
    """Replica-hours, mean wait and p95 wait by the kit's model, for records that take whole steps."""
    names = [stage.name for stage in stages]
    pid = module.PIDController(
        policy.kp, policy.ki, 0, dict.fromkeys(names, 1024), policy.target_queue_depth, 10, 0.1, 1.5
    )
    manager = module.ResourceConstraintManager(LIMITS.max_replicas, LIMITS.memory_bytes // 2**20, 0, 0)
    each = [max(1, int(stage.records_per_second)) for stage in stages]
    lines = [deque([0] * max(1, round(1 / stage.records_per_second))) for stage in stages]
    ready, (starting, queue, busy) = [1] * len(stages), ([0] * len(stages) for _ in range(3))
    alive = waited = 0
    last_starts = []
    for second, arrivals in enumerate(chain(load, repeat(0))):
        if second >= len(load) and not any(queue) and sum(busy) == lines[-1][0]:
            break  # the last record is served
        if second % 30 == 20:
            ready, starting = [a + b for a, b in zip(ready, starting, strict=True)], [0] * len(stages)
        elif second % 30 == 0:
            holding = [-(-records // size) for records, size in zip(busy, each, strict=True)]
            metrics = {
                name: {
                    "replicas": ready[i],
                    "queue_depth": queue[i],
                    "processing": holding[i],
                    "min_replicas": 1,
                    "max_replicas": 64,
                }
                for i, name in enumerate(names)
            }
            used = 1024 * sum(map(max, ready, holding))
            final = manager.apply_constraints(
                pid.calculate_initial_proposals(metrics), sum(queue) + sum(busy), used, 0
            )
            for i, name in enumerate(names):
                ready[i] = min(final[name], max(ready[i], holding[i]))
                starting[i] = final[name] - ready[i]
        for i, line in enumerate(lines):
            finished = line.popleft()
            working, waiting = busy[i] - finished, queue[i] + arrivals
            room = ready[i] * each[i] - working
            started = waiting if waiting < room else room if room > 0 else 0
            line.append(started)
            busy[i], queue[i], arrivals = working + started, waiting - started, finished
            waited += waiting - started
            alive += starting[i] + (ready[i] if room >= 0 else -(-working // each[i]))
        last_starts.append(started)
    ranks = np.linspace(0.5, sum(load) - 0.5, 4096)
    waits = np.searchsorted(np.cumsum(last_starts), ranks) - np.searchsorted(np.cumsum(load), ranks)
    return alive / 3600, waited / sum(load), np.quantile(waits, 0.95) - sum(map(len, lines[:-1]))


def simulator(options):
    if not options.nv_ingest:
        return
    module, load = published(options.nv_ingest), mn.loads.daily(2, 22)
    counts = load.astype(int).tolist()
    cold = STAGE.replace(initial_replicas=1)
    stages = [
        cold.replace(name=name, records_per_second=rate) for name, rate in (("a", 2), ("b", 0.5), ("c", 1))
    ]
    gains = product((0.01, 0.03, 0.1, 0.2), (0, 0.0001, 0.001, 0.01), (0, 10, 50, 200))
    policies = [mn.NvIngestPID(*setting, stage_costs=True) for setting in gains]
    table, theirs, loop, times = mn.compare(load, stages, policies, LIMITS), [], 0, []
    one_thread = ThreadPoolExecutor(1)
    for policy in policies:  # in turns, so that both meet the same neighbours on a shared machine
        loop += once(lambda policy=policy: theirs.append(python_loop(module, counts, stages, policy)))
        times.append(
            [once(partial(mn.compare, load, stages, policies, LIMITS, on)) for on in (None, one_thread)]
        )
    np.testing.assert_allclose(
        table[["replica_hours", "mean_wait_seconds"]], np.array(theirs)[:, :2], rtol=1e-9
    )
    ours, alone = np.median(times, axis=0)
    baseline = "a Python loop around nv-ingest's controller"
    yield faster("`compare`: 64 policies, 3 stages, a day of 1 s steps", ours, baseline, loop, "200x")
    yield faster("The same on one thread", alone, "", loop, "")
    ten = 10 * seconds(lambda: python_loop(module, counts, [STAGE], mn.NvIngestPID()))
    for kind in (mn.PID, mn.NvIngestPID):
        ours = seconds(lambda kind=kind: mn.tune(load, STAGE, kind, 60), 5)
        yield within(
            f"`tune` of `{kind.__name__}`, a day of 1 s steps", ours, "10 runs of that loop", ten, "under 1x"
        )
    many, few = (peak_bytes(lambda n=n: mn.tune(load, STAGE, mn.PID, 60, trials=n)) for n in (1280, 128))
    yield (
        "Its peak memory, 1,280 trials",
        f"{many / 1e6:.1f} MB",
        "128 trials",
        f"{few / 1e6:.1f} MB",
        f"{many / few:.2f}x",
        "no growth",
    )


def logs(options):
    path = request_log(options.scratch / "requests.csv", 5_000_000)
    assert mn.read_load(path).sum() == 5_000_000
    ours, theirs = (
        seconds(lambda: mn.read_load(path), 3),
        seconds(lambda: pd.read_csv(path, parse_dates=["timestamp"]), 3),
    )
    yield within("`read_load`, a log of 5M requests", ours, "`pd.read_csv` with dates", theirs, "3x")


def _public_loads(folder):
    """These were used in developing `PID`."""
    with warnings.catch_warnings(action="ignore"):
        return {
            "Azure LLM, code": mn.read_load(folder / "AzureLLMInferenceTrace_code.csv"),
            "Mooncake": mn.read_load(folder / "mooncake_synthetic_trace.jsonl", time_unit="ms"),
            "NAB load balancer": mn.read_load(folder / "nab_elb_request_count_8c0756.csv", 5, "count"),
            "NAB taxi, 14 days": mn.read_load(folder / "nab_nyc_taxi.csv", 5, "count").iloc[: 14 * 17_280],
        }


def _fresh_loads():
    """Shapes and seeds that were fixed before any result was seen. Do not develop a policy on them."""
    rng, blank = np.random.default_rng(2701), mn.loads.steady(0, "4d", step_seconds=5)
    hours, size = np.arange(len(blank)) / 720, len(blank)
    clock = hours % 24

    def jobs(count, mean_minutes):
        """Jobs of random sizes and lengths that arrive at random, and overlap."""
        rates = np.zeros(size)
        for start in rng.integers(size, size=count):
            rates[start : start + 1 + int(rng.exponential(12 * mean_minutes))] += rng.lognormal(1, 0.5)
        return rates

    rates = {
        "Office hours with a lunch dip": 1
        + 18 * sum(np.exp(-(((clock - at) / 1.8) ** 2)) for at in (10.5, 15)),
        "A nightly batch": 3 + 16 * ((clock > 1) & (clock < 3.5)) + 4 * ((clock > 8) & (clock < 18)),
        "Hourly jobs that tail off": 1 + 20 * np.exp(-(hours % 1) * 6),
        "A sawtooth of 3 h": 2 + 18 * (hours % 3) / 3,
        "A wandering rate": 8 * np.exp(lfilter([0.02], [1, -0.9986], rng.normal(size=size))),
        "Long jobs at random": 1 + jobs(200, 40),
        "Short jobs at random": jobs(1200, 3),
        "Nearly level": 20 + np.sin(hours * 2 * np.pi / 5),
    }
    return {name: blank + rng.poisson(5 * rate) for name, rate in rates.items()}


def _mean(ratios):
    """The geometric mean, and how many loads had no ratio because one side did not hold."""
    known = [ratio for ratio in ratios if not math.isnan(ratio)]
    mean = f"{np.exp(np.mean(np.log(known))):.2f}" if known else "none"
    return mean if len(known) == len(ratios) else f"{mean} ({len(known)} of {len(ratios)} loads)"


def _contests(loads):
    """Print replica-hours beside the least that the work needs, and then idle time."""
    names = ["PID", "HPA on queue", "HPA on utilization", "NvIngestPID", "Fixed"]
    totals, idle, ratios = [], [], []
    for name, raw in loads.items():
        load = raw * (48 * 0.5 * 60 / raw.resample("60s", origin="start").sum().max())
        contest = mn.tune_all(load, STAGE, 60)
        table, label = contest.table, name if contest.held_back is not None else f"{name} (nothing held back)"
        ours, peers = table.loc["PID"], table.drop("PID").query("holds")
        peer = peers.iloc[0] if len(peers) else None
        total, spare = (
            ours[column] / peer[column] if ours.holds and peer is not None else math.nan
            for column in ("replica_hours", "idle_replica_hours")
        )
        cells = [
            f"{r.replica_hours:,.1f}{'' if r.holds else ' (fails)'}" for r in table.loc[names].itertuples()
        ]
        totals.append((label, f"{ours.least_replica_hours:,.1f}", *cells, f"{total:.3f}"))
        cells = [
            f"{row.idle_replica_hours:,.1f} ({row.p95_wait_seconds:.0f} s, {row.reversals_per_hour:.1f})"
            if row is not None
            else ""
            for row in (ours, peer)
        ]
        idle.append((label, *cells, "none" if peer is None else peer.name, f"{spare:.2f}"))
        if contest.held_back is not None:
            ratios.append((total, spare))
        for policy, reason in table.query("not holds")["reason"].items():
            print(f"{name}, {policy}: {reason}")
    mean = "Geometric mean, where traffic was held back"
    totals.append((mean, *[""] * (1 + len(names)), _mean([total for total, _ in ratios])))
    idle.append((mean, "", "", "", _mean([spare for _, spare in ratios])))
    markdown(["Load", "The work needs", *names, "PID / best peer"], totals)
    markdown(["Load", "PID", "Best peer", "Which", "PID / best peer"], idle)


def policies(options):
    """Every policy, tuned by `tune_all` and scored on the traffic that it held back."""
    _contests(_fresh_loads())
    if options.traces:
        _contests(_public_loads(options.traces))
