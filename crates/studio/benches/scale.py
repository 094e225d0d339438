#!/usr/bin/env python3
"""Measures opening, listing, search and growth on large stores. Linux only, since it reads /proc.

python3 crates/studio/benches/scale.py target/release/loopscope [open] [list] [search] [live] [patterns]
"""

import itertools
import json
import os
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.parse
import urllib.request
from collections.abc import Callable, Iterator
from pathlib import Path

PROGRAM = os.path.abspath(sys.argv[1])
RANDOM = random.Random(1)
# Made-up words, the common ones far more often than the rare, as in real prose.
WORDS = ["".join(RANDOM.choices("abcdefghijklmnopqrstuvwxyz", k=2 + rank.bit_length() // 2)) for rank in range(20_000)]
PROSE = [WORDS[int(len(WORDS) ** RANDOM.random()) - 1] for _ in range(1_000_000)]


def text(length: int) -> str:
    start = RANDOM.randrange(len(PROSE) - length)
    return " ".join(PROSE[start : start + length])


def one_round(run: str, number: int) -> Iterator[dict[str, object]]:
    common = {"run": run, "round": number, "agent": "maker"}
    usage = {"input_tokens": 900, "output_tokens": 80}
    yield {"type": "model_call", **common, "model": "gpt-4o", "output": text(30), "usage": usage}
    yield {"type": "tool_call", **common, "tool": "read", "args": {"path": text(1)}, "result": text(50)}
    yield {"type": "state_write", **common, "key": "draft", "value": text(8)}
    yield {"type": "message", **common, "to": "checker", "payload": f"{text(12)} ticket {run}x{number}"}


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def milliseconds(work: Callable[[], object]) -> str:
    return f"{statistics.median(timed(work) for _ in range(5)) * 1000:.0f} ms"


def environment(home: Path) -> dict[str, str]:
    return {"LOOPSCOPE_HOME": str(home), "LOOPSCOPE_OTLP_PORT": "off", "HOME": str(home)}


def fill(folder: Path, runs: int, rounds: int) -> Path:
    trace, home = folder / "trace.jsonl", folder / f"{runs}x{rounds}"
    with trace.open("w") as file:
        for run, number in itertools.product(range(runs), range(1, rounds + 1)):
            file.writelines(json.dumps(event) + "\n" for event in one_round(f"r{run}", number))
    before = os.times()
    subprocess.run([PROGRAM, "import", trace], env=environment(home), stdout=subprocess.DEVNULL, check=True)
    cpu = sum(os.times()[2:4]) - sum(before[2:4])
    size = (home / "loopscope.db").stat().st_size / 1e6
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
    print(f"{runs} runs of {rounds} rounds, {4 * runs * rounds} events, {trace.stat().st_size / 1e6:.0f} MB:", end=" ")
    print(f"{cpu:.2f} CPU s to import and index, {size:.1f} MB stored, highest peak so far {peak:.0f} MiB", flush=True)
    return home


class Server:
    def __init__(self, home: Path) -> None:
        self.process = subprocess.Popen(
            [PROGRAM, "serve"], env=environment(home), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
        )
        assert self.process.stdout
        self.origin, self.token = self.process.stdout.readline().strip().split("/#token=")

    def __enter__(self) -> "Server":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()

    def ask(self, path: str, body: bytes | None = None) -> bytes:
        request = urllib.request.Request(self.origin + path, body, {"Authorization": f"Bearer {self.token}"})
        return bytes(urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).read())

    def cpu_ticks(self) -> int:
        return sum(map(int, Path(f"/proc/{self.process.pid}/stat").read_text().split()[13:15]))

    def peak_mebibytes(self) -> float:
        return int(Path(f"/proc/{self.process.pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024

    def mebibytes(self) -> float:
        return int(Path(f"/proc/{self.process.pid}/statm").read_text().split()[1]) * 4096 / 2**20


def launch(home: Path) -> None:
    with Server(home) as server:
        server.ask("/api/info")


def look_at_a_million(home: Path) -> None:
    print("launch to first answer:", milliseconds(lambda: launch(home)))
    with Server(home) as server:
        time.sleep(1)
        ticks = server.cpu_ticks()
        time.sleep(10)
        print(f"idle for 10 s: {server.mebibytes():.0f} MiB, {server.cpu_ticks() - ticks} CPU ticks")
        for label, query in [
            ("a common word", WORDS[3]),
            ("a rare word", WORDS[19_000]),
            ("an id in the oldest run", "r0x17"),
            ("an absent word", "zzqqxxyy"),
            ("three common words in a row", " ".join(WORDS[40:43])),
        ]:
            path = "/api/search?q=" + urllib.parse.quote(query)
            hits = len(json.loads(server.ask(path))["hits"])
            print(f"search for {label} ({hits} hits):", milliseconds(lambda: server.ask(path)), flush=True)


def open_a_run(home: Path) -> None:
    paths = ["", "/timeline?columns=1200", "/steps?limit=200", "/diagnosis", "/claims", "/steps/0"]
    start = time.perf_counter()
    with Server(home) as server:
        each = [f"{timed(lambda: server.ask('/api/runs/r0' + path)) * 1000:.0f}" for path in paths]
        print(f"launch and open: {time.perf_counter() - start:.2f} s, {server.peak_mebibytes():.0f} MiB", end=" ")
        print(f"(ms for detail, timeline, steps, findings, claims and a step: {', '.join(each)})")
        rounds = json.loads(server.ask("/api/runs/r0"))["summary"]["rounds"]
        for path in [f"timeline?from={rounds // 2}&to={rounds // 2 + 15_000}", f"steps?offset={2 * rounds}&agent=maker"]:
            print(f"  {path}: {timed(lambda: server.ask('/api/runs/r0/' + path)) * 1000:.0f} ms", flush=True)


def list_runs(home: Path) -> None:
    with Server(home) as server:
        print(f"run list: {timed(lambda: server.ask('/api/runs')) * 1000:.0f} ms at first")
        for query in ["", "sort=cost", "sort=name&model=gpt-4o", "q=r77&sort=time", "status=unknown&sort=findings"]:
            print(f"  ?{query}:", milliseconds(lambda: server.ask("/api/runs?" + query)))
        (home / "config.toml").write_text("[prices.gpt-4o]\ninput = 1\noutput = 2\n")
        print(f"  after a price edit: {timed(lambda: server.ask('/api/runs')) * 1000:.0f} ms, {server.peak_mebibytes():.0f} MiB")


def append_to_a_live_run(folder: Path, rounds: int) -> None:
    with Server(folder / f"live-{rounds}") as server:
        numbers = itertools.count(1)

        def post(count: int) -> None:
            events = (event for _ in range(count) for event in one_round("live", next(numbers)))
            server.ask("/v1/events", "".join(json.dumps(event) + "\n" for event in events).encode())

        def add_and_see(*paths: str) -> str:
            return milliseconds(lambda: (post(1), [server.ask("/api/runs/live" + path) for path in paths]))

        for _ in range(rounds // 500):
            post(500)
        server.ask("/api/runs/live/diagnosis")
        print(f"a live run of {4 * rounds} events: {add_and_see('')} to add a round and see it,", end=" ")
        print(f"{add_and_see('', '/timeline')} with its timeline, {add_and_see('', '/diagnosis')} with its findings", flush=True)


def troubled_run(number: int) -> Iterator[dict[str, object]]:
    """One of four trials of a task, in 12 rounds. A third of its calls meet one of 300 errors."""
    common = {"run": f"r{number}", "agent": "maker"}
    yield {"type": "run", "id": f"r{number}", "task_id": f"t{number // 4}", "tags": [f"half={number % 2}"]}
    for _ in range(12):
        usage = {"input_tokens": 900, "output_tokens": 80}
        yield {"type": "model_call", **common, "model": "gpt-4o", "output": text(30), "usage": usage}
        error = int(300 ** RANDOM.random())
        answer = {"error": f"Error: {WORDS[error]} refused"} if RANDOM.random() < 1 / 3 else {"result": text(50)}
        yield {"type": "tool_call", **common, "tool": f"get_{WORDS[error % 8]}", "args": {"q": text(2)}, **answer}
    yield {"type": "end", **common, "status": RANDOM.choice(["succeeded", "failed"]), "basis": "verified"}


def find_patterns(folder: Path, runs: int) -> None:
    trace, home = folder / "troubled.jsonl", folder / "patterns"
    trace.write_text("".join(json.dumps(event) + "\n" for number in range(runs) for event in troubled_run(number)))

    def command(*args: str) -> bytes:
        return subprocess.run([PROGRAM, "--json", *args], env=environment(home), stdout=subprocess.PIPE, check=True).stdout

    print(f"{runs} runs with troubles: {timed(lambda: command('import', str(trace))):.1f} s to import and index")
    print(f"  the first `patterns`: {timed(lambda: command('patterns')) * 1000:.0f} ms,", end=" ")
    print(f"later ones {milliseconds(lambda: command('patterns'))}, {len(json.loads(command('patterns'))['patterns'])} patterns")
    print("  comparing its halves:", milliseconds(lambda: command("compare", "--tag", "half=0", "--tag", "half=1")))


with tempfile.TemporaryDirectory() as name:
    scratch, wanted = Path(name), sys.argv[2:] or ["open", "list", "search", "live", "patterns"]
    if "open" in wanted:
        for length in [2_500, 250_000]:
            open_a_run(fill(scratch, 1, length))
    if "list" in wanted:
        list_runs(fill(scratch, 100_000, 1))
    if "search" in wanted:
        look_at_a_million(fill(scratch, 10_000, 25))
    if "live" in wanted:
        # Each length leaves about as many events in the last part of the claims.
        for length in [3_000, 27_500, 251_000]:
            append_to_a_live_run(scratch, length)
    if "patterns" in wanted:
        find_patterns(scratch, 10_000)
