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


def _loads(folder):
    if folder:
        with warnings.catch_warnings(action="ignore"):
            yield "Azure LLM, code", mn.read_load(folder / "AzureLLMInferenceTrace_code.csv")
            yield "The same, per minute", mn.read_load(folder / "grafana_raw.csv")
            yield "Mooncake", mn.read_load(folder / "mooncake_synthetic_trace.jsonl", time_unit="ms")
            yield "NAB load balancer", mn.read_load(folder / "nab_elb_request_count_8c0756.csv", 5, "count")
            yield "NAB taxi", mn.read_load(folder / "nab_nyc_taxi.csv", 5, "count")
    yield "Synthetic daily", mn.loads.daily(2, 22, "2d", seed=11)
    yield "Synthetic bursts", mn.loads.burst(3, 22, "8h", seed=12)
    yield (
        "Synthetic square wave",
        mn.loads.burst(6, 22, "12h", every_seconds="2h", lasting_seconds="1h", seed=13),
    )
    yield "Synthetic spikes", mn.loads.burst(1, 22, "6h", every_seconds=900, lasting_seconds=60, seed=14)
    yield (
        "Synthetic on and off",
        mn.loads.burst(0, 22, "8h", every_seconds="1h", lasting_seconds=600, seed=15),
    )


def policies(options):
    """Idle replica-hours (and p95 wait) on the second half of each load, after tuning on the first."""
    kinds, tuned, untuned, ratios = (mn.PID, mn.NvIngestPID, mn.HPA, mn.Fixed), [], [], {}

    def cell(row):
        wait = row.p95_wait_seconds
        return f"{row.idle_replica_hours:,.2f} ({wait:.0f} s{', misses' if wait > 60 else ''})"

    for name, raw in _loads(options.traces):
        load = raw * (48 * 0.5 * 60 / raw.resample("60s", origin="start").sum().max())
        seen, unseen = load.iloc[: len(load) // 2], load.iloc[len(load) // 2 :]
        scores = list(
            mn.compare(unseen, STAGE, [mn.tune(seen, STAGE, kind, 60).best for kind in kinds]).itertuples()
        )
        peer = min(
            (row.idle_replica_hours for row in scores[1:] if row.p95_wait_seconds <= 60), default=math.nan
        )
        ratios[name] = scores[0].idle_replica_hours / peer
        tuned.append((name, *map(cell, scores), f"{ratios[name]:.2f}"))
        ours, theirs = mn.compare(load, STAGE, [mn.PID(), mn.NvIngestPID()]).itertuples()
        untuned.append(
            (
                name,
                cell(ours),
                cell(theirs),
                f"{ours.idle_replica_hours / theirs.idle_replica_hours:.3f}",
                ours.limit_breaches,
            )
        )
    public = [ratio for name, ratio in ratios.items() if not name.startswith("Synthetic")]
    for name, values in (("all", list(ratios.values())), ("public traces", public)):
        if values:
            tuned.append(
                (f"Geometric mean, {name}", "", "", "", "", f"{np.exp(np.nanmean(np.log(values))):.2f}")
            )
    markdown(["Load", *(f"`{kind.__name__}`" for kind in kinds), "PID / best peer that holds"], tuned)
    markdown(["Load", "`PID()`", "`NvIngestPID()`", "Ratio", "PID's breaches"], untuned)
