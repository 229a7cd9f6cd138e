"""Settings reach `decide` under their right names, and users' positions stay where they were."""

import numba
import pandas as pd
import pytest

import minions_nb as mn

LOAD = mn.loads.burst(1, 12, "2h")
STAGE = mn.Stage("a", 0.5, 1, 64, startup_seconds=20)
pid_decide = numba.njit(mn.PID.decide, error_model="numpy")


def decisions(policy):
    return mn.simulate(LOAD, STAGE, policy).trace["final"].tolist()


def proposals(policy, stages):
    reading = {"tick": 0, "replicas": 1, "queue_depth": 0, "processing": 0, "min_replicas": 0}
    log = pd.DataFrame([reading | {"stage": i} for i in range(stages)])
    log = log.assign(max_replicas=99, records_per_second=1, arrivals=0)
    return mn.replay(policy, log)["proposed"].tolist()


@pytest.mark.parametrize(
    ("parent", "name", "value"),
    [
        (mn.PID, "kd", 0.5),
        (mn.PID, "tick_seconds", 10),
        (mn.NvIngestPID, "error_boost_factor", 3),
        (mn.HPA, "tolerance", 0.3),
        (mn.Fixed, "replicas", 7),
    ],
)
def test_a_subclass_may_override_a_field_and_add_one(parent, name, value):
    fields = {"extra": mn.Field("Extra", default=5), name: mn.Field(name, default=value)}
    mine, theirs = type("Mine", (parent,), fields)(), parent(**{name: value})
    assert decisions(mine) == decisions(theirs)
    assert mine.compiled() is theirs.compiled()  # the one that is cached on disk


def test_a_subclass_may_call_the_decide_that_it_inherits():
    class Mine(mn.PID):
        boost = mn.Field("Boost", default=2)
        kd = mn.Field("kd", default=0.25)

        @staticmethod
        def decide(settings, stages, pipeline, state):
            boosted = settings.copy()
            boosted[1] *= settings.boost
            pid_decide(boosted, stages, pipeline, state)

    class Reordered(Mine):
        ki = mn.Field("ki", default=1e-4)
        kp = mn.Field("kp", default=0.01)

    class Sliced(mn.PID):
        extra = mn.Field("Extra", default=2)

        @staticmethod
        def decide(settings, stages, pipeline, state):
            pid_decide(settings[1:], stages, pipeline, state)

    assert decisions(Mine()) == decisions(mn.PID(kd=0.5))
    assert decisions(Reordered()) == decisions(mn.PID(kp=0.02, ki=1e-4, kd=0.25))
    assert decisions(Sliced(kp=0.03)) == decisions(mn.PID(kp=0.03))


def test_own_fields_come_first_and_the_settings_are_still_an_array():
    class Mine(mn.HPA):
        size = mn.Field("Size", default=7)
        tolerance = mn.Field("Tolerance", default=2)

        @staticmethod
        def decide(settings, stages, pipeline, state):
            size, tolerance = settings[:2]
            stages[0].proposed = size * 10 + tolerance
            stages[1].proposed = settings[-1]
            stages[2].proposed = (settings * 2).sum()
            stages[3].proposed = settings.size
            stages[4].proposed = settings.scale_up_replicas

    total = 7 + 2 + 1 + 300 + 4 + 15
    assert proposals(Mine(target_utilization=1), 5) == [72, 15, 2 * total, 6, 4]


def test_the_settings_go_wherever_a_plain_array_does():
    first = numba.njit("float64(float64[::1])")(lambda values: values[0])

    class Mine(mn.Policy):
        count = mn.Field("Count", default=3)

        @staticmethod
        def decide(settings, stages, pipeline, state):
            values = settings.copy()
            for stage in stages:
                stage.proposed = first(settings) + values[0]
                values = values * 2

    assert proposals(Mine(), 2) == [6, 9]


def test_a_subclass_of_fixed_has_a_count_for_each_stage_and_its_own_fields_by_name():
    class Spare(mn.Fixed):
        spare = mn.Field("Spare", default=10)

        @staticmethod
        def decide(settings, stages, pipeline, state):
            for i, stage in enumerate(stages):
                stage.proposed = settings[i] + settings.spare

    assert proposals(Spare(replicas=[1, 2, 3]), 3) == [11, 12, 13]


def test_a_misspelt_setting_is_named_beside_the_real_ones():
    class Mine(mn.Policy):
        gain = mn.Field("Gain", default=1)

        @staticmethod
        def decide(settings, stages, pipeline, state):
            stages[0].proposed = settings.kp

    with pytest.raises(numba.TypingError, match=r"'kp' of type settings\(gain, tick_seconds\)"):
        proposals(Mine(), 1)
