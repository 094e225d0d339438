"""Exports model calls over gRPC, to wherever the environment says.

With `flood`, it sends until the receiver is gone and prints each run that was acknowledged.
With `ask`, it calls the model once, in a span that names its agent.
"""

import itertools
import json
import os
import sys
import urllib.request

from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor, SpanExportResult
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

finished = InMemorySpanExporter()
provider = TracerProvider()
provider.add_span_processor(SimpleSpanProcessor(finished))
tracer = provider.get_tracer("exporter")


def note_call(reply: str, more: dict[str, str]) -> None:
    attributes = {"gen_ai.operation.name": "chat", "gen_ai.completion.0.content": reply}
    tracer.start_span("chat", attributes=attributes | more).end()


def export(exporter: OTLPSpanExporter) -> bool:
    spans = finished.get_finished_spans()
    finished.clear()
    return exporter.export(spans) == SpanExportResult.SUCCESS


def flood() -> None:
    exporter = OTLPSpanExporter(timeout=60)
    for run in itertools.count():
        with tracer.start_as_current_span("run", attributes={"loop.run": f"run-{run}"}):
            for call in range(10):
                note_call(f"Reply {call}.", {})
        if not export(exporter):
            return
        print(f"run-{run}", flush=True)


def ask() -> None:
    body = json.dumps({"model": "first", "messages": [{"role": "user", "content": "Hello."}]})
    url = f"{os.environ['OPENAI_BASE_URL']}/chat/completions"
    request = urllib.request.Request(url, body.encode(), {"Content-Type": "application/json"})
    with urllib.request.urlopen(request) as response:
        reply = json.load(response)["choices"][0]["message"]["content"]
    note_call(reply, {"gen_ai.agent.name": "greeter"})
    sys.exit(0 if export(OTLPSpanExporter(timeout=60)) else 1)


{"flood": flood, "ask": ask}[sys.argv[1]]()
