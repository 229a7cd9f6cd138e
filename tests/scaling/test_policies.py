"""The recorded decisions, and nv-ingest's nine faults: NvIngestPID shows each, and PID does not."""

import numpy as np
import pandas as pd
import pytest

import minions_nb as mn
from tests.common import each_case, refused

MB = 2**20
THEIRS, OURS = mn.NvIngestPID(stage_costs=True), mn.PID()
STAGE = {"replicas": 1, "queue_depth": 0, "processing": 0, "min_replicas": 1, "max_replicas": 64}
STAGE |= {"replica_memory_bytes": 1000 * MB, "records_per_second": 0.5, "arrivals": 0}


@each_case("controller.jsonl.gz")
def test_nv_ingest_decides_as_recorded(case):
    decided = mn.replay(THEIRS.replace(**case["policy"]), case["observations"], mn.Limits(**case["limits"]))
    assert decided[["proposed", "final"]].to_dict("list") == case["expected"]


def decide(policy, stages, ticks=1, total=None, **limits):
    rows = [STAGE | stage | {"tick": t, "stage": i} for t in range(ticks) for i, stage in enumerate(stages)]
    frame = pd.DataFrame(rows).assign(total_memory_bytes=total)
    return mn.replay(policy, frame, mn.Limits(**limits))["final"].tolist()[-len(stages) :]


def replicas(policy, load, limits=None, **fields):
    stage = mn.Stage("a", 0.5, 1, 64, replica_memory_bytes=1000 * MB).replace(**fields)
    return mn.simulate(load, stage, policy, limits).trace.query("decided")["final"].to_numpy()


def test_fault_kd_and_the_safety_buffer_are_ignored():
    for name in ("kd", "memory_safety_buffer"):
        with refused("unknown field"):
            mn.NvIngestPID(**{name: 0.1})
    backlog, limit = [{"queue_depth": 10_000}], {"memory_bytes": 20_000 * MB}
    assert decide(THEIRS, backlog, **limit) == [20]
    assert [decide(mn.PID(memory_safety_buffer=b), backlog, **limit) for b in (0, 0.25)] == [[20], [15]]
    load = mn.loads.step(1, 20, poisson=False)
    assert replicas(mn.PID(kd=1), load).max() > replicas(mn.PID(kd=0), load).max()


def test_fault_a_busy_stage_never_shrinks():
    trickle = mn.loads.steady(0.5, "3h", poisson=False)
    assert replicas(THEIRS, trickle, initial_replicas=20)[-1] == 20
    assert replicas(OURS, trickle, initial_replicas=20)[-1] == 1


def test_fault_running_memory_is_counted_twice():
    busy = [{"replicas": 20, "processing": 20, "arrivals": 300, "queue_depth": 100}]
    assert decide(THEIRS, busy, memory_bytes=20_500 * MB) == [1]
    assert decide(mn.PID(memory_safety_buffer=0), busy, memory_bytes=20_500 * MB) == [20]


def test_fault_it_fails_open_when_no_room_is_left():
    busy = [{"replicas": 10, "processing": 10, "queue_depth": 100}]
    limits = {"memory_bytes": 20_000 * MB, "max_replicas": 12}
    assert [decide(THEIRS, busy, total=used * MB, **limits) for used in (19_975, 19_976)] == [[1], [25]]
    assert decide(OURS, busy, total=19_976 * MB, **limits)[0] <= 10


def test_fault_it_grows_while_over_the_memory_limit():
    over = {"stages": [{"queue_depth": 320}], "total": 40_000 * MB, "memory_bytes": 20_000 * MB}
    assert decide(THEIRS, **over)[0] > 1
    assert decide(OURS, **over) == [1]


def test_fault_windup_under_a_global_cap():
    def ticks_to_drop(policy):
        held = STAGE | {"replicas": 8, "processing": 8, "queue_depth": 100, "arrivals": 120}
        log = pd.DataFrame([held] * 100 + [STAGE | {"replicas": 8}] * 2000).assign(stage="a")
        decided = mn.replay(policy, log.assign(tick=log.index), mn.Limits(cores=8))
        assert decided["final"][99] == 8
        return np.argmax(decided["final"][100:] < 8)

    assert ticks_to_drop(THEIRS) > 300
    assert ticks_to_drop(OURS) <= 1


