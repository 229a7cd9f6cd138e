"""Time of every public call, chart, explorer, command and notebook: small, usual, and ten times that."""

import subprocess
import sys
import time
from functools import partial
from types import SimpleNamespace

import nbclient
import nbformat
import numpy as np
import pandas as pd

import minions_nb as mn
from minions_nb.deadline import memory
from minions_nb.workspace import copy_starter

from .measure import FOUR, SIZES, inventory, markdown, office, once, peak_bytes, request_log, seconds, show

SIZE_NAMES = ["Small", "Usual", "Ten times that"]
CONFIG = {"bundle_per_worker": {"GPU": 0.5, "CPU": 2}}
MODELS = [None, mn.Model("synthetic 20 GB model", "20 GB", "20 GB", 4096)]
STAGES = [mn.Stage(name, rate, 1, 64, startup_seconds=25) for name, rate in (("a", 1.7), ("b", 0.45))]


def _task_log(s, rows):
    hosts = mn.headroom(s).query("fits")["host"].to_numpy()
    ends = np.cumsum(np.random.default_rng(2).normal(20, 2, (max(2, rows // len(hosts)), len(hosts))), axis=0)
    starts = np.vstack([np.zeros(len(hosts)), ends[:-1]])
    times = {"start": 1.8e9 + starts.ravel().round(2), "end": 1.8e9 + ends.ravel().round(2)}
    return pd.DataFrame({"host": np.tile(hosts, len(ends)), **times, "records": 60})


def _inputs(folder, hosts, rows, hours, records):
    """Everything of one size, with its files in a starter folder."""
    copy_starter(folder)
    s = office(hosts, records)
    fleet = inventory(hosts, seed=5).assign(schedule=s.fleet["schedule"])
    fleet.to_csv(folder / "fleet.csv", index=False)
    s.save(folder / "s.toml")
    FOUR.replace(available_memory_bytes=[8e9] * hosts).save(folder / "s.json")
    request_log(folder / "log.csv", rows)
    _task_log(s, rows).to_csv(folder / "tasks.csv", index=False)
    axes = {"records": np.arange(1, rows // 100 + 1), "vector_dimensions": np.arange(1, 101)}
    grid = mn.sweep(s, **axes)
    others = {name: getattr(FOUR, name) for name in FOUR.given if name not in axes}
    table = grid[list(axes)].assign(**others | {"available_memory_bytes": 8e9, "workers": 4})
    table.head(rows // 10).to_csv(folder / "plans.csv", index=False)
    load = mn.loads.burst(3, 19, hours * 3600, seed=5)
    counts = {"timestamp": pd.Timestamp("2026-03-02") + load.index, "count": load.to_numpy(int)}
    pd.DataFrame(counts).to_csv(folder / "load.csv", index=False)
    part = s.replace(records=records // 4, setup_cost=0, rental_price_per_hour=5)
    jobs = {f"{days} days": part.replace(deadline_seconds=f"{days}d") for days in (2, 4, 6)}
    job_files = {name: str(job.save(folder / f"{name}.toml")) for name, job in jobs.items()}
    ticks = {"tick": range(hours * 120), "stage": "a", "queue_depth": 5, "replicas": 3, "processing": 3}
    ticks = pd.DataFrame(ticks | {"min_replicas": 1, "max_replicas": 9})
    return SimpleNamespace(**locals())


def _calls(given):
    s, folder, load = given.s, given.folder, given.load
    result = mn.forecast(s)
    actions = {"a": {"schedule": "always"}, "b": {"bytes_per_component": 1}}
    policies = [mn.PID(), mn.HPA(), mn.NvIngestPID(), mn.Fixed(9)]
    return {
        "`Scenario(fleet=)`": lambda: s.replace(fleet=given.fleet),
        "`read_scenario`": lambda: mn.read_scenario(folder / "s.toml"),
        "`save`": lambda: s.save(folder / "s.toml"),
        "`read_fleet`, with `reading`": lambda: mn.reading(mn.read_fleet(folder / "fleet.csv")),
        "`read_model` (catalogue)": lambda: mn.read_model("all-MiniLM-L6-v2"),
        "`read_scenarios`": lambda: mn.read_scenarios(folder / "plans.csv"),
        "`read_load`": lambda: mn.read_load(folder / "log.csv"),
        "`calculate`": lambda: mn.calculate(FOUR.replace(available_memory_bytes=[8e9] * given.hosts)),
        "`budget` of a table": lambda: mn.budget(given.table),
        "`sweep`": lambda: mn.sweep(s, **given.axes),
        "`sweep` of 7 `around`, with odds": lambda: mn.sweep(
            s, throughput_scale=mn.around(s, "throughput_scale"), odds=True, runs=20
        ),
        "`headroom`, with `readable`": lambda: mn.readable(mn.headroom(s)),
        "`who_can_run` of 2": lambda: mn.who_can_run(s, MODELS),
        "`solve`": lambda: mn.solve(s, "workers"),
        "`gate`": lambda: mn.gate(s.replace(deadline_seconds="30d"), usable_workers=1),
        "`place`, with `.copies`": lambda: mn.place(given.fleet, CONFIG, 4).copies,
        "`loads.burst`": lambda: mn.loads.burst(3, 19, given.hours * 3600),
        "`simulate`, with `.trace`": lambda: mn.simulate(load, STAGES, mn.PID()).trace,
        "`compare` of 4": lambda: mn.compare(load, STAGES, policies),
        "`tune`": lambda: mn.tune(load, STAGES, mn.PID, 90),
        "`tune_all`": lambda: mn.tune_all(load, STAGES, 90),
        "`replay`": lambda: mn.replay(mn.NvIngestPID(), given.ticks),
        "`forecast`": lambda: mn.forecast(s).backlog,
        "`rank` of 2": lambda: mn.rank(result, actions),
        "`most_records`": lambda: mn.most_records(s),
        "`fewest_macs`": lambda: mn.fewest_macs(s),
        "`best_task_size`": lambda: mn.best_task_size(s),
        "`calibrate`": lambda: mn.calibrate(s, folder / "tasks.csv"),
        "`plan` of 3": lambda: mn.plan(given.jobs),
        "`cost`": lambda: mn.cost(result),
        "`review`": lambda: mn.review(s, folder / "r.html"),
    }


def _charts(given):
    """Each from a finished result where it takes one, to its PNG."""
    s, load = given.s, given.load
    run, result = mn.simulate(load, STAGES, mn.PID()), mn.forecast(s)
    contest = mn.tune_all(load, STAGES, 90)
    arguments = dict.fromkeys(["budget", "headroom", "transfer", "bound", "sensitivity", "macs"], (s,))
    arguments |= dict.fromkeys(["burndown", "times", "sites"], (result,))
    arguments |= {
        "fleet": (s, MODELS),
        "sweep": (given.grid, *given.axes),
        "placement": (mn.place(given.fleet, CONFIG, 4),),
        "trace": (run,),
        "responses": ({"PID": run, "HPA": mn.simulate(load, STAGES, mn.HPA())},),
        "policies": (contest.table,),
        "frontier": tuple(contest.tunings.values()),
        "actions": (mn.rank(result),),
        "plan": (mn.plan(given.jobs),),
    }
    return {
        f"`plot.{name}`": lambda name=name: getattr(mn.plot, name)(*arguments[name]).render("png")
        for name in mn.plot.__all__
    }


def _explorers(given):
    """The first answer, and the median of five moves of a slider, each to its settled picture."""
    s = given.s
    sliders = {
        "budget": ((s,), "records"),
        "headroom": ((s,), "extra_memory_bytes"),
        "fleet": ((s,), "extra_memory_bytes"),
        "sweep": ((s,), "deadline_seconds"),
        "forecast": ((s,), "shared_bytes_per_second"),
        "plan": ((given.jobs,), "throughput_scale"),
        "scaling": ((given.load, STAGES), "kp"),
        "placement": ((s, CONFIG, 4), "CPU"),
    }
    for name in mn.explore.__all__:
        arguments, field = sliders[name]
        memory.forget()
        started = time.perf_counter()
        explorer = getattr(mn.explore, name)(*arguments)
        assert explorer.chart  # which waits for the answer, past any preview
        first_seconds, slider = time.perf_counter() - started, explorer.controls[field].slider
        moves = [once(partial(setattr, slider, "value", slider.value + step)) for step in (1, 2, -1, -2, 3)]
        yield f"`explore.{name}`", f"{show(first_seconds)}, then {show(np.median(moves))}"


def _commands(given):
    words = {
        "budget": ["s.json"],
        "review": ["s.toml", "-o", "r.html"],
        "plan": given.job_files.values(),
    }
    for name, arguments in words.items():
        command = [sys.executable, "-m", "minions_nb", name, *arguments]
        run = partial(subprocess.run, command, cwd=given.folder, check=True, capture_output=True)
        yield f"`minions-nb {name}`", show(once(run))


def _notebooks(given):
    """From starting the kernel to the last cell, lessons included."""
    inputs = {
        "scenario_file": str(given.folder / "s.toml"),
        "load_file": str(given.folder / "load.csv"),
        "scenario_files": given.job_files,
    }
    quiet = ["--IPKernelApp.log_level=ERROR"]
    for path in sorted((given.folder / "notebooks").glob("*.ipynb")):
        notebook = nbformat.read(path, 4)
        first = next(cell for cell in notebook.cells if cell.cell_type == "code")
        first.source += "".join(f"\n{name} = {value!r}" for name, value in inputs.items())
        yield (
            path.stem,
            show(once(partial(nbclient.execute, notebook, cwd=str(path.parent), extra_arguments=quiet))),
        )


def _measured(calls):
    for name, call in calls.items():
        started = time.perf_counter()
        peak = peak_bytes(call)
        # Tracing hardly slows the longest calls, which run compiled code, so they run once.
        if (taken := time.perf_counter() - started) < 10:
            taken = seconds(call, 5) if taken < 0.2 else once(call)
        yield name, f"{show(taken)}, {peak / 1e6:.1f} MB"


def survey(options):
    every_size = [_inputs(options.scratch / f"size{number}", *size) for number, size in enumerate(SIZES)]
    tables = {
        "Call": lambda given: _measured(_calls(given)),
        "Chart": lambda given: _measured(_charts(given)),
        "Explorer": _explorers,
        "Command": _commands,
        "Notebook": _notebooks,
    }
    for heading, measure in tables.items():
        columns = [dict(measure(given)) for given in every_size]
        markdown([heading, *SIZE_NAMES], ([name, *(one[name] for one in columns)] for name in columns[0]))
