"""A gate that holds a capacity threshold in CI."""

import math
from collections.abc import Callable

from .basics import human, units
from .basics.errors import InputError, expect, located
from .scenario.scenario import Scenario, ScenarioLike, as_scenario
from .sizing.headroom import headroom
from .sizing.verdicts import bound


def _short(what: str, has: float, wanted: float, show: Callable[[float], str]) -> str:
    return f"{what} is {show(has)}, {show(wanted - has)} short of the {show(wanted)} required"


def _judge_transfers(s: Scenario, deadline_seconds: float, wanted_seconds: float) -> tuple[bool, str]:
    left_seconds = deadline_seconds - bound(s).seconds
    if left_seconds < wanted_seconds:
        return False, _short("time to spare after transfers", left_seconds, wanted_seconds, human.duration)
    return True, f"the transfer bound leaves {human.duration(left_seconds)} for compute"


def _judge_forecast(s: Scenario, deadline_seconds: float, wanted_seconds: float) -> tuple[bool, str]:
    from .deadline.forecasts import forecast  # Numba loads only for a gate that needs it
    from .deadline.on_time import ON_TIME_ODDS

    try:
        result = forecast(s)
    except InputError as error:  # what cannot be forecast has not passed
        return False, str(error)
    left_seconds = deadline_seconds - result.finish_seconds(ON_TIME_ODDS)
    if left_seconds == -math.inf:
        return False, repr(result)
    if result.verdict != "on time":
        return False, f"P90 is {human.duration(-left_seconds)} past the deadline. {result!r}"
    if left_seconds < wanted_seconds:
        return False, _short("time to spare at P90", left_seconds, wanted_seconds, human.duration)
    return True, f"on time, with {human.duration(left_seconds)} to spare at P90"


def gate(
    scenario: ScenarioLike,
    *,
    headroom_bytes: int | str = 0,
    spare_seconds: float | str | None = None,
    usable_workers: int | None = None,
    enforce: bool = True,
) -> str:
    """Fail a notebook cell when capacity falls below a threshold, saying by how much.

    Every Mac must take the model with `headroom_bytes` to spare, or `usable_workers` of them if that
    is given. With a deadline and a throughput, the forecast must be on time with `spare_seconds` left at
    P90. With a deadline alone, the transfer bound must leave that long.

    With `enforce=False`, a gate that fails returns its sentence and does not raise, so Run All goes on.
    """
    s = as_scenario(scenario)
    with located("enforce"):
        expect(enforce, bool, "True or False")
    with located("headroom_bytes"):
        wanted_bytes = units.MEMORY.parse(headroom_bytes)
    with located("spare_seconds"):
        wanted_seconds = units.DURATION.parse(spare_seconds or 0)
        if spare_seconds is not None and s.deadline_seconds is None:
            raise InputError("needs the scenario's deadline_seconds")
    with located("usable_workers"):
        wanted_workers = int(Scenario.workers.parse(s.workers if usable_workers is None else usable_workers))
    hosts = headroom(s)
    able = hosts[hosts["fits"] | hosts["reason"].isin(["memory", "GPU limit"])]
    failures, passed = [], []
    if len(able) < wanted_workers:
        failures.append(
            f"at most {human.plural(len(able), 'Mac')} can take the model, "
            f"{wanted_workers - len(able):,} short of the {wanted_workers:,} required"
        )
    else:
        tightest = able.nlargest(wanted_workers, "headroom_bytes").iloc[-1]
        spare_bytes = tightest["headroom_bytes"]
        passed.append(f"{human.memory(spare_bytes)} of headroom on {human.plural(wanted_workers, 'Mac')}")
        if spare_bytes < wanted_bytes:
            failures.append(
                _short(f"headroom on {tightest['host']}", spare_bytes, wanted_bytes, human.memory)
            )
    result = bound(s)
    if s.deadline_seconds is not None and result.usable_workers:
        judge = _judge_forecast if s.has_throughput else _judge_transfers
        holds, words = judge(s, s.deadline_seconds, wanted_seconds)
        (passed if holds else failures).append(words)
    elif result.earliest_seconds == math.inf:
        failures.append(result.finding)
    if not failures:
        return "Capacity gate passed: " + "; ".join(passed)
    sentence = "Capacity gate failed: " + "; ".join(failures)
    if enforce:
        raise AssertionError(sentence)
    return sentence
