"""What nbval compares is the same on machines that differ in a last bit, and still sees a real change."""

import math
import statistics
from contextlib import contextmanager
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import minions_nb as mn
from minions_nb.basics import portable
from minions_nb.deadline import events, memory
from tests.common import OFFICE, ROOT

RUNS = 4
BUSY = OFFICE.replace(throughput_scale=40, shared_bytes_per_second="100 Mbit/s", records=400_000)
NO_SETUP = BUSY.replace(setup_cost=0)  # so that a plan keeps it on the Macs
SITES = mn.read_scenario(ROOT / "data/scenarios/three_sites.toml")


def busy_case(seed):
    rng = np.random.default_rng(seed)
    return (SITES if seed % 3 == 2 else BUSY).replace(
        records=int(rng.integers(200_000, 600_000)),
        throughput_scale=int(rng.integers(20, 80)),
        shared_bytes_per_second=int(rng.integers(5, 20)) * 1e6,
        throughput_spread=int(rng.integers(5, 40)) / 100,
        throughput_error=int(rng.integers(5, 30)) / 100,
        mean_seconds_between_interruptions=int(rng.integers(300, 3000)),
    )


def forecast_text(s, seed=0):
    result = mn.forecast(s, RUNS, seed)
    return repr(result), repr(mn.plot.burndown(result)), repr(mn.plot.times(result))


def next_up(function):
    """As another machine's library might answer. All of them agree where the result is a whole number."""

    def nudged(*arguments, **options):
        result = function(*arguments, **options)
        return np.where(result == np.rint(result), result, np.nextafter(result, np.inf))[()]

    return nudged


@contextmanager
def another_machine():
    class Generator(np.random.Generator):
        lognormal, normal = next_up(np.random.Generator.lognormal), next_up(np.random.Generator.normal)

    with pytest.MonkeyPatch.context() as patch:
        for name in ("exp", "log", "log1p", "log10"):
            patch.setattr(math, name, next_up(getattr(math, name)))
        for name in ("exp", "log", "sin", "interp", "geomspace"):
            patch.setattr(np, name, next_up(getattr(np, name)))
        patch.setattr(statistics.NormalDist, "inv_cdf", next_up(statistics.NormalDist.inv_cdf))
        patch.setattr(np.random, "default_rng", lambda seed: Generator(np.random.PCG64(seed)))
        memory.forget()  # each machine makes its own runs
        yield
    memory.forget()


@pytest.mark.parametrize("seed", range(12))
def test_a_busy_forecast_ignores_a_last_bit_and_sees_a_real_change(seed):
    s = busy_case(seed)
    here = forecast_text(s, seed)
    with another_machine():
        assert forecast_text(s, seed) == here
    names = ["throughput_spread", "throughput_error", "throughput_scale", "shared_bytes_per_second"]
    names.append("mean_seconds_between_interruptions")
    last_bits = {name: math.nextafter(getattr(s, name), math.inf * (-1) ** seed) for name in names}
    assert forecast_text(s.replace(**last_bits), seed) == here
    name = names[seed % len(names)]
    assert forecast_text(s.replace(**{name: getattr(s, name) * 1.001}), seed) != here


def autoscaled():
    load = mn.loads.daily(5, 90, "6h", step_seconds=45, poisson=False)
    return mn.loads.combine(load, mn.loads.steady(3, "6h", step_seconds=20)), mn.Stage(
        "embed", records_per_second=7, max_replicas=20
    )


ANSWERS = {
    "plan": lambda: mn.plot.plan(mn.plan({"a": NO_SETUP, "b": NO_SETUP.replace(records=300_000)}, runs=RUNS)),
    "sites": lambda: mn.plot.sites(mn.forecast(busy_case(2), RUNS)),
    "rank": lambda: mn.plot.actions(mn.rank(BUSY, runs=RUNS)),
    "macs": lambda: mn.plot.macs(BUSY, runs=RUNS),
    "sweep": lambda: mn.plot.sweep(
        mn.sweep(BUSY, odds=True, runs=RUNS, throughput_scale=np.geomspace(20, 70, 3))
    ),
    "simulation": lambda: mn.plot.trace(mn.simulate(*autoscaled(), mn.PID())),
    "tuning": lambda: mn.plot.frontier(mn.tune(*autoscaled(), mn.PID, p95_wait_seconds=60, trials=64)),
}


@pytest.mark.parametrize("answer", ANSWERS)
def test_every_answer_reads_the_same_on_another_machine(answer):
    here = repr(ANSWERS[answer]())
    with another_machine():
        assert repr(ANSWERS[answer]()) == here


def test_a_review_reads_the_same_on_another_machine(tmp_path):
    s = BUSY.replace(records=100_000)
    here = repr(mn.review(s, tmp_path / "review.html"))
    with another_machine():
        assert repr(mn.review(s, tmp_path / "review.html")) == here


def test_the_compiled_engine_rounds_as_python_does_and_fuses_nothing():
    """A fused product would leave all 53 bits."""
    for value in np.log(np.random.default_rng(0).random(200)).tolist():
        result = events._rounded(value, 20)
        assert result == portable.rounded(value, 20) == pytest.approx(value, rel=2**-20)
        assert abs(Fraction(result).numerator) < 2**20
    assert not [path for path in ROOT.glob("minions_nb/**/*.py") if "fastmath=" in path.read_text("utf-8")]


def test_a_value_between_two_roundings_keeps_its_fingerprint():
    def fingerprint(value):
        return mn.Chart("", pd.DataFrame({"records": [value, np.inf, np.nan]}), "", []).fingerprint

    between = 2.0**24 + 1
    assert len({fingerprint(math.nextafter(between, towards)) for towards in (0, between, math.inf)}) == 1
    assert fingerprint(between + 4) != fingerprint(between)


def test_the_portable_functions_agree_with_numpys():
    rng = np.random.default_rng(0)
    turns = np.r_[rng.uniform(-3, 3, 1000), np.arange(-8, 9) / 4]
    assert portable.sine(turns) == pytest.approx(np.sin(2 * np.pi * turns), abs=1e-14)
    knots, levels = np.sort(rng.integers(0, 40, 60)), rng.random(60)  # some knots come twice
    at = np.arange(-2, 43, 0.25)
    at = at[at >= knots[0]]
    assert portable.interpolate(at, knots, levels) == pytest.approx(np.interp(at, knots, levels))
    assert portable.interpolate([0, 9], [3], [5]).tolist() == [5, 5]
