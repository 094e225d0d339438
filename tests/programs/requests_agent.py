"""An agent that calls one tool until it is told to stop, with the requests that some client sends.

`requests_agent.py SHAPE MODEL [JSON of further fields]`
"""

import json, os, sys, urllib.request

shape, model, fields = sys.argv[1], sys.argv[2], json.loads(sys.argv[3] if len(sys.argv) > 3 else "{}")
SCHEMA = {"type": "object", "properties": {}}
history = [{"role": "user", "content": "Look around."}]


def post(url, body):
    headers = {"authorization": "Bearer program-token-0123456789", "anthropic-beta": "own-beta", "openai-project": "tea"}
    request = urllib.request.Request(url, json.dumps({"model": model, **body, **fields}).encode(), headers)
    return json.load(urllib.request.urlopen(request))


def claude():
    """The Vercel AI SDK leaves the version out of the path."""
    body = {"max_tokens": 4000, "system": "You are the scout.", "messages": history, "tools": [{"name": "look", "input_schema": SCHEMA}]}
    blocks = post(os.environ["ANTHROPIC_BASE_URL"] + "/messages", body)["content"]
    results = [{"type": "tool_result", "tool_use_id": it["id"], "content": "A tree."} for it in blocks if it["type"] == "tool_use"]
    history.extend([{"role": "assistant", "content": blocks}, {"role": "user", "content": results}])
    return results


def chat():
    body = {"messages": history, "tools": [{"type": "function", "function": {"name": "look", "parameters": SCHEMA}}]}
    reply = post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body)["choices"][0]["message"]
    results = [{"role": "tool", "tool_call_id": it["id"], "content": "A tree."} for it in reply.get("tool_calls", [])]
    history.extend([reply, *results])
    return results


def references():
    """The Vercel AI SDK names a reply's text by its id. The tool takes bare text, as Codex's does."""
    output = post(os.environ["OPENAI_BASE_URL"] + "/responses", {"input": history, "tools": [{"type": "custom", "name": "look"}]})["output"]
    calls = [it for it in output if it["type"] == "custom_tool_call"]
    history.extend(it if it in calls else {"type": "item_reference", "id": it["id"]} for it in output)
    history.extend({"type": "custom_tool_call_output", "call_id": it["call_id"], "output": "Saw " + it["input"]} for it in calls)
    return calls


while globals()[shape]():
    pass
