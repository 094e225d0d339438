"""An agent that runs the model's commands, whether they come as tool calls or as text."""

import json
import os
import re
import subprocess
import urllib.request

messages = [{"role": "user", "content": "Make the tests pass."}]
while True:
    request = urllib.request.Request(
        os.environ["OPENAI_BASE_URL"] + "/chat/completions",
        json.dumps({"model": "first", "messages": messages}).encode(),
        {"content-type": "application/json", "authorization": "Bearer " + os.environ["OPENAI_API_KEY"]},
    )
    reply = json.load(urllib.request.urlopen(request))["choices"][0]["message"]
    messages.append(reply)
    calls = reply.get("tool_calls")
    written = re.search(r"```bash\n(.*)\n```", reply.get("content") or "")
    if not calls and not written:
        break
    command = json.loads(calls[0]["function"]["arguments"])["command"] if calls else written[1]
    ran = subprocess.run(command, shell=True, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    if calls:
        messages.append({"role": "tool", "tool_call_id": calls[0]["id"], "content": ran.stdout})
    else:
        messages.append({"role": "user", "content": f"<returncode>{ran.returncode}</returncode>\n<output>\n{ran.stdout}</output>"})
