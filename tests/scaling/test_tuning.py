from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

import minions_nb as mn
from tests.common import OFFICE, refused

STAGE = mn.Stage("embed", 0.5, 1, 64, startup_seconds=20)
SEEN, UNSEEN = (mn.loads.burst(3, 22, "3h", seed=seed) for seed in (1, 2))


def test_tuned_pid_holds_unseen_traffic_with_half_the_idle_time_of_any_peer():
    tuned = [mn.tune(SEEN, STAGE, kind, "60 s").best for kind in (mn.PID, mn.NvIngestPID, mn.HPA, mn.Fixed)]
    scores = mn.compare(UNSEEN, STAGE, tuned)
    assert (scores["p95_wait_seconds"] <= 60).all()
    assert scores["idle_replica_hours"].iloc[0] < scores["idle_replica_hours"].iloc[1:].min() / 2


def test_untuned_pid_halves_nv_ingests_idle_time():
    ours, theirs = mn.compare(UNSEEN, STAGE, [mn.PID(), mn.NvIngestPID()]).itertuples()
    assert ours.p95_wait_seconds <= 60 and ours.idle_replica_hours < theirs.idle_replica_hours / 2


def test_the_best_is_the_cheapest_trial_that_holds():
    tuning = mn.tune(SEEN, STAGE, mn.Fixed, 60)
    assert tuning.best == mn.Fixed(tuning.trials.query("holds")["replicas"].min())
    assert tuning.trials["replicas"].is_unique


def test_it_says_when_nothing_holds():
    tuning = mn.tune(SEEN, STAGE.replace(max_replicas=3), mn.PID, 60, trials=32)
    assert tuning.best is None and tuning.reason.startswith("No PID setting holds")
    with refused("No PID setting"):
        _ = tuning.config


def test_nv_ingests_own_names():
    config = mn.tune(SEEN, STAGE, mn.NvIngestPID, 60, trials=64, fixed={"ki": 0}).config
    assert {"pid_kp", "pid_target_queue_depth", "pid_error_boost_factor"} < config.keys()
    assert config["pid_ki"] == 0


def test_an_interrupt_returns_the_best_so_far():
    class Impatient(ThreadPoolExecutor):
        batches = 0

        def submit(self, *arguments):
            self.batches += 1
            if self.batches == 50:
                raise KeyboardInterrupt
            return super().submit(*arguments)

    with Impatient() as executor:
        tuning = mn.tune(SEEN, STAGE, mn.PID, 60, executor=executor, trials=5000)
    assert f"interrupted after {len(tuning.trials)} trials" in tuning.reason


def test_a_dask_cluster_gives_equal_results():
    distributed = pytest.importorskip("distributed")
    local = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0", "dashboard": False},
    }
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster,
        cluster.get_client() as client,
    ):
        for answer in (
            lambda on: mn.tune(SEEN, STAGE, mn.PID, 60, executor=on, trials=64).trials,
            lambda on: mn.compare(SEEN, STAGE, [mn.HPA(), mn.Fixed(9)], executor=on),
            lambda on: mn.forecast(OFFICE, 8, executor=on).runs,
        ):
            pd.testing.assert_frame_equal(answer(client.get_executor()), answer(None), check_exact=True)


def test_a_setting_holds_only_with_the_margin_of_the_wait_in_hand():
    load = mn.loads.steady(0, 600)
    load.iloc[0] = 1000
    trials = mn.tune(load, mn.Stage("a", 1, max_replicas=30), mn.Fixed, 100, margin=0.2).trials
    # 20% more is 1,200 records, whose second half has its p95 at the 1,170th: 78 s on 15 replicas.
    assert trials.query("holds")["replicas"].min() == 15
    assert trials.query("p95_wait_seconds <= 100")["replicas"].min() == 10


def test_a_setting_whose_backlog_keeps_growing_does_not_hold():
    tuning = mn.tune(mn.loads.steady(10, "1h", poisson=False), STAGE, mn.Fixed, "30 min")
    assert tuning.best == mn.Fixed(20)


@pytest.mark.parametrize("kind", [mn.PID, mn.NvIngestPID, mn.HPA])
def test_no_policy_may_save_by_flapping(kind):
    def reversals_per_hour(**options):
        return mn.simulate(SEEN, STAGE, mn.tune(SEEN, STAGE, kind, 60, **options).best).totals.reversals / 3

    assert reversals_per_hour() <= 6 < reversals_per_hour(max_reversals_per_hour=None)


@pytest.mark.parametrize("seed", range(8))
def test_each_stage_gets_its_own_count(seed):
    stages = [mn.Stage(name, rate, 1, 64) for name, rate in (("a", 5), ("b", 0.5), ("c", 2))]
    load = mn.loads.steady(10, "1h", poisson=False)
    assert mn.tune(load, stages, mn.Fixed, 1, margin=0, seed=seed).best == mn.Fixed([2, 20, 5])


def test_hpa_is_tried_on_both_of_its_targets():
    targets = mn.tune(SEEN, STAGE, mn.HPA, 60).trials[["target_utilization", "target_queue_per_replica"]]
    assert targets.notna().any().all() and (targets.notna().sum(axis=1) == 1).all()
