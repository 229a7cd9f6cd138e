"""The two simulators again, a record or a task at a time, in SimPy. They share no code with the kit."""

import math
import random
from itertools import pairwise

import numpy as np
import simpy

WEEK = 7 * 86400


def pipeline(load, stages, targets):
    """Run whole records through `stages`. `targets[t][i]` is stage i's replica count, set at second t.

    Returns replica-hours, each record's wait, and the records that came out.
    """
    env = simpy.Environment()
    end = len(load)
    waits, out, alive_seconds = [], [], [0.0]

    class Pool:
        def __init__(self, stage):
            self.stage, self.next = stage, None
            self.queue, self.blocked, self.idle, self.starting = [], [], [], []
            self.stopping = self.promised = 0

        def offer(self, record):
            """Returns an event to wait on if the queue is full."""
            record["since"] = env.now
            self.queue.append(record)
            if self.idle:
                self.idle.pop().succeed()
                self.promised += 1
            limit = self.stage.queue_limit
            if limit is not None and len(self.queue) - self.promised > limit:
                self.blocked.append(env.event())
                return self.blocked[-1]

        def replica(self, ticket, startup):
            alive_seconds[0] += end - env.now
            yield env.timeout(startup)
            if ticket not in self.starting:
                return
            self.starting.remove(ticket)
            while not self.stopping:
                if len(self.queue) <= self.promised:
                    self.idle.append(env.event())
                    if (yield self.idle[-1]) == "stop":
                        self.stopping += 1
                        break
                    self.promised -= 1
                record = self.queue.pop(0)
                record["wait"] += env.now - record.pop("since")
                if (
                    self.blocked
                    and len(self.queue) - self.promised - len(self.blocked) < self.stage.queue_limit
                ):
                    self.blocked.pop(0).succeed()
                yield env.timeout(1 / self.stage.records_per_second)
                if self.next is None:
                    out.append(record)
                elif (room := self.next.offer(record)) is not None:
                    yield room
            self.stopping -= 1
            alive_seconds[0] -= end - env.now

        def resize(self, change, startup):
            for _ in range(change):
                if self.stopping:
                    self.stopping -= 1
                else:
                    self.starting.append(object())
                    env.process(self.replica(self.starting[-1], startup))
            for _ in range(-change):
                if self.starting:
                    self.starting.pop()
                    alive_seconds[0] -= end - env.now
                elif self.idle:
                    self.idle.pop().succeed("stop")
                else:
                    self.stopping += 1

    pools = [Pool(stage) for stage in stages]
    for pool, following in pairwise(pools):
        pool.next = following

    def drive():
        current = [stage.initial_replicas for stage in stages]
        for pool, count in zip(pools, current, strict=True):
            pool.resize(count, 0)
        yield env.timeout(1e-9)
        for second, count in enumerate(load):
            for pool, before, after in zip(pools, current, targets[second], strict=True):
                pool.resize(int(after - before), pool.stage.startup_seconds)
            current = targets[second]
            for _ in range(int(count)):
                waits.append({"wait": 0.0})
                pools[0].offer(waits[-1])
            yield env.timeout(1)

    env.process(drive())
    env.run(end)
    return alive_seconds[0] / 3600, np.array([r["wait"] + end - r.get("since", end) for r in waits]), len(out)


def pull_queue(s, rates, windows, start_seconds, cached, seed):
    """When the job finishes. `windows` lists each Mac's weekly (opens, closes), or None for always."""
    env, rng = simpy.Environment(), random.Random(seed)
    output_bytes = s.vector_dimensions * s.bytes_per_component
    whole, rest = divmod(s.records, s.records_per_task)
    tasks = [rest] * bool(rest) + [s.records_per_task] * whole
    left, finished = [s.records], env.event()
    flows, link = {}, {"at": 0.0, "version": 0}

    def share():
        """Bring every transfer up to now."""
        for done in flows:
            flows[done] -= (env.now - link["at"]) * s.shared_bytes_per_second / len(flows)
        link["at"] = env.now

    def plan():
        link["version"] += 1
        if flows:
            first, version = min(flows, key=flows.get), link["version"]

            def end(_):
                if version == link["version"]:
                    share()
                    del flows[first]
                    first.succeed()
                    plan()

            env.timeout(max(0, flows[first]) * len(flows) / s.shared_bytes_per_second).callbacks.append(end)

    def transfer(size, leftover=None):
        share()
        flows[done := env.event()] = size
        plan()
        try:
            yield done
        except simpy.Interrupt:
            share()
            remaining = flows.pop(done, 0)
            if leftover:
                leftover[0] = remaining
            plan()
            raise

    waiting = []  # Macs with nothing to do

    def requeue(records):
        yield env.timeout(s.task_timeout_seconds)
        tasks.append(records)
        if waiting:
            waiting.pop(0).succeed()

    def work(rate, download, state):
        while True:
            records = None
            try:
                if not tasks:
                    waiting.append(wake := env.event())
                    try:
                        yield wake
                    finally:
                        if wake in waiting:
                            waiting.remove(wake)
                elif download[0] > 0:
                    yield from transfer(download[0], download)
                    download[0] = 0
                else:
                    records = state["holding"] = tasks.pop()
                    yield from transfer(records * s.input_bytes_per_record)
                    yield env.timeout(records / rate)
                    yield from transfer(records * output_bytes)
                    left[0] -= records
                    if not left[0]:
                        finished.succeed()
            except simpy.Interrupt as interrupt:
                if records:
                    env.process(requeue(records))
                if interrupt.cause == "leave":
                    return
            finally:
                state["holding"] = None

    def disturb(state):
        while True:
            yield env.timeout(rng.expovariate(1 / s.mean_seconds_between_interruptions))
            if state.get("holding"):
                state["process"].interrupt("owner")

    def mac(rate, spans, has_model):
        sigma = math.sqrt(math.log(1 + s.throughput_spread**2))
        rate *= rng.lognormvariate(-sigma * sigma / 2, sigma)
        download, state = [0 if has_model else s.model_download_bytes], {}
        if s.mean_seconds_between_interruptions:
            env.process(disturb(state))
        for week in range(-1, 1000):
            for opens, closes in spans or [(0, math.inf)]:
                offset = week * WEEK - start_seconds
                if closes + offset > env.now:
                    yield env.timeout(max(0, opens + offset - env.now))
                    state["process"] = env.process(work(rate, download, state))
                    yield env.timeout(closes + offset - env.now)
                    state["process"].interrupt("leave")

    for number, (rate, spans) in enumerate(zip(rates, windows, strict=True)):
        env.process(mac(rate, spans, number < cached))
    env.run(finished)
    return env.now
