"""Ray LLM's `placement_group_config`, accepted and refused as Ray LLM does."""

import math
from collections.abc import Mapping
from typing import Literal, Self

import pydantic

from ..basics.errors import InputError, refuse

Strategy = Literal["PACK", "SPREAD", "STRICT_PACK", "STRICT_SPREAD"]
DEVICES = ("GPU", "TPU")  # come in whole units, and a fraction must fit on one of them


class BundleConfig(pydantic.BaseModel, extra="allow"):
    """What one worker asks for. Any other key is a custom resource; `memory` is in bytes."""

    CPU: pydantic.NonNegativeFloat = 0.0
    GPU: pydantic.NonNegativeFloat = 0.0

    @pydantic.model_validator(mode="after")
    def _custom_amounts_are_numbers(self) -> Self:
        custom = self.model_extra or {}
        wrong = [name for name in custom if not isinstance(custom[name], int | float) or custom[name] < 0]
        refuse([f"{name} takes a plain number, 0 or more, not {custom[name]!r}" for name in wrong])
        return self


class PlacementGroupConfig(pydantic.BaseModel, extra="forbid"):
    """A strategy, and either every bundle or the one that each worker gets."""

    bundle_per_worker: BundleConfig | None = None
    bundles: list[BundleConfig] | None = None
    strategy: Strategy = "PACK"

    @pydantic.model_validator(mode="after")
    def _one_way_to_list_bundles(self) -> Self:
        if (self.bundle_per_worker is None) == (self.bundles is None):
            raise InputError("give exactly one of bundle_per_worker and bundles")
        return self

    def expanded(
        self, tensor_parallel_size: int = 1, pipeline_parallel_size: int = 1
    ) -> list[dict[str, float]]:
        """The bundles that Ray is asked for, each with only the keys that were written."""
        workers = tensor_parallel_size * pipeline_parallel_size
        bundles = [self.bundle_per_worker] * workers if self.bundle_per_worker else self.bundles or []
        return [bundle.model_dump(exclude_unset=True) for bundle in bundles]


def as_config(value: object) -> PlacementGroupConfig:
    """The config itself, or the one inside a whole Ray LLM config."""
    if isinstance(value, Mapping) and "placement_group_config" in value:
        value = value["placement_group_config"]
    try:
        return PlacementGroupConfig.model_validate(value)
    except pydantic.ValidationError as error:
        found = []
        for problem in error.errors():
            where = ".".join(map(str, problem["loc"])) or "config"
            found.append(f"{where}: {problem['msg']}")
        raise InputError("; ".join(found).replace("Value error, ", "")) from None


def check_creatable(bundles: list[dict[str, float]]) -> None:
    """Refuse what the config lets through but Ray refuses when it creates the group."""
    problems = [] if bundles else ["the group has no bundles"]
    for number, bundle in enumerate(bundles):
        if not any(bundle.values()):
            problems.append(f"bundle {number} asks for nothing")
        for name, amount in bundle.items():
            if name in ("", "bundle"):
                problems.append(f"bundle {number}: {name!r} cannot name a resource")
            if name in DEVICES and 1 < amount < math.inf and amount % 1:
                problems.append(f"bundle {number}: {name} above 1 must be whole, not {amount}")
    refuse(problems)
