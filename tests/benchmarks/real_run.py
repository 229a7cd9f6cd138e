"""Check the forecast against real runs: `uv run python -m tests.benchmarks.real_run`.

Six unequal worker processes pull a model and tasks from a queue on 127.0.0.1, through two rate-limited
links, and are killed and restarted at random. Work is paced by the wall clock, so that the result does not
depend on free cores. The forecast gets the job's settings, the mean time between stops and a pilot's figures.
"""

import hashlib
import multiprocessing
import random
import tempfile
import threading
import time
from collections import deque
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pandas as pd

import minions_nb as mn

from .measure import markdown

LINK_BYTES_PER_SECOND = {"north": 4_000_000, "south": 1_500_000}
SITES = {"n1": "north", "n2": "north", "n3": "north", "s1": "south", "s2": "south", "s3": "south"}
INPUT_BYTES_PER_SECOND = {"n1": 100e3, "n2": 200e3, "n3": 400e3, "s1": 150e3, "s2": 300e3, "s3": 600e3}
RECORDS, TASK_RECORDS, MODEL_BYTES, DIMENSIONS = 12_000, 100, 1_500_000, 384
TIMEOUT_SECONDS, MEAN_SECONDS_BETWEEN_STOPS = 4, 20
REPEATS, PILOT_TASKS_PER_WORKER = 5, 2
CHUNK_BYTES, POLL_SECONDS, GIVE_UP_SECONDS = 16_384, 0.02, 120

# A fork server that has the slow imports loaded restarts a worker quickly.
PROCESSES = multiprocessing.get_context("forkserver")


def result_of(task):
    return hashlib.shake_128(task).digest(TASK_RECORDS * DIMENSIONS * 4)


def work(port, host, folder):
    def ask(path, body=None, **headers):
        connection = HTTPConnection("127.0.0.1", port)
        connection.request("POST" if body else "GET", path, body, {"Worker": host, **headers})
        with connection.getresponse() as reply:
            return reply.headers["Task"], reply.read()

    if not (model := folder / host).exists():
        model.write_bytes(ask("/model")[1])
    while True:
        number, task = ask("/task")
        if number is None:
            time.sleep(POLL_SECONDS)
            continue
        started = time.monotonic()
        result = result_of(task)
        time.sleep(max(0, started + len(task) / INPUT_BYTES_PER_SECOND[host] - time.monotonic()))
        ask("/result", result, Task=number, Seconds=str(time.monotonic() - started))


class Link:
    """Transfers in both directions take turns, a chunk at a time."""

    def __init__(self, bytes_per_second):
        self.bytes_per_second, self.lock, self.free_at = bytes_per_second, threading.Lock(), 0.0

    def chunks(self, size_bytes):
        for start in range(0, size_bytes, CHUNK_BYTES):
            length = min(CHUNK_BYTES, size_bytes - start)
            with self.lock:
                # A few milliseconds of credit make up for sleeps that overrun.
                begins = max(self.free_at, time.monotonic() - 0.005)
                self.free_at = ends = begins + length / self.bytes_per_second
            time.sleep(max(0, ends - time.monotonic()))
            yield start, length


