"""The kit's own controller: feed-forward on arrivals, and PID feedback on the backlog."""

import math

import numpy as np

from ...basics import portable, units
from ...basics.arrays import Floats
from ...basics.fields import Field
from ...basics.running import inlined
from ..pipeline import NO_LIMIT
from .base import Policy
from .readings import Pipeline, StageReading, Stages
from .settings import Settings, by_name, in_order

# Columns of the state.
_RATE = 0  # smoothed arrivals, in records per second
_INTEGRAL = 1  # in replicas
_BACKLOG = 2  # in seconds of one replica's work
_SLOPE = 3  # the backlog's filtered change per second
_LEVEL = 4  # the replicas wished for, before rounding
_IDLE_SECONDS = 5
_WEIGHT = 6  # how much of the smoothing window has been seen, so that the first ticks count in full

_rounded = inlined(portable.rounded)


@inlined
def _share_after(seconds: float, constant_seconds: float) -> float:
    """How much of a gap an exponential decay with this time constant closes."""
    return _rounded(-math.expm1(-seconds / constant_seconds), 26)


@inlined
def _measure(
    stage: StageReading, state: Floats, i: int, expected_per_second: float, seconds: float, smoothing: float
) -> None:
    """Bring stage i's arrival rate, backlog and slope up to date, `seconds` after the last tick."""
    backlog = (stage.queue_depth + stage.held_back) / stage.records_per_second
    if seconds:
        arriving = max(expected_per_second, stage.arrivals / seconds)
        state[i, _WEIGHT] += smoothing * (1 - state[i, _WEIGHT])
        state[i, _RATE] += smoothing / state[i, _WEIGHT] * (arriving - state[i, _RATE])
        state[i, _SLOPE] += 0.5 * ((backlog - state[i, _BACKLOG]) / seconds - state[i, _SLOPE])
    state[i, _BACKLOG] = backlog


class PID(Policy):
    """Replicas = `headroom` x arrival rate / replica rate + kp e + ki integral(e) + kd de/dt.

    The error e is the backlog in seconds of one replica's work, less the `target_wait_seconds` of
    arrivals that may queue. So gains are per second, and mean the same at any scale: kp = 0.02 adds
    the replicas that clear an excess in 50 s. It rises at once, falls over `scale_down_seconds` to no
    less than `hold_share` of what arrivals need, and goes to its minimum after `idle_seconds` with no work.
    """

    kp = Field[float]("kp", units.NUMBER, default=0.015, span=(0.002, 0.08))
    ki = Field[float]("ki", units.NUMBER, default=1e-5, span=(1e-7, 1e-4))
    kd = Field[float]("kd", units.NUMBER, default=0.05, span=(0.005, 1))
    target_wait_seconds = Field[float]("Queue to keep", units.DURATION, default=10, span=(0, 60))
    headroom = Field[float]("Feed-forward gain", units.NUMBER, default=1, span=(0.5, 3))
    smoothing_seconds = Field[float]("Smoothing", units.DURATION, default=60, positive=True, span=(10, 2000))
    scale_down_seconds = Field[float](
        "Scale-down time", units.DURATION, default=60, positive=True, span=(5, 3000)
    )
    hold_share = Field[float]("Capacity to hold", units.FRACTION, default=1, most=1, span=(0, 1))
    idle_seconds = Field[float]("Stop when idle for", units.DURATION, default=300)
    memory_safety_buffer = Field[float]("Memory safety buffer", units.FRACTION, default=0.1, most=0.99)

    reads = ("records_per_second", "arrivals")

    @staticmethod
    def decide(settings: Settings, stages: Stages, pipeline: Pipeline, state: Floats) -> None:
        settings = _by_name(settings)
        pipeline[0].memory_buffer = settings.memory_safety_buffer
        seconds = pipeline[0].elapsed_seconds
        smoothing = _share_after(seconds, settings.smoothing_seconds)
        fall = _share_after(seconds, settings.scale_down_seconds)
        supply = np.inf  # the most records per second that the stages so far can pass on
        offered = stages[0].arrivals / seconds if seconds else 0.0
        for i, stage in enumerate(stages):
            _measure(stage, state, i, min(offered, supply), seconds, smoothing)
            row, rate = state[i], stage.records_per_second
            need = row[_RATE] / rate
            error = row[_BACKLOG] - settings.target_wait_seconds * need
            # Without this, a need of 1.5 replicas would be met by swinging between 1 and 2.
            to_hold = min(stage.replicas, np.ceil(settings.hold_share * need - 0.1))
            floor = max(1.0, stage.min_replicas, to_hold)
            # The integral rests while more replicas cannot be had, or fewer would not help.
            held = stage.limited_by != NO_LIMIT or stage.ready < stage.replicas
            if (error > 0 and not held) or (error < 0 and stage.replicas > floor):
                row[_INTEGRAL] += settings.ki * error * seconds
            row[_INTEGRAL] = min(max(row[_INTEGRAL], -need), need)

            stage.feed_forward_replicas, stage.p_replicas = settings.headroom * need, settings.kp * error
            stage.i_replicas, stage.d_replicas = row[_INTEGRAL], settings.kd * row[_SLOPE]
            wish = stage.feed_forward_replicas + stage.p_replicas + stage.i_replicas + stage.d_replicas
            wish = max(0.0, wish)
            if i + 1 < len(stages) and stages[i + 1].held_back > 0:
                # Blocked by the next stage: more replicas here would only wait too.
                taken_per_second = stages[i + 1].replicas * stages[i + 1].records_per_second
                wish = min(wish, 1 + taken_per_second / (rate * stage.outputs_per_record))
            level = min(row[_LEVEL], stage.replicas) if seconds else stage.replicas
            row[_LEVEL] = wish if wish > level else level + fall * (wish - level)

            waiting = stage.queue_depth + stage.held_back
            working = waiting > 0 or stage.processing > 0 or stage.arrivals > 0 or offered > 0
            row[_IDLE_SECONDS] = 0 if working else row[_IDLE_SECONDS] + seconds
            if not working and (row[_IDLE_SECONDS] >= settings.idle_seconds or stage.replicas == 0):
                row[_LEVEL] = row[_INTEGRAL] = stage.proposed = 0
            else:
                stage.proposed = max(floor, np.rint(row[_LEVEL]))
            supply = min(supply, stage.max_replicas * rate) * stage.outputs_per_record
            offered *= stage.outputs_per_record


_by_name = by_name(in_order(PID.fields))