def test_fault_waking_breaches_caps():
    asleep = [{"replicas": 0, "min_replicas": 0, "queue_depth": 10}] + [
        {"replicas": 0, "min_replicas": 0}
    ] * 4
    assert sum(decide(THEIRS, asleep, max_replicas=2)) > 2
    assert 1 <= sum(decide(OURS, asleep, max_replicas=2)) <= 2


def test_fault_unusable_demand_takes_capacity():
    stages = [{"queue_depth": 5000, "max_replicas": 1}, {"queue_depth": 500, "replicas": 8, "processing": 8}]
    assert decide(THEIRS, stages, max_replicas=9)[1] <= 2
    assert decide(OURS, stages, max_replicas=9) == [1, 8]


def test_fault_rounding_down_wastes_slots():
    stages = [{"queue_depth": 500}] * 3
    assert decide(THEIRS, stages, cores=5) == [1, 1, 1]
    assert sorted(decide(OURS, stages, cores=5)) == [1, 2, 2]


def test_pid_goes_to_zero_and_wakes_for_one_record():
    load = mn.loads.steady(0, "2h")
    load.iloc[3601] = 1
    run = mn.simulate(load, mn.Stage("a", 0.5, initial_replicas=9, startup_seconds=20), OURS)
    assert run.trace["ready"].iloc[[3600, 3660, -1]].tolist() == [0, 1, 0]
    assert run.summary["records_out"] == 1


def test_one_set_of_gains_serves_any_scale():
    load = mn.loads.burst(1, 20, "2h", poisson=False)
    slow, fast = (
        mn.simulate(load * k, mn.Stage("a", k, startup_seconds=20), OURS).summary for k in (1, 100_000)
    )
    for name in ("replica_hours", "mean_wait_seconds"):
        assert fast[name] == pytest.approx(slow[name], rel=0.02)


def test_pid_does_not_see_the_future():
    load = mn.loads.steady(3)
    later = load.copy()
    later.iloc[1800:] *= 5
    np.testing.assert_array_equal(replicas(OURS, load)[:61], replicas(OURS, later)[:61])


@pytest.mark.parametrize("seed", range(60))
def test_pid_never_exceeds_a_limit_that_the_minimums_allow(seed):
    rng = np.random.default_rng(seed)
    stages = [
        mn.Stage(
            f"s{i}",
            10 ** rng.uniform(-2, 1),
            rng.integers(3),
            rng.integers(3, 50),
            replica_memory_bytes=rng.integers(1, 9) * MB,
            startup_seconds=rng.integers(90),
            queue_limit=rng.choice([None, 20]),
        )
        for i in range(rng.integers(1, 5))
    ]
    least = sum(stage.min_replicas for stage in stages)
    least_bytes = sum(stage.min_replicas * stage.replica_memory_bytes for stage in stages)
    limits = mn.Limits(
        least + rng.integers(1, 30), least_bytes + rng.integers(1, 99) * MB, least + rng.uniform(1, 30)
    )
    policy = mn.PID(kp=10 ** rng.uniform(-3, 0), kd=rng.random(), memory_safety_buffer=rng.choice([0, 0.2]))
    run = mn.simulate(mn.loads.burst(0, 30, every_seconds=900, seed=seed), stages, policy, limits)
    totals = (
        run.trace.assign(alive=lambda t: t["ready"] + t["starting"])
        .groupby("time")[["alive", "memory_bytes"]]
        .sum()
    )
    assert totals["alive"].max() <= min(limits.max_replicas, limits.cores)
    assert totals["memory_bytes"].max() <= limits.memory_bytes
    assert run.summary["limit_breaches"] == 0


def test_minimums_that_cannot_fit_are_refused():
    with refused("min_replicas need 5, but cores is"):
        mn.simulate(mn.loads.steady(1), mn.Stage("a", 1, min_replicas=5), OURS, mn.Limits(cores=4))


def hpa(policy, *readings):
    rows = [
        STAGE | {"tick": t, "stage": "a", "replicas": r, "utilization": u}
        for t, (r, u) in enumerate(readings)
    ]
    return mn.replay(policy, pd.DataFrame(rows))["final"].tolist()


def test_hpa_follows_kubernetes():
    assert [hpa(mn.HPA(0.5), (10, busy))[0] for busy in (0.55, 0.56, 0.75)] == [10, 12, 15]
    assert [hpa(mn.HPA(0.1), (count, 1))[0] for count in (1, 3, 10)] == [5, 7, 20]
    assert [hpa(mn.HPA(0.1, scale_up_replicas=0), (count, 1))[0] for count in (1, 3)] == [4, 6]
    assert hpa(mn.HPA(0.5), (10, 0.5), *[(10, 0)] * 20) == [10] * 20 + [1]  # 300 s of 15 s ticks