class Queue(ThreadingHTTPServer):
    """It is not told of stops: a task is queued again when its lease runs out."""

    request_queue_size = 64

    def __init__(self, rng):
        super().__init__(("127.0.0.1", 0), Handler)
        self.links = {site: Link(rate) for site, rate in LINK_BYTES_PER_SECOND.items()}
        self.model = rng.randbytes(MODEL_BYTES)
        self.tasks = [
            rng.randbytes(sum(rng.randint(200, 3800) for _ in range(TASK_RECORDS)))
            for _ in range(RECORDS // TASK_RECORDS)
        ]
        self.lock, self.waiting, self.leases = threading.Lock(), deque(range(len(self.tasks))), {}
        self.done, self.downloads, self.expired_leases = {}, [], 0

    def lease(self):
        with self.lock:
            now = time.monotonic()
            for number in [number for number, at in self.leases.items() if now - at > TIMEOUT_SECONDS]:
                del self.leases[number]
                self.waiting.append(number)
                self.expired_leases += 1
            if not self.waiting:
                return None
            number = self.waiting.popleft()
            self.leases[number] = now
            return number

    def finish(self, number, host, compute_seconds):
        with self.lock:
            leased_at = self.leases.pop(number, float("nan"))
            self.done[number] = {
                "host": host,
                "input_bytes": len(self.tasks[number]),
                "compute_seconds": compute_seconds,
                "task_seconds": time.monotonic() - leased_at,
            }


class Handler(BaseHTTPRequestHandler):
    def handle(self):
        with suppress(ConnectionError):  # the worker was killed
            super().handle()

    def log_message(self, *_):
        pass

    @property
    def site(self):
        return SITES[self.headers["Worker"]]

    def reply(self, body=b"", **headers):
        self.send_response(HTTPStatus.OK)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        for start, length in self.server.links[self.site].chunks(len(body)):
            self.wfile.write(body[start : start + length])

    def do_GET(self):
        if self.path == "/model":
            started = time.monotonic()
            self.reply(self.server.model)
            self.server.downloads.append({"site": self.site, "started": started, "ended": time.monotonic()})
        elif (number := self.server.lease()) is None:
            self.reply()
        else:
            self.reply(self.server.tasks[number], Task=str(number))

    def do_POST(self):
        number = int(self.headers["Task"])
        chunks = self.server.links[self.site].chunks(int(self.headers["Content-Length"]))
        if b"".join(self.rfile.read(length) for _, length in chunks) == result_of(self.server.tasks[number]):
            self.server.finish(number, self.headers["Worker"], float(self.headers["Seconds"]))
        self.reply()


@contextmanager
def fleet(queue):
    """Serve the queue. Gives a function that starts a worker, having killed it if it was running."""
    workers = {}

    def kill(host):
        workers[host].kill()
        workers.pop(host).join()

    def restart(host):
        if host in workers:
            kill(host)
        process = PROCESSES.Process(target=work, args=(queue.server_port, host, Path(folder)), daemon=True)
        process.start()
        workers[host] = process

    with queue, tempfile.TemporaryDirectory() as folder:
        threading.Thread(target=queue.serve_forever, args=(POLL_SECONDS,), daemon=True).start()
        try:
            yield restart
        finally:
            for host in list(workers):
                kill(host)
            queue.shutdown()


def run(queue, is_over, seconds_to_stop):
    """Returns the seconds that it took, and the number of stops."""
    with fleet(queue) as restart:
        started, stops = time.monotonic(), 0
        stop_seconds = {host: seconds_to_stop() for host in SITES}
        for host in SITES:
            restart(host)
        while not is_over():
            seconds, host = time.monotonic() - started, min(stop_seconds, key=stop_seconds.get)
            assert seconds < GIVE_UP_SECONDS, "the run is stuck"
            if seconds >= stop_seconds[host]:
                restart(host)
                stop_seconds[host] += seconds_to_stop()
                stops += 1
            time.sleep(0.01)
        return time.monotonic() - started, stops


def pilot(seed):
    """A few tasks on each worker, of other records and with no stops. Returns its tasks and downloads."""
    queue = Queue(random.Random(f"pilot {seed}"))

    def has_enough():
        with queue.lock:
            hosts = [task["host"] for task in queue.done.values()]
        return min(map(hosts.count, SITES)) >= PILOT_TASKS_PER_WORKER

    run(queue, has_enough, lambda: float("inf"))
    return pd.DataFrame(queue.done.values()), pd.DataFrame(queue.downloads)


def rates(tasks, column):
    return TASK_RECORDS / tasks.groupby("host")[column].mean()


def scenario(tasks, downloads):
    by_site = downloads.groupby("site")
    links = by_site.size() * MODEL_BYTES / (by_site["ended"].max() - by_site["started"].min())
    return mn.Scenario(
        fleet=[
            {"host": host, "memory": 16, "site": SITES[host], "records_per_second": rate}
            for host, rate in rates(tasks, "compute_seconds").items()
        ],
        sites={site: {"link_bytes_per_second": round(rate)} for site, rate in links.items()},
        shared_bytes_per_second="10 Gbit/s",  # only the sites' links are limited
        model=mn.Model("synthetic", MODEL_BYTES, MODEL_BYTES, DIMENSIONS),
        records=RECORDS,
        input_bytes_per_record=round(tasks["input_bytes"].mean() / TASK_RECORDS),
        records_per_task=TASK_RECORDS,
        task_timeout_seconds=TIMEOUT_SECONDS,
        mean_seconds_between_interruptions=MEAN_SECONDS_BETWEEN_STOPS,
    )


def repeat(seed):
    """A pilot, the forecasts from it, and then the job."""
    tasks, downloads = pilot(seed)
    s = scenario(tasks, downloads)
    forecast, narrow = mn.forecast(s), mn.forecast(s.replace(throughput_error=0))
    queue, rng = Queue(random.Random(f"job {seed}")), random.Random(f"stops {seed}")
    real_seconds, stops = run(
        queue,
        lambda: len(queue.done) == len(queue.tasks),
        lambda: rng.expovariate(1 / MEAN_SECONDS_BETWEEN_STOPS),
    )
    return {
        "Stops": stops,
        "Tasks lost": queue.expired_leases,
        "Real run": real_seconds,
        "P10": forecast.finish_seconds(0.1),
        "P50": forecast.finish_seconds(0.5),
        "P90": forecast.finish_seconds(0.9),
        "P10, no rate error": narrow.finish_seconds(0.1),
        "P90, no rate error": narrow.finish_seconds(0.9),
        "One line": RECORDS / rates(tasks, "compute_seconds").sum(),
        "One line, with transfers": RECORDS / rates(tasks, "task_seconds").sum(),
    }


def report(runs):
    print("Times are in seconds.")
    markdown(list(runs), runs.round(1).itertuples(index=False))
    real_seconds = runs["Real run"]
    estimates = runs[["P50", "One line", "One line, with transfers"]]
    errors = estimates.div(real_seconds, axis=0) - 1
    markdown(
        ["Estimate", "Error in each run", "Mean error", "Mean absolute error"],
        (
            [name, ", ".join(map("{:+.1%}".format, each)), f"{each.mean():+.1%}", f"{each.abs().mean():.1%}"]
            for name, each in errors.items()
        ),
    )
    for kind in ("", ", no rate error"):
        inside = real_seconds.between(runs[f"P10{kind}"], runs[f"P90{kind}"]).sum()
        print(f"\nInside P10 to P90{kind}: {inside} of {len(runs)}")


def main():
    PROCESSES.set_forkserver_preload([markdown.__module__, "http.server"])
    warm_up = PROCESSES.Process()  # so that no run pays for starting the fork server
    warm_up.start()
    warm_up.join()
    report(pd.DataFrame(map(repeat, range(REPEATS))))


if __name__ == "__main__":
    main()
