import json
import re
from pathlib import Path

import jsonschema
import pytest
import yaml

import minions_nb as mn
from tests.common import refused

SCHEMA = json.loads((Path(__file__).parents[1] / "cases" / "hpa_schema.json").read_text())
LOAD = mn.loads.burst(3, 12, "1h")
STAGES = [
    mn.Stage("Parse PDFs", 2, 0, 20, startup_seconds=5),
    mn.Stage("nomic-ai/Émbed_v1.5", 0.5, 2, 64, startup_seconds=20),
]


def manifests(**fixed):
    tuning = mn.tune(LOAD, STAGES, mn.HPA, 120, trials=96, fixed=fixed)
    documents = list(yaml.safe_load_all(tuning.settings))
    for document in documents:
        jsonschema.validate(document, SCHEMA)
    return tuning, documents


def number(quantity):
    assert re.fullmatch(r"\d+m?", quantity)
    return int(quantity[:-1]) / 1000 if quantity.endswith("m") else int(quantity)


@pytest.mark.parametrize("unused", ["target_utilization", "target_queue_per_replica"])
def test_each_stage_gets_a_valid_manifest_of_exactly_the_setting_that_was_simulated(unused):
    tuning, documents = manifests(**{unused: None})
    assert [document["metadata"]["name"] for document in documents] == ["parse-pdfs", "nomic-ai-embed-v1-5"]
    specs, best = [document["spec"] for document in documents], tuning.best
    assert [(spec["minReplicas"], spec["maxReplicas"]) for spec in specs] == [(1, 20), (2, 64)]
    for i, spec in enumerate(specs):
        [metric], up, down = spec["metrics"], spec["behavior"]["scaleUp"], spec["behavior"]["scaleDown"]
        if unused == "target_utilization":
            assert number(metric["external"]["target"]["averageValue"]) == best.target_queue_per_replica[i]
        else:
            assert metric["resource"]["target"]["averageUtilization"] / 100 == best.target_utilization[i]
        assert down["stabilizationWindowSeconds"] == best.stabilization_seconds[i] <= 3600
        assert number(up.get("tolerance", "100m")) == number(down.get("tolerance", "100m")) == best.tolerance
        assert {p["type"]: p["value"] for p in up["policies"]} == {
            "Percent": 100,
            "Pods": best.scale_up_replicas,
        }


def test_the_schema_refuses_what_kubernetes_would():
    _, [document, _] = manifests()
    for wrong in ({"scaleDown": {"stabilizationWindowSeconds": 7.5}}, {"scaleDown": {"window": 7}}):
        document["spec"]["behavior"] = wrong
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(document, SCHEMA)


def test_what_a_manifest_cannot_say_is_named():
    tuning, documents = manifests(scale_up_replicas=0, stabilization_seconds=600, tick_seconds=30)
    assert "behavior" not in documents[0]["spec"]
    assert "sync-period=30s" in tuning.settings and "downscale-stabilization=600s" in tuning.settings
    with refused("whole seconds"):
        manifests(stabilization_seconds=300.5)


def test_the_other_policies_give_their_settings():
    fixed, nv, pid = (
        mn.tune(LOAD, STAGES, kind, 120, trials=64) for kind in (mn.Fixed, mn.NvIngestPID, mn.PID)
    )
    assert yaml.safe_load(fixed.settings) == {
        s.name: n for s, n in zip(STAGES, fixed.best.replicas, strict=True)
    }
    assert yaml.safe_load(nv.settings)["pid_kp"] == nv.best.kp
    assert mn.PID(**yaml.safe_load(pid.settings)) == pid.best
    assert (fixed.runs_on, nv.runs_on, pid.runs_on) == ("any system", "nv-ingest", None)
