"""The `agent.py` that the docs record: one conversation of eight calls."""

import json
import os
import urllib.request

messages = [{"role": "system", "content": "You are the writer."}]
for number in range(1, 9):
    messages.append({"role": "user", "content": f"Write draft {number}."})
    body = json.dumps({"model": "gpt-4o", "messages": messages}).encode()
    response = urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body)
    messages.append(json.load(response)["choices"][0]["message"])