def test_a_replay_names_a_bad_reading():
    with refused("row 0, queue_depth"):
        decide(THEIRS, [{"queue_depth": -1}])
    with refused("no arrivals column"):
        mn.replay(OURS, pd.DataFrame([STAGE | {"tick": 0, "stage": "a"}]).drop(columns="arrivals"))


def test_pid_does_not_swing_on_a_steady_load():
    run = mn.simulate(mn.loads.steady(6, "6h", poisson=False), mn.Stage("a", 4), OURS)
    assert run.summary["reversals"] <= 2


def test_a_log_read_as_text_replays_the_same():
    log = pd.DataFrame([STAGE | {"tick": t, "stage": "a", "queue_depth": 40 * t} for t in range(12)])
    text = log.astype(str).assign(replica_memory_bytes="1000 MiB")
    assert mn.replay(THEIRS, text)["proposed"].tolist() == mn.replay(THEIRS, log)["proposed"].tolist()


def pid_proposals(policy, *readings):
    log = pd.DataFrame([STAGE | reading | {"tick": t, "stage": "a"} for t, reading in enumerate(readings)])
    return mn.replay(policy, log)["proposed"].tolist()


def test_pids_integral_grows_with_a_lasting_error_up_to_the_need():
    # Arrivals need 10 replicas, and 100 s of work waits: each 30 s tick adds 0.001 x 100 x 30 = 3.
    behind = {"replicas": 10, "queue_depth": 50, "arrivals": 150}
    policy = mn.PID(kp=0, ki=0.001, kd=0, target_wait_seconds=0)
    assert pid_proposals(policy, *[behind] * 5) == [13, 16, 19, 20, 20]
    assert pid_proposals(policy, *[behind | {"ready": 9}] * 2) == [10, 10]  # it rests while one starts


def test_pids_integral_rests_while_a_limit_cuts_it():
    capped = {"replicas": 10, "max_replicas": 10, "queue_depth": 50, "arrivals": 150}
    assert pid_proposals(mn.PID(kp=0, ki=0.001, kd=0, target_wait_seconds=0), *[capped] * 3) == [13] * 3


def test_pid_does_not_grow_a_stage_that_the_next_one_blocks():
    stages = [mn.Stage("fast", 1), mn.Stage("slow", 1, max_replicas=2, queue_limit=5)]
    run = mn.simulate(mn.loads.steady(10, poisson=False), stages, mn.PID(hold_share=0))
    assert run.by_stage("final")[-1].tolist() == [3, 2]


def test_the_safety_buffer_never_denies_a_stage_its_only_replica():
    asleep = [{"replicas": 0, "min_replicas": 0, "queue_depth": 500}]
    assert decide(mn.PID(memory_safety_buffer=0.5), asleep, memory_bytes=1000 * MB) == [1]


def test_hpa_counts_starting_replicas_as_unused():
    half_ready = {"replicas": 10, "ready": 5, "utilization": 1}
    assert decide(mn.HPA(0.46), [half_ready]) == [10]  # 50% over all ten is within tolerance
    assert decide(mn.HPA(0.4), [half_ready]) == [13]


def test_hpa_with_no_behavior_follows_its_highest_wish_upwards():
    assert hpa(mn.HPA(0.3, scale_up_replicas=0), (4, 1), (8, 0.3)) == [8, 14]
    assert hpa(mn.HPA(0.3), (4, 1), (8, 0.3)) == [8, 8]


def test_hpa_on_the_queue_counts_work_in_progress():
    policy, busy = mn.HPA(target_queue_per_replica=5), {"replicas": 10, "processing": 10}
    assert [decide(policy, [busy | {"queue_depth": n}])[0] for n in (45, 46, 900)] == [10, 12, 20]
    assert decide(policy.replace(stabilization_seconds=0), [busy]) == [2]
    assert decide(policy.replace(target_utilization=0.8), [busy | {"queue_depth": 46}]) == [13]


