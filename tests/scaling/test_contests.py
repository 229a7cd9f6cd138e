import numpy as np
import pytest

import minions_nb as mn
from minions_nb.report.autoscaling import Results
from minions_nb.scaling.holdback import hold_back
from tests.common import refused

STAGE = mn.Stage("embed", 0.5, 1, 64, startup_seconds=20)
BURSTS = mn.loads.burst(3, 22, "6h")


@pytest.mark.parametrize("peak", ["9h", "12h", "14h"])
def test_both_parts_of_a_day_have_its_morning_and_its_afternoon(peak):
    load = mn.loads.daily(2, 22, peak_at_seconds=peak)
    seen, held_back, _ = hold_back(load, 80)
    assert seen.sum() + held_back.sum() == load.sum()
    hours = load.resample("1h").mean()
    for part in (seen, held_back):
        rates = part.resample("30min").mean()
        assert np.corrcoef(rates, hours)[0, 1] > 0.9
        assert rates.max() == pytest.approx(22, rel=0.1)


def test_neither_part_of_a_short_load_opens_in_a_burst_unless_both_do():
    # A slow policy would keep the burst's replicas for most of that part, and lose for it.
    seen, held_back, _ = hold_back(mn.loads.burst(3, 9, "1h", every_seconds="10 min"), 60)
    assert held_back.iloc[:60].mean() == pytest.approx(seen.iloc[:60].mean(), rel=0.3)


def test_whole_days_are_held_back_where_there_are_several():
    load = mn.loads.daily(2, 22, "2d", step_seconds=60)
    assert hold_back(load, 80).held_back.tolist() == load.iloc[1440:].tolist()


@pytest.mark.parametrize(
    ("load", "cause"),
    [
        (mn.loads.steady(5, "10min"), "too little traffic"),
        (mn.loads.burst(1, 22, "3h", every_seconds="3h", lasting_seconds=60), "of the load's peak"),
    ],
)
def test_it_says_why_nothing_is_held_back(load, cause):
    contest = mn.tune_all(load, STAGE, 60, policies=[mn.Fixed])
    assert contest.held_back is None and cause in contest.reason


def test_only_whole_weeks_keep_traffic_in_step_with_a_schedule():
    load = mn.loads.daily(2, 22, "14d", step_seconds=60)
    assert hold_back(load.iloc[: 4 * 1440], 80, scheduled=True).held_back is None
    assert hold_back(load, 80, scheduled=True).held_back.tolist() == load.iloc[7 * 1440 :].tolist()


def test_where_pid_wins_it_names_the_best_that_can_be_deployed():
    contest = mn.tune_all(BURSTS, STAGE, 60)
    table = contest.table
    assert set(table.index) == {"PID", "NvIngestPID", "HPA on utilization", "HPA on queue", "Fixed"}
    assert contest.winner is contest.tunings["PID"]
    peers = table.query("holds").drop("PID")["replica_hours"]
    assert contest.deployable.policy_name == peers.idxmin()
    assert (
        f"is {peers.idxmin()}, for {peers.min() - table.replica_hours['PID']:.3g} replica-hours"
        in contest.reason
    )
    scored = mn.simulate(contest.held_back, STAGE, contest.winner.best).totals
    assert table.replica_hours["PID"] == scored.replica_hours
    assert (table.query("holds")["reversals_per_hour"] <= 6).all()


def test_a_policy_that_holds_nothing_stays_with_its_reason():
    contest = mn.tune_all(
        BURSTS, STAGE.replace(startup_seconds=200), 5, policies=[mn.Fixed, mn.PID], trials=1
    )
    assert len(contest.table) == 2 and not contest.table.holds["PID"]
    assert contest.table.reason["PID"].startswith("No PID setting holds")
    nothing = mn.tune_all(BURSTS, STAGE.replace(max_replicas=3), 60, trials=8)
    assert nothing.winner is None and len(nothing.table) == 5 and "No policy holds" in nothing.reason


def test_wrong_policies_are_refused():
    for policies in ([], [mn.PID, mn.PID], [mn.PID()]):
        with refused("expected"):
            mn.tune_all(BURSTS, STAGE, 60, policies=policies)


def test_a_review_shows_the_whole_contest():
    contest = mn.tune_all(BURSTS, STAGE, 60, trials=32)
    scores, search = Results(contest).sections()
    assert scores.text == contest.reason
    assert set(search.charts[0].data["policy"]) == set(contest.table.index)


def test_each_score_says_which_traffic_it_is_of():
    contest = mn.tune_all(BURSTS, STAGE, 60, policies=[mn.Fixed])
    assert contest.reason.startswith("On the 3 h of traffic held back, Fixed is the cheapest")
    assert mn.plot.policies(contest.table).finding.endswith("on the 3 h of traffic held back")
    assert mn.plot.frontier(contest.winner).finding.endswith("on the 3 h of traffic used for tuning")


def test_where_nothing_holds_the_nearest_miss_comes_first_and_not_the_cheapest():
    stage = STAGE.replace(max_replicas=30, startup_seconds=300)
    contest = mn.tune_all(BURSTS, stage, 5, trials=32, max_reversals_per_hour=None)
    table = contest.table
    assert contest.winner is None and table["p95_wait_seconds"].iloc[0] == table["p95_wait_seconds"].min()
    assert table["replica_hours"].iloc[0] > table["replica_hours"].min()
    assert contest.nearest is contest.tunings[table.index[0]].nearest
    with refused("no settings to deploy"):
        _ = contest.settings


def test_where_only_pid_holds_its_settings_are_given():
    contest = mn.tune_all(BURSTS, STAGE, 60, policies=[mn.PID], trials=64)
    assert contest.deployable is None and contest.settings.endswith(contest.winner.settings)


def test_it_names_the_limit_that_the_mean_load_is_over():
    load, stage = mn.loads.steady(10, poisson=False), STAGE.replace(replica_memory_bytes="1 GiB")
    contest = mn.tune_all(load, stage, 60, mn.Limits(memory_bytes="8 GiB"), policies=[mn.Fixed])
    assert "come to 20 GiB, but memory_bytes is 8 GiB" in contest.reason


@pytest.mark.parametrize(("target_seconds", "is_said"), [(0.2, True), (5, False)])
def test_it_says_when_the_target_is_finer_than_the_steps(target_seconds, is_said):
    contest = mn.tune_all(mn.loads.steady(5, step_seconds=5), STAGE, target_seconds, policies=[mn.Fixed])
    assert ("counted in steps of 5 s" in contest.reason) == is_said


def test_a_long_load_with_no_like_parts_is_not_called_short():
    load = mn.loads.steady(2, "14d", step_seconds=300, poisson=False)
    load.iloc[1000] *= 10
    _, held_back, how = hold_back(load, 80)
    assert held_back is None and "too little" not in how
    assert "these 14 days" in how and "one part reaches only 10% of the load's peak" in how
    assert "by whole weeks" in hold_back(load, 80, scheduled=True).how


def test_a_short_load_is_told_how_much_would_do():
    assert "give 2 h or more" in hold_back(mn.loads.steady(5, "119 min"), 600).how
    assert hold_back(mn.loads.steady(5, "2h"), 600).held_back is not None
