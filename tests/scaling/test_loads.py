import pytest

import minions_nb as mn
from tests.common import refused

loads = mn.loads


@pytest.mark.parametrize("step_seconds", [1, 7, 600])
@pytest.mark.parametrize(
    ("make", "total"),
    [
        (lambda **k: loads.steady("60/min", "1h", **k), 3600),
        (lambda **k: loads.step(1, 4, 900, at_seconds=300, **k), 2700),
        (lambda **k: loads.ramp(0, 10, 1000, **k), 5000),
        (lambda **k: loads.burst(1, 11, 3600, every_seconds=1800, lasting_seconds=60, **k), 4800),
        (lambda **k: loads.daily(1, 3, **k), 172_800),
    ],
)
def test_totals_do_not_depend_on_the_step(make, total, step_seconds):
    assert make(step_seconds=step_seconds, poisson=False).sum() == pytest.approx(total)
    assert make(step_seconds=step_seconds).sum() == pytest.approx(total, abs=4 * total**0.5)


def test_it_is_seeded():
    assert loads.steady(5, seed=1).equals(loads.steady(5, seed=1))
    assert not loads.steady(5, seed=1).equals(loads.steady(5, seed=2))


def test_combine_takes_any_lengths_and_steps():
    both = loads.combine(loads.steady(1, 2, poisson=False), loads.steady(3, 4, step_seconds=2, poisson=False))
    assert both.tolist() == [4, 4, 3, 3]


def test_bad_input():
    with refused("records_per_second: must be 0 or more"):
        loads.steady(-1)
    with refused("over the limit of 50,000,000"):
        loads.steady(1, 50_000_001)


def test_a_short_load_has_its_bursts():
    assert loads.burst(1, 10, 600, poisson=False).sum() == 600 + 9 * 100
