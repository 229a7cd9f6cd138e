"""What is being scaled: the stages of a pipeline, and the limits over all of them."""

import warnings
from collections.abc import Iterable
from typing import Any, Self

import numpy as np

from ..basics import units
from ..basics.errors import InputError, listed
from ..basics.fields import Field, Record
from ..scenario.scenario import Scenario, as_scenario
from ..sizing.formulas import link_seconds
from ..sizing.verdicts import bound
from .presence import Presence, checked_presence

MOST_REPLICAS = 10_000_000
# What can cut a decision, by name and by the code that compiled steps use.
LIMITS = ("stage_max", "max_replicas", "cores", "memory")
NO_LIMIT, STAGE_MAX, MAX_REPLICAS, CORES, MEMORY = range(-1, 4)


def _replicas(label: str, default: int | None, positive: bool = False) -> Field[Any]:
    return Field(label, units.COUNT, default=default, positive=positive, most=MOST_REPLICAS, span=(1, 1000))


class Stage(Record):
    """One stage of a pipeline. `records_per_second` is the rate of one replica, a record at a time.

    A replica works after `startup_seconds`. Beyond the `cached_replicas` that have the model, each
    first start also downloads it: `download_seconds` alone on the link, longer when sharing it.
    A full queue (`queue_limit`) blocks the stage before it. Each finished record passes
    `outputs_per_record` on to the next stage. `presence` says how many Macs are there through the week.
    """

    name = Field[str]("Stage", None, convert=str)
    records_per_second = Field[float]("Rate per replica", units.RATE, positive=True, most=1e12)
    min_replicas: Field[int] = _replicas("Fewest replicas", 0)
    max_replicas: Field[int] = _replicas("Most replicas", 1000, positive=True)
    initial_replicas: Field[int | None] = _replicas("Replicas at the start", None)
    replica_memory_bytes = Field[int]("Memory per replica", units.MEMORY, default=0, most=2**50)
    startup_seconds = Field[float]("Start-up", units.DURATION, default=0, most=1e9, span=(1, 600))
    queue_limit = Field[int | None]("Queue limit", units.COUNT, default=None, most=1e15)
    download_seconds = Field[float]("Model download", units.DURATION, default=0, most=1e9)
    cached_replicas: Field[int] = _replicas("Replicas with the model", 0)
    outputs_per_record = Field[float]("Outputs per record", units.NUMBER, default=1, positive=True, most=1e6)
    presence = Field[Presence | None]("Macs that are there", None, default=None, convert=checked_presence)

    def conflicts(self) -> list[str]:
        return [
            f"{name}: {count} is more than max_replicas, {self.max_replicas}"
            for name in ("min_replicas", "initial_replicas")
            if (count := getattr(self, name) or 0) > self.max_replicas
        ]

    @classmethod
    def from_scenario(cls, scenario: Scenario, **fields: object) -> Self:
        """A replica per usable Mac while it is there, at the measured rate (their mean, where Macs differ).

        Any field given here wins: `Stage.from_scenario(s, startup_seconds=20)`.
        `presence=None` sets the schedules aside.
        """
        s = as_scenario(scenario)
        now = bound(s)
        if not now.usable_workers:
            raise InputError(now.finding)
        macs = s.resolved.usable_macs[s.resolved.usable_macs.are_ever_free()]
        if not len(macs):
            raise InputError("schedule: no Mac that can take the model is ever free")
        presence = Presence.of(macs, s.resolved.start_seconds, s.timezone)
        if "records_per_second" not in fields:
            s.resolved.check_throughput()
            fields["records_per_second"] = float(np.mean(macs.records_per_second) * s.throughput_scale)
        derived = {
            "name": s.model or "inference",
            "max_replicas": len(macs),
            "replica_memory_bytes": s.required_memory_bytes,
            "download_seconds": link_seconds(s.model_download_bytes, s.shared_bytes_per_second),
            "cached_replicas": int(macs.has_model.sum()),
            "presence": presence if min(presence.macs) < len(macs) else None,
        }
        return cls(**(derived | fields))


class Limits(Record):
    """Limits over all stages, at a core a replica. None is no limit; none is read from this machine."""

    max_replicas: Field[int | None] = _replicas("Replica limit", None, positive=True)
    memory_bytes = Field[int | None](
        "Memory limit", units.MEMORY, default=None, positive=True, span=(2**30, 2**40)
    )
    cores = Field[float | None]("Cores", units.AMOUNT, default=None, positive=True, span=(1, 1000))


def as_stages(stages: Stage | Iterable[Stage]) -> list[Stage]:
    chain = list(stages) if isinstance(stages, Iterable) else [stages]
    if not chain or not all(isinstance(stage, Stage) for stage in chain):
        raise InputError("stages: expected a Stage, or a list of them in order")
    names = [stage.name for stage in chain]
    if len(set(names)) < len(names):
        raise InputError(f"stages: each needs its own name, not {listed(names)}")
    if chain[-1].outputs_per_record != 1:
        message = f"outputs_per_record: changes nothing on {chain[-1].name}, as no stage follows it"
        warnings.warn(message, stacklevel=4)
    return chain
