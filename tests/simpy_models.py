"""The two simulators again, a record or a task at a time, in SimPy. They share no code with the kit."""

import math
import random
from itertools import pairwise

import numpy as np
import simpy

WEEK = 7 * 86400


def pipeline(load, stages, targets):
    """Run whole records through `stages`. `targets[t][i]` is stage i's replica count, set at second t.

    Returns replica-hours, each record's wait, and the records that came out before the load ended.
    It goes on until the last is served. Outputs inherit their record's wait, and count as parts of it.
    """
    env = simpy.Environment()
    pieces = math.prod(stage.outputs_per_record for stage in stages)
    waits, out_seconds, alive = [], [], []  # `alive` has +1 or -1 replica, and when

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
            alive.append((1, env.now))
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
                    waits.append(record["wait"])
                    out_seconds.append(env.now)
                    continue
                rooms = [self.next.offer(dict(record)) for _ in range(self.stage.outputs_per_record)]
                if rooms[-1] is not None:
                    yield rooms[-1]
            self.stopping -= 1
            alive.append((-1, env.now))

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
                    alive.append((-1, env.now))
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
        second, expected = 0, sum(load) * pieces
        while second < len(load) or len(waits) < expected:
            for pool, before, after in zip(pools, current, targets[second], strict=True):
                pool.resize(int(after - before), pool.stage.startup_seconds)
            current = targets[second]
            for _ in range(int(load[second]) if second < len(load) else 0):
                pools[0].offer({"wait": 0.0})
            second += 1
            yield env.timeout(1)

    env.run(env.process(drive()))
    hours = sum(change * (env.now - at) for change, at in alive) / 3600
    return hours, np.array(waits), sum(at < len(load) for at in out_seconds) / pieces


class Job:
    """`rates` has 0 for a Mac that cannot take it, and `starts` the second at which each round begins."""

    def __init__(self, s, rates, cached=0, starts=(0,)):
        self.model, self.rates, self.cached, self.starts = s.model or self, rates, cached, starts
        self.records, self.download_bytes, self.timeout = (
            s.records,
            s.model_download_bytes,
            s.task_timeout_seconds,
        )
        self.input_bytes, self.output_bytes = (
            s.input_bytes_per_record,
            s.vector_dimensions * s.bytes_per_component,
        )
        whole, rest = divmod(s.records, s.records_per_task)
        self.sizes = [rest] * bool(rest) + [s.records_per_task] * whole


def pull_queue(s, rates, windows, start_seconds, cached, seed):
    """When the job finishes. `windows` lists each Mac's weekly (opens, closes), or None for always."""
    return pull_queues(s, [Job(s, rates, cached)], windows, start_seconds, seed)[0]


def pull_queues(s, jobs, windows, start_seconds, seed):
    """For each job, in order of precedence, how long its slowest round takes on the Macs of `s`."""
    env, rng = simpy.Environment(), random.Random(seed)
    tasks, slowest = {job: [] for job in jobs}, dict.fromkeys(jobs, 0)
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

    def wake(job, count):
        for event, rates in [entry for entry in waiting if entry[1][job]][:count]:
            waiting.remove((event, rates))
            event.succeed()

    def requeue(job, task):
        yield env.timeout(job.timeout)
        tasks[job].append(task)
        wake(job, 1)

    def one_round(job, start):
        yield env.timeout(start)
        progress = {"left": job.records, "done": env.event()}
        tasks[job][:0] = [(size, progress) for size in job.sizes]
        wake(job, len(waiting))
        yield progress["done"]
        slowest[job] = max(slowest[job], env.now - start)

    def work(rates, downloads, state):
        while True:
            task = None
            try:
                for job in jobs:
                    if tasks[job] and rates[job]:
                        break
                else:
                    waiting.append(entry := (env.event(), rates))
                    try:
                        yield entry[0]
                    finally:
                        if entry in waiting:
                            waiting.remove(entry)
                    continue
                if (download := downloads[job.model])[0] > 0:
                    yield from transfer(download[0], download)
                    download[0] = 0
                    continue
                records, progress = task = state["holding"] = tasks[job].pop()
                yield from transfer(records * job.input_bytes)
                yield env.timeout(records / rates[job])
                yield from transfer(records * job.output_bytes)
                progress["left"] -= records
                if not progress["left"]:
                    progress["done"].succeed()
            except simpy.Interrupt as interrupt:
                if task:
                    env.process(requeue(job, task))
                if interrupt.cause == "leave":
                    return
            finally:
                state["holding"] = None

    def disturb(state):
        while True:
            yield env.timeout(rng.expovariate(1 / s.mean_seconds_between_interruptions))
            if state.get("holding"):
                state["process"].interrupt("owner")

    def mac(number, spans):
        sigma = math.sqrt(math.log(1 + s.throughput_spread**2))
        luck, state = rng.lognormvariate(-sigma * sigma / 2, sigma), {}
        rates = {job: job.rates[number] * luck for job in jobs}
        downloads = {job.model: [0 if number < job.cached else job.download_bytes] for job in jobs}
        if s.mean_seconds_between_interruptions:
            env.process(disturb(state))
        for week in range(-1, 1000):
            for opens, closes in spans or [(0, math.inf)]:
                offset = week * WEEK - start_seconds
                if closes + offset > env.now:
                    yield env.timeout(max(0, opens + offset - env.now))
                    state["process"] = env.process(work(rates, downloads, state))
                    yield env.timeout(closes + offset - env.now)
                    state["process"].interrupt("leave")

    rounds = [env.process(one_round(job, start)) for job in jobs for start in job.starts]
    for number, spans in enumerate(windows):
        env.process(mac(number, spans))
    env.run(env.all_of(rounds))
    return list(slowest.values())
