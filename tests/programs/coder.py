"""A coding agent that tells the model its folder and runs each command that it is sent.

A command is a call to the tool `bash` or, with STREAM set, a streamed text that begins with `$`.
"""

import json
import os
import subprocess
import urllib.request


def ask(messages):
    body = {"model": "first", "messages": messages, "stream": "STREAM" in os.environ}
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    response = urllib.request.urlopen(url, json.dumps(body).encode())
    if not body["stream"]:
        return json.load(response)["choices"][0]["message"]
    chunks = [json.loads(line[6:]) for line in response if line.startswith(b"data: {")]
    deltas = [choice["delta"] for chunk in chunks for choice in chunk["choices"]]
    return {"role": "assistant", "content": "".join(delta.get("content") or "" for delta in deltas)}


def run(command):
    return subprocess.run(command, shell=True, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout


history = [
    {"role": "system", "content": f"You are the coder. You work in {os.getcwd()}"},
    {"role": "user", "content": "Tidy up."},
]
while True:
    history.append(reply := ask(history))
    if calls := reply.get("tool_calls"):
        for call in calls:
            output = run(json.loads(call["function"]["arguments"])["command"])
            history.append({"role": "tool", "tool_call_id": call["id"], "content": output})
    elif reply["content"].startswith("$"):
        history.append({"role": "user", "content": run(reply["content"][1:])})
    else:
        break
