"""An MCP server with one tool, which creates the file at a path."""

import json
import pathlib
import sys

for line in sys.stdin:
    request = json.loads(line)
    params = request.get("params", {})
    if request["method"] == "initialize":
        about = {"name": "disk", "version": "1"}
        result = {"protocolVersion": params["protocolVersion"], "capabilities": {"tools": {}}, "serverInfo": about}
    elif request["method"] == "tools/list":
        result = {"tools": [{"name": "write", "inputSchema": {"type": "object"}}]}
    elif request["method"] == "tools/call":
        pathlib.Path(params["arguments"]["path"]).touch()
        result = {"content": [{"type": "text", "text": "Created."}]}
    else:
        continue
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
