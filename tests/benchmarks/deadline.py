"""The forecast against the SimPy model, and how it grows."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd

import minions_nb as mn

from ..simpy_models import pull_queue
from ..sizing.test_earliest import ratio_to_p50
from .measure import FOUR, SIZES, faster, in_turns, markdown, office, once, seconds, within

NIGHTS = [(day * 86400 + 19 * 3600, day * 86400 + 31 * 3600) for day in range(4)]
NIGHTS.append((4 * 86400 + 19 * 3600, 7 * 86400 + 7 * 3600))


def forecasts(options):
    s = FOUR.replace(
        available_memory_bytes="8 GB", workers=120, records="40M", records_per_second=2, start="Fri 19:00"
    )
    s = s.replace(
        schedule="Mon-Fri 19:00-07:00; Sat-Sun",
        mean_seconds_between_interruptions="8h",
        throughput_spread=0.2,
        throughput_error=0,
    )
    finishes = []
    theirs = (
        once(
            lambda: finishes.extend(
                pull_queue(s, [2] * 120, [NIGHTS] * 120, NIGHTS[-1][0], 0, seed) for seed in range(3)
            )
        )
        / 3
    )
    assert abs(sorted(finishes)[1] / mn.forecast(s).summary["p50_seconds"] - 1) < 0.05
    ours = seconds(lambda: mn.forecast(s).summary, 3)
    alone = seconds(lambda: mn.forecast(s, executor=ThreadPoolExecutor(1)).summary, 3)
    work = "`forecast`: 120 Macs, 80,000 tasks, per run, on one thread"
    yield faster(work, alone / 200, "the SimPy model", theirs, "50x")
    for what, larger in (("tasks", s.replace(records_per_task=50)), ("Macs", s.replace(workers=1200))):
        yield within(
            f"Ten times the {what}",
            seconds(lambda larger=larger: mn.forecast(larger).summary, 1),
            "that forecast",
            ours,
            "15x",
        )


def searches(options):
    for hosts, _, _, records in SIZES:
        s = office(hosts, records)
        calls = [partial(call, s) for call in (mn.forecast, mn.most_records, mn.fewest_macs)]
        forecast, *others = in_turns(*calls, repeat=1 if hosts > 1000 else 5)
        for name, ours in zip(("most_records", "fewest_macs"), others, strict=True):
            yield within(f"`{name}`, {hosts:,} Macs", ours, "one forecast", forecast, "3x")


def tightness(options):
    ratios = np.array([ratio_to_p50(seed) for seed in range(100, 400)])
    row = f"{np.mean(abs(ratios - 1) < 0.1):.0%}", f"{1 - np.median(ratios):.1%}", f"{1 - ratios.min():.0%}"
    markdown(["Within 10% of P50", "Median shortfall", "Worst"], [row])


def sites(options):
    rng = np.random.default_rng(0)
    s = office(2000, 100_000_000).replace(shared_bytes_per_second="10 Gbit/s", records_per_second=20)
    at_home = np.arange(2000) % 10 == 0
    fleet = s.fleet.assign(
        site=np.where(at_home, "home", rng.integers(20, size=2000).astype(str)),
        link_bytes_per_second=np.where(at_home, rng.uniform(1e6, 2e7, 2000), np.nan),
    )
    for name, shared, site in (("links with room", 1.25e9, 1.25e8), ("full links", 6e7, 4e6)):
        one = s.replace(shared_bytes_per_second=shared)
        links = {str(n): {"link_bytes_per_second": site * rng.uniform(0.5, 1.5)} for n in range(20)}
        many = one.replace(fleet=fleet, sites=links)
        ours, alone = in_turns(partial(mn.forecast, many, 40), partial(mn.forecast, one, 40), repeat=3)
        yield within(f"2,000 Macs, 20 sites, 200 own links: {name}", ours, "one link", alone, "4x")


def queue_of_jobs(hosts, load, tasks=1, seed=0):
    """Eight jobs, due in 1 to 7 days, that ask for about `load` times what the fleet can do in that week."""
    rng = np.random.default_rng(seed)
    s = office(hosts, 1).replace(setup_cost=0, shared_bytes_per_second=hosts * 400_000)
    return {
        f"job {number}": s.replace(
            records=round(load * hosts * 120_000 * rng.uniform(0.3, 1.7)),
            deadline_seconds=round(86_400 * (1 + 6 * (number + rng.random()) / 8)),
            extra_memory_bytes=rng.choice(["1 GiB", "1 GiB", "16 GiB"]),
            records_per_task=2000 // tasks,
            rental_price_per_hour=rng.uniform(2, 8),
        )
        for number in range(8)
    }


def plans(options):
    for words, load in (("all fit", 0.4), ("some fit", 1), ("few fit", 2.5)):
        jobs = queue_of_jobs(300, load)
        ours, apart = in_turns(partial(mn.plan, jobs), partial(mn.forecast, jobs), repeat=1)
        yield within(f"`plan`, 8 jobs on 300 Macs: {words}", ours, "their forecasts", apart, "5x")
    usual = seconds(partial(mn.plan, queue_of_jobs(300, 1), runs=20), 1)
    for what, jobs in (
        ("tasks", queue_of_jobs(300, 1, tasks=10)),
        ("Macs and records", queue_of_jobs(3000, 1)),
    ):
        ours = once(partial(mn.plan, jobs, runs=20))
        yield within(f"`plan`, 20 runs: ten times the {what}", ours, "that plan", usual, "15x")


def calibration(options):
    rng = np.random.default_rng(0)
    s = office(200, 10**9).replace(shared_bytes_per_second="1 Gbit/s")
    ends = np.cumsum(rng.normal(50, 5, (5000, 200)), axis=0)
    starts = np.vstack([np.zeros(200), ends[:-1]])
    times = {"start": starts.ravel(), "end": ends.ravel()}
    log = pd.DataFrame({name: (1.8e12 + 1000 * seconds).astype(int) for name, seconds in times.items()})
    log = log.assign(host=np.tile(s.fleet["host"], 5000), records=500).sort_values("end")
    dated = log.assign(**{name: pd.to_datetime(log[name], unit="ms") for name in times})
    for name, frame in (("Unix times", log), ("dates", dated)):
        path = options.scratch / "tasks.csv"
        frame[["host", "start", "end", "records"]].to_csv(path, index=False)
        ours, theirs = in_turns(partial(mn.calibrate, s, path), partial(pd.read_csv, path), repeat=3)
        yield within(f"`calibrate`, 1M tasks with {name}", ours, "`pd.read_csv`", theirs, "3x")


def progress(options):
    """A real Spark stage's end, from the tasks that had ended by each share of its time."""
    if not options.traces:
        return
    log = pd.read_csv(options.traces / "spark_tasks.csv")
    ended_seconds = (log["end"] - log["start"].min()) / 1000
    real_seconds, rows = ended_seconds.max(), []
    # The log does not say what was moved, so transfers are left inside the rates.
    s = FOUR.replace(
        available_memory_bytes="8 GB",
        workers=log["host"].nunique(),
        records=log["records"].sum(),
        shared_bytes_per_second=1e15,
    )
    for share in (0.1, 0.25, 0.5, 0.75):
        so_far = log[ended_seconds <= share * real_seconds]
        result = mn.forecast(s, progress=so_far)
        p10, p50, p90 = map(result.finish_seconds, (0.1, 0.5, 0.9))
        line = ended_seconds[so_far.index].max() * s.records / so_far["records"].sum()
        errors = (f"{estimate / real_seconds - 1:+.1%}" for estimate in (p50, line))
        rows.append((f"{share:.0%}", f"{p50:,.0f} s", f"{p10:,.0f} to {p90:,.0f} s", *errors))
    markdown(["Log so far", "P50", "P10 to P90", "Error of P50", "Error of a straight line"], rows)
