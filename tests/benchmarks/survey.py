"""Time and peak memory of every public call, command and notebook: small, usual, and ten times that."""

import shutil
import subprocess
import sys
import time

import numpy as np
import pandas as pd

import minions_nb as mn
from minions_nb.read.files import STARTER

from .measure import FOUR, SIZES, inventory, markdown, office, once, peak_bytes, request_log, seconds, show


def _calls(folder, hosts, rows, hours, records):
    s = office(hosts, records)
    fleet = inventory(hosts, seed=5).assign(schedule=s.fleet["schedule"])
    fleet.to_csv(folder / "fleet.csv", index=False)
    s.save(folder / "s.toml")
    log = request_log(folder / "log.csv", rows)
    axes = {"records": np.arange(1, rows // 100 + 1), "vector_dimensions": np.arange(1, 101)}
    grid = mn.sweep(s, **axes)
    table = grid[list(axes)].assign(
        **{name: getattr(FOUR, name) for name in FOUR.given if name not in axes}
        | {"available_memory_bytes": 8e9, "workers": 4}
    )
    table.head(rows // 10).to_csv(folder / "plans.csv", index=False)
    load = mn.loads.burst(3, 19, hours * 3600, seed=5)
    stages = [mn.Stage(name, rate, 1, 64, startup_seconds=25) for name, rate in (("a", 1.7), ("b", 0.45))]
    run, result = mn.simulate(load, stages, mn.PID()), mn.forecast(s)
    ticks = pd.DataFrame(
        {
            "tick": range(hours * 120),
            "stage": "a",
            "queue_depth": 5,
            "replicas": 3,
            "processing": 3,
            "min_replicas": 1,
            "max_replicas": 9,
        }
    )
    part = s.replace(records=records // 4, setup_cost=0, rental_price_per_hour=5)
    jobs = {days: part.replace(deadline_seconds=f"{days}d") for days in (2, 4, 6)}
    config = {"bundle_per_worker": {"GPU": 0.5, "CPU": 2}}
    command = [sys.executable, "-m", "minions_nb"]
    FOUR.replace(available_memory_bytes=[8e9] * hosts).save(folder / "s.json")
    return {
        "`Scenario(fleet=)`": lambda: s.replace(fleet=fleet),
        "`read_scenario`": lambda: mn.read_scenario(folder / "s.toml"),
        "`save`": lambda: s.save(folder / "s.toml"),
        "`read_fleet`": lambda: mn.read_fleet(folder / "fleet.csv"),
        "`read_model` (catalogue)": lambda: mn.read_model("all-MiniLM-L6-v2"),
        "`read_scenarios`": lambda: mn.read_scenarios(folder / "plans.csv"),
        "`read_load`": lambda: mn.read_load(log),
        "`calculate`": lambda: mn.calculate(FOUR.replace(available_memory_bytes=[8e9] * hosts)),
        "`budget` of a table": lambda: mn.budget(table),
        "`sweep`": lambda: mn.sweep(s, **axes),
        "`headroom`": lambda: mn.headroom(s),
        "`readable` of that": lambda: mn.readable(mn.headroom(s)),
        "`solve`": lambda: mn.solve(s, "workers"),
        "`gate`": lambda: mn.gate(s.replace(deadline_seconds="30d"), usable_workers=1),
        "`place`, with `.copies`": lambda: mn.place(fleet, config, 4).copies,
        "`loads.burst`": lambda: mn.loads.burst(3, 19, hours * 3600),
        "`simulate`, with `.trace`": lambda: mn.simulate(load, stages, mn.PID()).trace,
        "`compare` of 4": lambda: mn.compare(
            load, stages, [mn.PID(), mn.HPA(), mn.NvIngestPID(), mn.Fixed(9)]
        ),
        "`tune`": lambda: mn.tune(load, stages, mn.PID, 90),
        "`replay`": lambda: mn.replay(mn.NvIngestPID(), ticks),
        "`forecast`": lambda: mn.forecast(s).backlog,
        "`rank` of 2": lambda: mn.rank(
            result, {"a": {"schedule": "always"}, "b": {"bytes_per_component": 1}}
        ),
        "`most_records`": lambda: mn.most_records(s),
        "`fewest_macs`": lambda: mn.fewest_macs(s),
        "`best_task_size`": lambda: mn.best_task_size(s),
        "`plan` of 3": lambda: mn.plan(jobs),
        "`cost`": lambda: mn.cost(result),
        "`plot.headroom`, as PNG": lambda: mn.plot.headroom(s).render("png"),
        "`plot.sweep`, as PNG": lambda: mn.plot.sweep(grid, *axes).render("png"),
        "`plot.trace`, as PNG": lambda: mn.plot.trace(run).render("png"),
        "`plot.burndown`, as PNG": lambda: mn.plot.burndown(result).render("png"),
        "`plot.macs`, as PNG": lambda: mn.plot.macs(s).render("png"),
        "`explore.budget`, first picture": lambda: mn.explore.budget(s),
        "`explore.scaling`, first picture": lambda: mn.explore.scaling(load, stages),
        "`explore.forecast`, first picture": lambda: mn.explore.forecast(s),
        "`review`": lambda: mn.review(s, folder / "r.html"),
        "`minions-nb budget`": lambda: subprocess.run(
            [*command, "budget", folder / "s.json"], check=True, capture_output=True
        ),
        "`minions-nb review`": lambda: subprocess.run(
            [*command, "review", folder / "s.toml", "-o", folder / "r.html"], check=True, capture_output=True
        ),
    }


def survey(options):
    cells = {}
    for size in SIZES:
        for name, call in _calls(options.scratch, *size).items():
            started = time.perf_counter()
            peak = f", {peak_bytes(call) / 1e6:.1f} MB" * (not name.startswith("`minions-nb"))
            # Tracing hardly slows the longest calls, which run compiled code, so they run once.
            if (taken := time.perf_counter() - started) < 10:
                taken = seconds(call, 5) if taken < 0.2 else once(call)
            cells.setdefault(name, []).append(show(taken) + peak)
    markdown(["Call", "Small", "Usual", "Ten times that"], ((name, *row) for name, row in cells.items()))

    import nbclient
    import nbformat

    for folder in ("notebooks", "data"):
        shutil.copytree(STARTER / folder, options.scratch / folder)
    notebooks = sorted((options.scratch / "notebooks").glob("*.ipynb"))
    times = [
        show(once(lambda path=path: nbclient.execute(nbformat.read(path, 4), cwd=str(path.parent))))
        for path in notebooks
    ]
    markdown([path.stem for path in notebooks], [times])
