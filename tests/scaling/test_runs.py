import numpy as np
import pandas as pd
import pytest

import minions_nb as mn
from tests.common import FOUR, refused
from tests.simpy_models import pipeline

POLICIES = [mn.PID(), mn.NvIngestPID(), mn.HPA(), mn.Fixed(12)]


def chain(*rates, **fields):
    fields = {"min_replicas": 1, "max_replicas": 40, "initial_replicas": 2, "startup_seconds": 20} | fields
    return [mn.Stage(f"s{i}", rate, **fields) for i, rate in enumerate(rates)]


CHUNKED = [chain(0.5)[0].replace(outputs_per_record=3), chain(1, 1)[1]]


class Script(mn.Policy):
    """4, 5, 4, 5, 4 replicas."""

    @staticmethod
    def decide(settings, stages, pipeline, state):
        stages[0].proposed = 4 + pipeline[0].tick % 2


@pytest.mark.parametrize("policy", POLICIES, ids=repr)
@pytest.mark.parametrize(
    "stages",
    [chain(0.5), chain(0.3, 3, 0.7), chain(0.11), chain(2, 0.25, queue_limit=30), CHUNKED],
    ids=["one stage", "three stages", "slow records", "back-pressure", "chunks"],
)
def test_it_agrees_with_a_per_record_model(stages, policy):
    load = mn.loads.burst(1, 6, 2400, every_seconds=1200, seed=3)
    run = mn.simulate(load, stages, policy)
    # The decisions that clear the backlog are those of a run whose load goes on with no records.
    padded = mn.loads.combine(load, mn.loads.steady(0, 12_000))
    targets = mn.simulate(padded, stages, policy).by_stage("final")
    hours, waits, out = pipeline(load.tolist(), stages, targets)
    assert run.summary["replica_hours"] == pytest.approx(hours, rel=0.05)
    assert run.summary["mean_wait_seconds"] == pytest.approx(waits.mean(), rel=0.1, abs=1)
    assert run.summary["p95_wait_seconds"] == pytest.approx(np.quantile(waits, 0.95), rel=0.1, abs=2)
    assert run.summary["records_out"] == pytest.approx(out, rel=0.02)


@pytest.mark.parametrize("seed", range(40))
def test_records_are_conserved_and_compare_equals_simulate(seed):
    rng = np.random.default_rng(seed)
    scale = 10 ** rng.uniform(-1, 6)
    load = mn.loads.burst(
        scale / 9, scale, step_seconds=rng.choice([0.5, 1, 60]), poisson=seed % 2, seed=seed
    )
    stages = chain(
        *scale * 10 ** rng.uniform(-3, 0, rng.integers(1, 5)), queue_limit=rng.choice([None, 0, 50])
    )
    policy = POLICIES[seed % 4].replace(tick_seconds=rng.choice([15, 200]))
    run = mn.simulate(load, stages, policy)
    summary = run.summary
    assert summary["records_in"] == summary["records_out"] + summary["records_left"]
    assert summary["records_in"] == pytest.approx(load.sum())
    assert run.trace["queue_depth"].between(0, stages[0].queue_limit or np.inf).all()
    assert mn.compare(load, stages, [policy]).iloc[0].tolist() == pytest.approx(summary.tolist(), rel=1e-12)


def test_waits_worked_by_hand():
    load = mn.loads.steady(0, 100)
    load.iloc[0] = 20  # one replica starts them at 0, 10 ... 90 s; the other ten after the load ends
    summary = mn.simulate(load, mn.Stage("a", 0.1), mn.Fixed(1)).summary
    assert summary[["mean_wait_seconds", "p95_wait_seconds"]].tolist() == [95, 180]
    assert summary[["records_out", "max_queue_depth", "idle_replica_hours"]].tolist() == [10, 19, 0]
    assert summary["replica_hours"] == summary["least_replica_hours"] == pytest.approx(200 / 3600)


def test_starting_replicas_cost_memory_and_are_idle():
    stage = mn.Stage("a", 1, initial_replicas=0, startup_seconds=20, replica_memory_bytes=7)
    run = mn.simulate(mn.loads.steady(5, 60, poisson=False), stage, mn.Fixed(3))
    assert run.trace.loc[[19, 20], ["starting", "ready", "memory_bytes"]].values.tolist() == [
        [3, 0, 21],
        [0, 3, 21],
    ]
    assert run.summary["idle_replica_hours"] == pytest.approx(60 / 3600)


def test_a_record_finishes_before_its_replica_stops():
    load = mn.loads.steady(0, 300)
    load.iloc[0] = 1
    run = mn.simulate(load, mn.Stage("a", 0.01, initial_replicas=1), mn.Fixed(1))
    assert run.summary["records_out"] == 1
    load.iloc[30] = 4
    trace = mn.simulate(load, mn.Stage("a", 0.01, initial_replicas=4), Script()).trace
    assert trace.loc[70, ["final", "ready", "processing"]].tolist() == [4, 5, 5]


