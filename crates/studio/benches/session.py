"""Measures what a session of many one-span traces costs. Linux only; needs no packages.

Usage: python3 session.py PATH/TO/loopscope [TRACES...]

Each size is sent in one request, in a request for each trace, in that way but newest first, and as
a file. The figures are CPU seconds, and should grow in proportion to the size.
"""

import http.client
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from urllib.parse import urlsplit

from otlp import cpu_seconds, field, span


def request(numbers: range) -> bytes:
    def turn(number: int) -> bytes:
        def said(role: str) -> str:
            return json.dumps([{"role": role, "parts": [{"type": "text", "content": f"{role} {number}."}]}])

        return span((number + 1).to_bytes(16), number + 1, 0, 2 * number, {
            "gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-4o", "session.id": "one",
            "gen_ai.input.messages": said("user"), "gen_ai.output.messages": said("assistant"),
            "gen_ai.usage.input_tokens": 20, "gen_ai.usage.output_tokens": 5,
        })

    return field(1, field(2, b"".join(field(2, turn(number)) for number in numbers)))


def receive(program: str, variables: dict[str, str], bodies: list[bytes]) -> float:
    with subprocess.Popen([program, "serve"], env=variables, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            link = http.client.HTTPConnection(urlsplit(server.stdout.readline()).netloc)
            for body in bodies:
                link.request("POST", "/v1/traces", body, {"Content-Type": "application/x-protobuf"})
                answer = link.getresponse()
                assert (answer.status, answer.read()) == (200, b"")
            before = -1.0
            while (spent := cpu_seconds(Path(f"/proc/{server.pid}"))) > before:
                before = spent
                time.sleep(1)
            return spent
        finally:
            server.kill()


def import_file(program: str, variables: dict[str, str], path: Path) -> float:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run([program, "import", path], env=variables, stdout=subprocess.DEVNULL, check=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def measure(program: str, way: str, traces: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        variables = {"HOME": folder, "LOOPSCOPE_HOME": f"{folder}/home", "LOOPSCOPE_OTLP_PORT": "off"}
        each = [request(range(number, number + 1)) for number in range(traces)]
        if way == "file":
            path = Path(folder, "session.pb")
            path.write_bytes(request(range(traces)))
            spent = import_file(program, variables, path)
        else:
            bodies = {"one_request": [request(range(traces))], "each": each, "newest_first": each[::-1]}
            spent = receive(program, variables, bodies[way])
        runs = json.loads(subprocess.check_output([program, "runs", "--json"], env=variables))
        assert [run["model_calls"] for run in runs] == [traces]
        return round(spent, 2)


def main(program: str, *sizes: str) -> None:
    for traces in map(int, sizes or ("150", "1500")):
        ways = ("one_request", "each", "newest_first", "file")
        print(json.dumps({"traces": traces} | {way: measure(program, way, traces) for way in ways}))


if __name__ == "__main__":
    main(*sys.argv[1:])
