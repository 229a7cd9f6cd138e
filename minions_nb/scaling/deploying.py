"""A policy's settings in the form that the system which runs it takes."""

import re
import unicodedata

import yaml

from ..basics.errors import InputError, listed
from .pipeline import Stage
from .policies.base import Policy
from .policies.fixed import Fixed
from .policies.hpa import HPA
from .policies.nv_ingest import NvIngestPID

Manifest = dict[str, object]
# A subclass has a rule of its own, which none of these systems runs.
_SYSTEMS: dict[type[Policy], str] = {HPA: "Kubernetes", NvIngestPID: "nv-ingest", Fixed: "any system"}
_CLUSTER = HPA()  # what Kubernetes does unless it is told otherwise


def runs_on(policy_class: type[Policy]) -> str | None:
    """The system that runs this policy today, or None if someone has to write the controller."""
    return _SYSTEMS.get(policy_class)


def settings_text(policy: Policy, stages: list[Stage]) -> str:
    """YAML: manifests for HPA, a count by stage for Fixed, and otherwise the settings by name."""
    documents: list[Manifest] = [dict(policy.exported())]
    if type(policy) is HPA:
        notes, documents = _hpa_notes(policy), manifests(policy, stages)
    elif type(policy) is Fixed:
        notes = ["The replicas of each stage."]
        counts = policy.standing_replicas(len(stages))
        documents = [
            {
                stage.name: min(max(count, stage.min_replicas), stage.max_replicas)
                for stage, count in zip(stages, counts, strict=True)
            }
        ]
    elif type(policy) is NvIngestPID:
        notes = [f"For nv-ingest's ScalingConfig, with a decision every {policy.tick_seconds:g} s."]
    else:
        notes = [f"No system runs {type(policy).__name__} today. These are for a controller that you write."]
    comments = "".join(f"# {note}\n" for note in notes)
    return comments + str(yaml.safe_dump_all(documents, sort_keys=False, allow_unicode=True))


def manifests(policy: HPA, stages: list[Stage]) -> list[Manifest]:
    """An `autoscaling/v2` HorizontalPodAutoscaler for each stage, on a Deployment of the stage's name."""
    names = [_label(stage.name) or f"stage-{i + 1}" for i, stage in enumerate(stages)]
    if len(set(names)) < len(names):
        raise InputError(f"stages: Kubernetes would call them {listed(names)}; give each its own name")
    return [
        {
            "apiVersion": "autoscaling/v2",
            "kind": "HorizontalPodAutoscaler",
            "metadata": {"name": name},
            "spec": {
                "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": name},
                "minReplicas": max(1, stage.min_replicas),
                "maxReplicas": stage.max_replicas,
                "metrics": _metrics(own, name),
                **_behavior(own),
            },
        }
        for name, stage, own in zip(names, stages, _by_stage(policy, len(stages)), strict=True)
    ]


def _by_stage(policy: HPA, count: int) -> list[HPA]:
    lists = {name: policy.for_each_stage(name, count) for name in policy.given}
    return [policy.replace(**{name: values[i] for name, values in lists.items()}) for i in range(count)]


def _label(name: str) -> str:
    """A name that Kubernetes takes: at most 63 small letters, digits and inner hyphens."""
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    return re.sub("[^a-z0-9]+", "-", plain.lower())[:63].strip("-")


def _whole(name: str, value: object, parts: int, unit: str) -> int:
    """The value in Kubernetes' own unit. Rounding it would deploy a setting that was not simulated."""
    assert isinstance(value, int | float)
    if abs(value * parts - round(value * parts)) > 1e-6:
        raise InputError(f"{name}: Kubernetes takes whole {unit}, so it cannot be given {value:g}")
    return round(value * parts)


def _quantity(name: str, value: object) -> str:
    thousandths = _whole(name, value, 1000, "thousandths")
    return f"{thousandths}m" if thousandths % 1000 else str(thousandths // 1000)


def _metrics(policy: HPA, name: str) -> list[Manifest]:
    metrics: list[Manifest] = []
    if policy.target_utilization is not None:
        percent = _whole("target_utilization", policy.target_utilization, 100, "percents")
        busy = {"type": "Utilization", "averageUtilization": percent}
        metrics.append({"type": "Resource", "resource": {"name": "cpu", "target": busy}})
    if policy.target_queue_per_replica is not None:
        records = _quantity("target_queue_per_replica", policy.target_queue_per_replica)
        metric = {"name": "records_in_flight", "selector": {"matchLabels": {"stage": name}}}
        target = {"type": "AverageValue", "averageValue": records}
        metrics.append({"type": "External", "external": {"metric": metric, "target": target}})
    return metrics


def _behavior(policy: HPA) -> Manifest:
    if not policy.scale_up_replicas:
        return {}  # this is the rule of a manifest with no such block
    period = _whole("tick_seconds", policy.tick_seconds, 1, "seconds")
    window = _whole("stabilization_seconds", policy.stabilization_seconds, 1, "seconds")
    tolerance = {}
    if policy.tolerance != _CLUSTER.tolerance:
        tolerance = {"tolerance": _quantity("tolerance", policy.tolerance)}
    steps = [
        {"type": "Percent", "value": 100, "periodSeconds": period},
        {"type": "Pods", "value": policy.scale_up_replicas, "periodSeconds": period},
    ]
    return {
        "behavior": {
            "scaleUp": {
                "stabilizationWindowSeconds": 0,
                "selectPolicy": "Max",
                "policies": steps,
                **tolerance,
            },
            "scaleDown": {"stabilizationWindowSeconds": window, **tolerance},
        }
    }


def _hpa_notes(policy: HPA) -> list[str]:
    """What the manifests need of the cluster."""
    notes = ["Each scales the Deployment of its own name."]
    if policy.target_utilization is not None:
        notes.append("CPU stands for the share of time that a replica is busy: request what a busy one uses.")
    if policy.target_queue_per_replica is not None:
        notes.append("Publish records_in_flight, a stage's queued records plus those in progress.")
    flags = {"sync-period": "tick_seconds"}
    if not policy.scale_up_replicas:
        flags |= {"downscale-stabilization": "stabilization_seconds", "tolerance": "tolerance"}
    elif policy.tolerance != _CLUSTER.tolerance:
        notes.append(
            "tolerance needs the HPAConfigurableTolerance feature; without it, the cluster's applies."
        )
    for flag, field in flags.items():
        if (value := getattr(policy, field)) != getattr(_CLUSTER, field):
            if isinstance(value, tuple):
                raise InputError(
                    f"{field}: with scale_up_replicas=0, Kubernetes has one value for all stages"
                )
            unit = "s" if field.endswith("seconds") else ""
            notes.append(f"The controller manager needs --horizontal-pod-autoscaler-{flag}={value}{unit}.")
    return notes