def test_reversals():
    summary = mn.simulate(mn.loads.steady(0, 150), mn.Stage("a", 1, initial_replicas=4), Script()).summary
    assert summary[["scale_events", "reversals"]].tolist() == [4, 3]


@pytest.mark.parametrize(
    ("limits", "name", "most"),
    [
        ({}, "stage_max", 40),
        ({"cores": 9.5}, "cores", 9),
        ({"max_replicas": 7}, "max_replicas", 7),
        ({"memory_bytes": 55}, "memory", 5),
    ],
)
def test_the_trace_names_the_limit_that_cut(limits, name, most):
    run = mn.simulate(
        mn.loads.steady(1, 60), chain(1, replica_memory_bytes=10), mn.Fixed(99), mn.Limits(**limits)
    )
    assert run.trace.iloc[-1][["proposed", "final", "limited_by"]].tolist() == [99, most, name]


def test_from_a_scenario_first_starts_share_the_link():
    s = FOUR.replace(available_memory_bytes=["8 GB"] * 4 + ["1 GB"], records_per_second=2, cached_workers=1)
    stage = mn.Stage.from_scenario(s)
    assert (stage.max_replicas, stage.replica_memory_bytes, stage.records_per_second) == (4, 6 * 10**9, 2)
    ready = mn.simulate(mn.loads.steady(1, 200), stage, mn.Fixed(4)).trace["ready"]
    assert ready[[0, 119, 120]].tolist() == [1, 1, 4]  # three downloads of 40 s each
    with refused("records_per_second: is missing"):
        mn.Stage.from_scenario(FOUR)


@pytest.mark.parametrize(
    ("load", "message"),
    [
        ([1, 2], "expected a Series"),
        (pd.Series([1, 2, 3], pd.to_timedelta([0, 1, 5], "s")), "even steps"),
        (pd.Series([1, np.nan], pd.to_timedelta([0, 1], "s")), "not a number of records"),
    ],
)
def test_a_bad_load(load, message):
    with refused(message):
        mn.simulate(load, chain(1), mn.PID())


@pytest.mark.parametrize("records", [100_000, 10**9])  # the second is far too long to simulate
def test_waits_and_hours_run_until_the_last_record_is_served(records):
    load = mn.loads.steady(0)
    load.iloc[-30] = records
    totals = mn.simulate(load, [mn.Stage("a", 50), mn.Stage("b", 0.5)], mn.Fixed(8)).totals
    assert totals.p95_wait_seconds == pytest.approx(0.95 * records / 4, rel=1e-3)
    assert totals.mean_wait_seconds == pytest.approx(records / 8, rel=1e-3)
    assert totals.replica_hours == pytest.approx(16 * (3570 + records / 4) / 3600, rel=1e-3)
    assert totals.replica_hours - totals.idle_replica_hours == pytest.approx(totals.least_replica_hours)
    assert totals.records_left == records - 112


def test_records_that_are_never_served_wait_for_ever():
    run = mn.simulate(mn.loads.steady(1, 60), mn.Stage("a", 1), mn.Fixed(0))
    assert (run.totals.p95_wait_seconds, run.totals.replica_hours, run.totals.backlog_grows) == (np.inf, 0, 1)
    assert repr(run) == "Fixed: some records are never served"


@pytest.mark.parametrize(
    ("load", "too_few", "enough"),
    [
        (mn.loads.steady(10), 19, 20),
        (mn.loads.steady(10, poisson=False), 19, 20),
        (mn.loads.step(1, 10, poisson=False), 18, 20),
        (mn.loads.burst(2, 20, "2h"), 9, 12),
        (mn.loads.daily(2, 22, "2d", step_seconds=5), 23, 28),
    ],
)
def test_a_growing_backlog_is_told_from_one_that_clears(load, too_few, enough):
    table = mn.compare(load, mn.Stage("a", 0.5), [mn.Fixed(too_few), mn.Fixed(enough), mn.PID(), mn.HPA()])
    assert table["backlog_grows"].tolist() == [1, 0, 0, 0]


def test_reversals_are_counted_for_each_stage():
    stages = [mn.Stage(name, 1, initial_replicas=4) for name in "ab"]
    run = mn.simulate(mn.loads.steady(0, 150), stages, Script())
    assert run.reversals_per_hour == {"a": 72, "b": 0}
    assert run.totals.reversals_per_hour == 72


@pytest.mark.parametrize(
    "policy", [*POLICIES[:3], mn.HPA(stabilization_seconds=0), mn.HPA(target_queue_per_replica=1)], ids=repr
)
def test_an_autoscaler_starts_with_what_the_opening_load_needs(policy):
    load, stage = mn.loads.steady(10, poisson=False), mn.Stage("a", 0.5, startup_seconds=90)
    run = mn.simulate(load, stage, policy)
    assert (run.trace["ready"][0], run.totals.p95_wait_seconds) == (20, 0)
    assert mn.simulate(load, stage, policy, mn.Limits(cores=7)).trace["ready"][0] <= 7
    assert mn.simulate(load, stage.replace(initial_replicas=1), policy).trace["ready"][0] <= 1