def test_hpa_takes_a_setting_for_each_stage():
    busy = [{"replicas": 10, "processing": 6, "queue_depth": 54}] * 2
    assert decide(mn.HPA([0.5, 0.4]), busy) == [12, 15]
    assert decide(mn.HPA(target_queue_per_replica=[4, 5]), busy) == [15, 12]
    assert decide(mn.HPA(1, stabilization_seconds=[0, 300]), busy) == [6, 10]
    stages = [mn.Stage("a", 1), mn.Stage("b", 1)]
    run = mn.simulate(mn.loads.steady(10, poisson=False), stages, mn.HPA([0.5, 0.25], tolerance=0))
    assert run.by_stage("final")[-1].tolist() == [20, 40]
    with refused("target_utilization: lists 3 values for 2 stages"):
        decide(mn.HPA([0.5] * 3), busy)


def test_the_trace_holds_the_terms_and_the_memory_that_may_be_used():
    load, stage = mn.loads.step(2, 10, poisson=False), mn.Stage("a", 0.5, startup_seconds=20)
    terms = ["feed_forward_replicas", "p_replicas", "i_replicas", "d_replicas"]
    trace = mn.simulate(load, stage, OURS, mn.Limits(memory_bytes=1000)).trace
    assert trace[terms[0]].iloc[-1] == pytest.approx(20)
    rise = trace.loc[1230]  # the first tick after the step
    assert rise["p_replicas"] > 0 and rise["d_replicas"] > 0
    assert rise["proposed"] == round(rise[terms].sum())
    assert set(trace["usable_memory_bytes"]) == {900}
    theirs = mn.simulate(load, stage, THEIRS).trace.query("decided")
    change = theirs["proposed"] - theirs["final"].shift()
    assert change[1:].tolist() == theirs[terms].sum(axis=1).round()[1:].tolist()
    assert mn.simulate(load, stage, mn.Fixed(3)).trace[terms].isna().all(axis=None)


def test_as_shipped_nv_ingest_overruns_its_memory_limit():
    busy = [{"replicas": 8, "processing": 8, "queue_depth": 100, "replica_memory_bytes": 4096 * MB}]
    assert decide(mn.NvIngestPID(), busy, memory_bytes="64 GiB") == [23]
    assert decide(THEIRS, busy, memory_bytes="64 GiB") == [9]
    assert THEIRS.config == mn.NvIngestPID().config
    with refused("stage_costs: expected True or False"):
        mn.NvIngestPID(stage_costs="no")


DATES = pd.date_range("2027-01-14 09:00", periods=6, freq="5min")


@pytest.mark.parametrize(
    "ticks",
    [
        DATES,
        DATES[::-1],
        DATES.tz_localize("Europe/Paris"),
        DATES.astype(str),
        DATES.strftime("%d/%m/%Y %H:%M"),
        DATES.strftime("%H:%M:%S"),
        (DATES + pd.Timedelta("14h 50min")).strftime("%H:%M"),  # over midnight
        DATES - DATES[0],
        1_800_000_000 + 300 * np.arange(6),
        1_800_000_000_000 + 300_000 * np.arange(6),
    ],
)
def test_a_replay_keeps_the_spacing_of_dated_ticks(ticks):
    balanced = STAGE | {"stage": "a", "replicas": 10, "processing": 10, "arrivals": 1500}
    assert mn.replay(OURS, pd.DataFrame([balanced] * 6).assign(tick=ticks))["final"].tolist() == [10] * 6


def test_hpas_window_is_in_seconds_however_ticks_are_spaced():
    log = pd.DataFrame([STAGE | {"stage": "a", "replicas": 10}] * 4)
    log = log.assign(tick=pd.to_timedelta([0, 5, 290, 310], "s"), utilization=[0.5, 0.5, 0, 0])
    assert mn.replay(mn.HPA(0.5), log)["final"].tolist() == [10, 10, 10, 1]


def test_replay_takes_the_order_of_day_and_month():
    log = {
        "stage": "a",
        "replicas": 1,
        "queue_depth": 0,
        "processing": 0,
        "min_replicas": 1,
        "max_replicas": 99,
    }
    log |= {"tick": ["01/05/2026 00:00", "01/05/2026 00:05"], "arrivals": 1500, "records_per_second": 0.5}
    iso = log | {"tick": ["2026-05-01 00:00", "2026-05-01 00:05"]}
    assert mn.replay(mn.PID(), log, day_first=True)["final"].equals(mn.replay(mn.PID(), iso)["final"])


def test_stages_that_want_far_more_than_a_limit_still_share_it_evenly():
    stages = [mn.Stage(name, 1) for name in "abc"]
    trace = mn.simulate(mn.loads.steady(1, 60), stages, mn.Fixed(1000), mn.Limits(max_replicas=100)).trace
    assert sorted(trace["final"].iloc[-3:]) == [33, 33, 34]
