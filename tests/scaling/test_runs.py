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


class Script(mn.Policy):
    """4, 5, 4, 5, 4 replicas."""

    @staticmethod
    def decide(settings, stages, pipeline, state):
        stages[0].proposed = 4 + pipeline[0].tick % 2


@pytest.mark.parametrize("policy", POLICIES, ids=repr)
@pytest.mark.parametrize(
    "stages",
    [chain(0.5), chain(0.3, 3, 0.7), chain(0.11), chain(2, 0.25, queue_limit=30)],
    ids=["one stage", "three stages", "slow records", "back-pressure"],
)
def test_it_agrees_with_a_per_record_model(stages, policy):
    load = mn.loads.burst(1, 6, 2400, every_seconds=1200, seed=3)
    run = mn.simulate(load, stages, policy)
    hours, waits, out = pipeline(load.tolist(), stages, run.by_stage("final"))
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
    load.iloc[0] = 20  # one replica starts them at 0, 10 ... 90 s; ten are still queued at 100 s
    summary = mn.simulate(load, mn.Stage("a", 0.1), mn.Fixed(1)).summary
    assert summary[["mean_wait_seconds", "p95_wait_seconds"]].tolist() == [(450 + 1000) / 20, 100]
    assert summary[["records_out", "max_queue_depth", "idle_replica_hours"]].tolist() == [10, 19, 0]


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