def test_a_stage_passes_on_its_outputs():
    stages = [mn.Stage("split", 1, outputs_per_record=30), mn.Stage("embed", 10, startup_seconds=20)]
    run = mn.simulate(mn.loads.steady(2, poisson=False), stages, mn.PID())
    assert run.by_stage("arrivals")[-1].tolist() == [2, 60]
    assert run.by_stage("ready")[[0, -1]].tolist() == [[2, 6], [2, 6]]
    assert run.totals.least_replica_hours == pytest.approx(8)
    assert run.totals.records_out + run.totals.records_left == 7200
    with pytest.warns(UserWarning, match="no stage follows"):
        mn.simulate(run.load, stages[0], mn.PID())


def test_only_macs_that_are_there_are_replicas():
    s = FOUR.replace(
        records_per_second=1, cached_workers=4, schedule="Mon-Fri 19:00-07:00", start="Tue 06:00"
    )
    stage, load = mn.Stage.from_scenario(s), mn.loads.steady(1, "2h", poisson=False)
    run = mn.simulate(load, stage, mn.Fixed(4))
    assert run.trace["ready"][[3599, 3600]].tolist() == [4, 0]
    assert run.totals.p95_wait_seconds == pytest.approx(12 * 3600 - 0.75 * 360, rel=1e-3)
    dated = load.set_axis(pd.Timestamp("2027-01-04 18:00") + load.index)  # a Monday
    assert mn.simulate(dated, stage, mn.Fixed(4)).trace["ready"][[3599, 3600]].tolist() == [0, 4]
    assert mn.simulate(load, stage.replace(presence=None), mn.Fixed(4)).totals.p95_wait_seconds == 0
    with refused("ever free"):
        mn.Stage.from_scenario(s.replace(schedule="never"))


def test_a_wait_includes_a_download_of_days():
    stage = mn.Stage("a", 1, max_replicas=10, download_seconds="8h")
    totals = mn.simulate(mn.loads.steady(1, 10, poisson=False), stage, mn.Fixed(10)).totals
    assert totals.p95_wait_seconds == pytest.approx(80 * 3600, abs=10)


@pytest.mark.parametrize("policy", [mn.PID(), mn.HPA(), mn.Fixed(4)], ids=repr)
@pytest.mark.parametrize("load", [mn.loads.steady(3), mn.loads.burst(0.5, 4, "2h")], ids=["even", "bursts"])
def test_a_backlog_grows_where_a_shared_limit_starves_a_stage(load, policy):
    stages = [mn.Stage(name, rate, replica_memory_bytes="1 GiB") for name, rate in (("a", 1), ("b", 20))]
    for limits in (mn.Limits(max_replicas=1), mn.Limits(cores=1), mn.Limits(memory_bytes="1.5 GiB")):
        totals = mn.simulate(load, stages, policy, limits).totals
        assert totals.records_left > 0.9 * totals.records_in and totals.backlog_grows == 1
    assert mn.simulate(load, stages, policy, mn.Limits(max_replicas=6)).totals.backlog_grows == 0


def test_a_stage_that_gets_only_part_of_its_need_falls_behind():
    stages = [mn.Stage(name, rate) for name, rate in zip("abc", (2, 0.5, 4), strict=True)]
    totals = mn.simulate(mn.loads.steady(0.8), stages, mn.PID(), mn.Limits(max_replicas=3)).totals
    assert totals.records_left > 0.3 * totals.records_in and totals.backlog_grows == 1


def test_a_limit_that_cuts_only_the_bursts_starves_nothing():
    run = mn.simulate(mn.loads.burst(2, 20, "2h"), chain(0.5, 2), mn.PID(), mn.Limits(max_replicas=24))
    assert (run.trace["limited_by"] == "max_replicas").any() and run.totals.backlog_grows == 0


def test_a_decision_over_several_limits_counts_under_each():
    stages = chain(2, 0.5, 4, max_replicas=1000, initial_replicas=1, replica_memory_bytes="4 GiB")
    limits = mn.Limits(max_replicas=4, cores=40, memory_bytes="8 GiB")
    run = mn.simulate(mn.loads.burst(1, 30, "1h"), stages, mn.NvIngestPID(), limits)
    granted = run.by_stage("final")[run.by_stage("decided")[:, 0] == 1].sum(axis=1)
    counts = [(granted > most).sum() for most in (4, 40, 2)]
    assert run.summary[["replica_breaches", "core_breaches", "memory_breaches"]].tolist() == counts
    words = ", ".join(f"{{}} decisions over the {limit} limit" for limit in ("replica", "core", "memory"))
    chart = mn.plot.trace(run)
    assert chart.finding.endswith(words.format(*counts)) and "The memory limit cut" in chart.footer
