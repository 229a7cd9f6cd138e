"""The kit's own controller: feed-forward on arrivals, and PID feedback on the backlog."""

from typing import Any

import numpy as np

from ...basics import units
from ...basics.fields import Field
from ..pipeline import NO_LIMIT
from .base import Policy

_RATE, _INTEGRAL, _BACKLOG, _SLOPE, _LEVEL, _IDLE_SECONDS, _WEIGHT = range(7)  # columns of the state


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
    def decide(settings: Any, stages: Any, pipeline: Any, state: Any) -> None:
        kp, ki, kd, target_seconds, headroom = settings[:5]
        smoothing_seconds, down_seconds, hold_share, idle_seconds, buffer = settings[5:10]
        p = pipeline[0]
        p.memory_buffer = buffer
        dt = p.elapsed_seconds
        smooth, fall = 1 - np.exp(-dt / smoothing_seconds), 1 - np.exp(-dt / down_seconds)
        supply = np.inf  # the most records per second that the stages so far can pass on
        offered = stages[0].arrivals / dt if dt else 0.0
        for i, stage in enumerate(stages):
            row, rate = state[i], stage.records_per_second
            waiting = stage.queue_depth + stage.held_back
            if dt:
                row[_WEIGHT] += smooth * (1 - row[_WEIGHT])
                row[_RATE] += (
                    smooth / row[_WEIGHT] * (max(min(offered, supply), stage.arrivals / dt) - row[_RATE])
                )
                row[_SLOPE] += 0.5 * ((waiting / rate - row[_BACKLOG]) / dt - row[_SLOPE])
            row[_BACKLOG] = waiting / rate
            need = row[_RATE] / rate
            error = row[_BACKLOG] - target_seconds * need
            # Without this, a need of 1.5 replicas would be met by swinging between 1 and 2.
            floor = max(1.0, stage.min_replicas, min(stage.replicas, np.ceil(hold_share * need - 0.1)))
            # The integral rests while more replicas cannot be had, or fewer would not help.
            held = stage.limited_by != NO_LIMIT or stage.ready < stage.replicas
            if (error > 0 and not held) or (error < 0 and stage.replicas > floor):
                row[_INTEGRAL] += ki * error * dt
            row[_INTEGRAL] = min(max(row[_INTEGRAL], -need), need)
            wish = max(0.0, headroom * need + kp * error + row[_INTEGRAL] + kd * row[_SLOPE])
            if i + 1 < len(stages) and stages[i + 1].held_back > 0:
                # Blocked by the next stage: more replicas here would only wait too.
                wish = min(wish, 1 + stages[i + 1].replicas * stages[i + 1].records_per_second / rate)
            level = min(row[_LEVEL], stage.replicas) if dt else stage.replicas
            row[_LEVEL] = wish if wish > level else level + fall * (wish - level)

            working = waiting > 0 or stage.processing > 0 or stage.arrivals > 0 or offered > 0
            row[_IDLE_SECONDS] = 0 if working else row[_IDLE_SECONDS] + dt
            if not working and (row[_IDLE_SECONDS] >= idle_seconds or stage.replicas == 0):
                row[_LEVEL] = row[_INTEGRAL] = stage.proposed = 0
            else:
                stage.proposed = max(floor, np.rint(row[_LEVEL]))
            supply = min(supply, stage.max_replicas * rate)
