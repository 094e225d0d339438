"""Uses the command that is installed beside this Python. `scripts/test-wheel` runs this."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import urllib.request
from typing import Any

FOLDER, TRACE = sys.argv[1:]
PROGRAMS = sysconfig.get_path("scripts")
COMMAND = shutil.which("loopscope", path=PROGRAMS) or sys.exit("the wheel installed no command")
# No Rust, no Node, and none of the developer's keys, logs or runs.
ENVIRONMENT = {
    "PATH": PROGRAMS,
    "SYSTEMROOT": os.environ.get("SYSTEMROOT", ""),
    "HOME": FOLDER,
    "LOOPSCOPE_HOME": os.path.join(FOLDER, "home"),
    "LOOPSCOPE_OTLP_PORT": "0",
    "LOOPSCOPE_OTLP_GRPC_PORT": "off",
}


def answer(*words: str) -> Any:
    command = [COMMAND, "--json", *words]
    return json.loads(subprocess.check_output(command, env=ENVIRONMENT, cwd=FOLDER))


def get(url: str, token: str = "") -> str:
    request = urllib.request.Request(url, headers={"Authorization": f"Bearer {token}"})
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(request, timeout=60) as response:
        return response.read().decode()


def imports_a_trace() -> None:
    imported = answer("import", shutil.copy(TRACE, FOLDER))
    assert [run["id"] for run in imported["runs"]] == ["sample-checkout-spin"], imported
    assert imported["problems"] == [], imported


def serves_the_page() -> None:
    command = [COMMAND, "--json", "open", "--no-browser"]
    with subprocess.Popen(command, env=ENVIRONMENT, cwd=FOLDER, stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout
            address = json.loads(server.stdout.readline())
            origin = address["origin"]
            files = re.findall(r'"(/assets/[^"]+)"', get(origin))
            assert any(name.endswith(".js") for name in files), files
            assert all(get(origin + name) for name in files)
            assert "sample-checkout-spin" in get(f"{origin}/api/runs", address["token"])
        finally:
            server.terminate()


def forks_a_sample() -> None:
    answer("import", "--samples")
    model = "coder=scripted/careful-coder"
    fork = answer("fork", "sample-spin", "--at", "3", "--model", model, "--yes")
    assert fork["parent"]["run"] == "sample-spin", fork
    assert fork["status"] == "succeeded", fork


for step in (imports_a_trace, serves_the_page, forks_a_sample):
    step()
    print(f"ok: the wheel {step.__name__.replace('_', ' ')}")
