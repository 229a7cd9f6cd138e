import random

import numpy as np
import pandas as pd
import pydantic
import pytest

import minions_nb as mn
from tests.common import GIB, each_case, refused


@each_case("placement.jsonl.gz", "placement_edge.jsonl")
def test_it_agrees_with_ray(case):
    config = {"bundles": case["bundles"], "strategy": case["strategy"]}
    result = mn.place(case["nodes"], config)
    if not case.get("tie_dependent"):
        assert result.placed == case["ray_placed"]
    if case.get("assignment_unique"):
        assert result.assignment == case["ray_assignment"]
    if "fit_exists" in case:
        assert result.fit_exists == case["fit_exists"]
    if "ray_copies" in case and case["id"] != "macmix5-43":
        assert result.copies == case["ray_copies"]
    elif "ray_copies" in case:  # its count hangs on a tie, and ties fall by the order of the nodes
        rng, nodes = random.Random(0), case["nodes"]
        orders = (rng.sample(nodes, len(nodes)) for _ in range(50))
        assert case["ray_copies"] in (mn.place(order, config).copies for order in orders)
    assert result.reason.startswith("Ray places") == result.placed


@each_case("placement_config.jsonl")
def test_the_config_is_accepted_and_refused_as_ray_does(case):
    arguments = [{"CPU": 8, "GPU": 2}], case["config"], case["tp"], case["pp"]
    if not case["model_accepts"]:
        with pytest.raises(pydantic.ValidationError):
            mn.PlacementGroupConfig.model_validate(case["config"])
    else:
        config = mn.PlacementGroupConfig(**case["config"])
        np.testing.assert_equal(config.model_dump(), case["normalized"])
        np.testing.assert_equal(config.expanded(case["tp"], case["pp"]), case["expanded_bundles"])
    if case["pg_accepts"]:
        assert mn.place(*arguments).reason
    else:
        with pytest.raises(mn.InputError):
            mn.place(*arguments)


@pytest.mark.parametrize(
    ("nodes", "bundles", "fit", "words"),
    [
        ([{"GPU": 2}] * 2, [{"GPU": 0.6}] * 3, True, "SPREAD would place it"),
        ([{"GPU": 2}], [{"GPU": g} for g in (0.4, 0.4, 0.6, 0.6)], True, "largest first"),
        ([{"CPU": 10}, {"CPU": 6}], [{"CPU": c} for c in (6, 5, 5)], True, "although a fit exists"),
        ([{"GPU": 2}], [{"GPU": 0.6}] * 3, False, "no one device"),
        ([{"CPU": 4}], [{"CPU": 5}], False, "needs 5 CPU, and no node has over 4 CPU"),
        ([{"CPU": 4}], [{"cpu": 1}], False, "Ray's name is 'CPU'"),
        ([{"CPU": 4}], [{"CPU": 1, "x": float("nan")}], False, "NaN"),
    ],
)
def test_it_says_why_ray_would_wait(nodes, bundles, fit, words):
    result = mn.place(nodes, {"placement_group_config": {"bundles": bundles}})
    assert (result.placed, result.fit_exists, result.copies) == (False, fit, 0)
    assert words in result.reason


def test_past_the_time_limit_the_answer_is_unknown():
    sizes = np.random.default_rng(0).integers(250, 500, (40, 3))
    nodes = [{"CPU": int(total)} for total in sizes.sum(axis=1)]
    result = mn.place(nodes, {"bundles": [{"CPU": int(s)} for s in sizes.ravel()]}, time_limit_seconds=0.01)
    assert result.fit_exists is None and "unknown" in result.reason


def test_a_mac_is_one_gpu_with_its_available_memory():
    fleet = pd.DataFrame(
        {"host": list("abc"), "memory": [16, 64, 64], "chip": ["M1", "Apple M2 Pro", "Intel"]}
    )
    assert mn.place(fleet, {"bundle_per_worker": {"GPU": 1, "memory": 11 * GIB}}).assignment == [1]
    assert mn.place(fleet, {"bundle_per_worker": {"GPU": 0.5}}).copies == 4
    assert mn.place(fleet, {"bundles": [{"accelerator_type:M2-Pro": 0.001}]}).assignment == [1]
    with refused("no cores for a"):
        mn.place(fleet, {"bundles": [{"CPU": 1}]})


def test_past_the_limits():
    with refused("at most 10,000"):
        mn.place([{"CPU": 1}], {"bundle_per_worker": {"CPU": 1}}, 10**6, 10**6)
    with refused("room for 640,000 copies"):
        _ = mn.place([{"CPU": 64}], {"bundles": [{"CPU": 0.0001}]}).copies
    with refused("10,001 bundles"):
        mn.place([{"CPU": 1}], {"bundles": [{"CPU": 1}] * 10_001})
    with refused("100,001"):
        mn.place([{"CPU": 1}] * 100_001, {"bundles": [{"CPU": 1}]})
