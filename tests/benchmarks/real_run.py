"""Check the forecast against real worker processes that embed with all-MiniLM-L6-v2.

uv run --with onnxruntime --with "tokenizers<1" python -m tests.benchmarks.real_run

Two workers pull from a rate-limited server on 127.0.0.1, and one is killed midway.
"""

import multiprocessing
import queue
import random
import threading
import time
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download

import minions_nb as mn

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
RECORDS, TASK_RECORDS, SAMPLE_RECORDS = 20_000, 250, 1000
BYTES_PER_SECOND, TIMEOUT_SECONDS, STOP_SECONDS = 4_000_000, 15, 100
CHUNK_BYTES = 16_384


def embedder(model, vocabulary):
    import onnxruntime
    from tokenizers import Tokenizer

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session, tokenizer = onnxruntime.InferenceSession(model, options), Tokenizer.from_file(vocabulary)
    tokenizer.no_padding()

    def embed(text):
        ids = np.array([tokenizer.encode(text).ids])
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        return session.run(None, inputs)[0].mean(axis=1).tobytes()

    return embed


def worker(port, vocabulary, go):
    import onnxruntime  # noqa: F401 - a Mac that waits for work has started already

    def ask(path, body=None):
        connection = HTTPConnection("127.0.0.1", port)
        connection.request("POST" if body else "GET", path, body)
        return connection.getresponse().read()

    go.wait()
    embed = embedder(ask("/model"), vocabulary)
    while True:
        number, *texts = ask("/task").decode().split("\n")
        ask(f"/{number}", b"".join(map(embed, texts)))


def serve(model, texts):
    """A server whose transfers share one link, and an event that is set when every task is done."""
    tasks, done, finished = queue.Queue(), set(), threading.Event()
    for number in range(RECORDS // TASK_RECORDS):
        tasks.put(number)
    link, free_at = threading.Lock(), [0.0]

    def paced(size_bytes):
        for start in range(0, size_bytes, CHUNK_BYTES):
            length = min(CHUNK_BYTES, size_bytes - start)
            with link:
                # A few milliseconds of credit make up for sleeps that overrun.
                free_at[0] = turn = max(free_at[0], time.monotonic() - 0.005) + length / BYTES_PER_SECOND
            time.sleep(max(0, turn - time.monotonic()))
            yield start, length

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = model
            if self.path == "/task":
                number = tasks.get()
                watchdog = threading.Timer(TIMEOUT_SECONDS, lambda: number in done or tasks.put(number))
                watchdog.daemon = True
                watchdog.start()
                body = "\n".join([str(number), *texts[number * TASK_RECORDS :][:TASK_RECORDS]]).encode()
            self.send_response(200)
            self.end_headers()
            for start, length in paced(len(body)):
                self.wfile.write(body[start : start + length])

        def do_POST(self):
            size_bytes = sum(len(self.rfile.read(n)) for _, n in paced(int(self.headers["Content-Length"])))
            if size_bytes == TASK_RECORDS * 384 * 4:
                done.add(int(self.path[1:]))
            if len(done) == RECORDS // TASK_RECORDS:
                finished.set()
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server.server_port, finished


def main():
    model = Path(hf_hub_download(REPOSITORY, "onnx/model.onnx")).read_bytes()
    vocabulary, rng = hf_hub_download(REPOSITORY, "tokenizer.json"), random.Random(0)
    words = (Path(__file__).read_text() * 3).split()
    texts = [" ".join(rng.sample(words, rng.randint(5, 25))) for _ in range(RECORDS)]

    embed = embedder(model, vocabulary)
    list(map(embed, texts[:100]))
    started = time.perf_counter()
    list(map(embed, rng.sample(texts, SAMPLE_RECORDS)))
    rate = SAMPLE_RECORDS / (time.perf_counter() - started)

    stopped = "Mon 00:00-00:{:02}:{:02}".format(*divmod(STOP_SECONDS, 60))
    s = mn.Scenario(
        fleet=[{"host": "stays", "memory": 16}, {"host": "stops", "memory": 16, "schedule": stopped}],
        model=mn.Model(REPOSITORY, len(model), len(model), 384),
        records=RECORDS,
        input_bytes_per_record=len("\n".join(texts)) // RECORDS,
        shared_bytes_per_second=BYTES_PER_SECOND,
        records_per_second=rate,
        records_per_task=TASK_RECORDS,
        task_timeout_seconds=TIMEOUT_SECONDS,
    )
    forecast_seconds = mn.forecast(s).summary["p50_seconds"]
    print(f"Measured {rate:.1f} records/s; forecast {forecast_seconds:.1f} s", flush=True)

    port, finished = serve(model, texts)
    context = multiprocessing.get_context("spawn")
    go = context.Barrier(3)
    workers = [context.Process(target=worker, args=(port, vocabulary, go), daemon=True) for _ in range(2)]
    for process in workers:
        process.start()
    go.wait()
    started = time.perf_counter()
    assert not finished.wait(STOP_SECONDS), "it finished before a worker was stopped; raise RECORDS"
    workers[1].kill()
    finished.wait()
    real_seconds = time.perf_counter() - started
    print(
        f"Real run {real_seconds:.1f} s; the forecast's error is {forecast_seconds / real_seconds - 1:+.1%}"
    )


if __name__ == "__main__":
    main()
