import type { ReactNode } from "react";
import { Link } from "wouter";
import { send } from "../api/client";
import { useApi, useChange } from "../api/queries";
import type { Sources } from "../api/types";
import { Badge } from "../components/basics";
import { Button } from "../components/controls";
import { Part } from "../components/Document";
import { Fold } from "../components/Fold";
import { Problem } from "../components/Loaded";
import { plural, shortDate } from "../lib/format";
import { listAddress } from "../runs/filter";

export function Received({ sources }: { sources: Sources }): ReactNode {
  const { streams, traces_without_run: withoutRun } = sources;
  const receiver = useApi("/sources/receiver").data;
  const take = useChange(() => send("POST", "/sources/receiver"));
  // The usual port stays the same from launch to launch, so it is the better one to give out.
  const origin = receiver?.origin ?? location.origin;
  const missed = [
    receiver?.origin === null ? receiver.port : null,
    receiver?.grpc_origin === null ? receiver.grpc_port : null,
  ].filter((port) => port !== null);
  const ports = `${missed.length > 1 ? "ports" : "port"} ${missed.join(" and ")}`;
  return (
    <Part
      title="Received"
      about="While the studio is open, programs on this machine can send it OpenTelemetry over HTTP or gRPC, or lines of the trace format."
    >
      {missed.length > 0 && (
        <div className="row">
          <p className="note warn grow">
            Another program had {ports} when this studio started, so spans sent there do not arrive
            here. The addresses below work until the studio closes.
          </p>
          <Button onClick={() => take.mutate()}>Take {ports}</Button>
        </div>
      )}
      <Problem error={take.error} />
      <pre className="code">{`export OTEL_EXPORTER_OTLP_ENDPOINT=${origin}\nexport OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf`}</pre>
      <pre className="code">{`export OTEL_EXPORTER_OTLP_ENDPOINT=${receiver?.grpc_origin ?? origin}\nexport OTEL_EXPORTER_OTLP_PROTOCOL=grpc`}</pre>
      <pre className="code">{`curl --data-binary @trace.jsonl '${origin}/v1/events?run=my-run'`}</pre>
      {withoutRun > 0 && (
        <p className="note">
          Stored without a run: {plural(withoutRun, "trace")} with no model call, tool call or
          message. Spans that were meant for another collector end up here.
        </p>
      )}
      {streams.length > 0 && (
        <Fold
          title={`${plural(
            streams.reduce((sum, { runs }) => sum + runs, 0),
            "run",
          )} from ${plural(streams.length, "source")}`}
        >
          {streams.map(({ name, format, runs, updated }) => (
            <div key={`${format} ${name}`} className="row listed">
              <span className="grow clip">{name}</span>
              <Badge>{format}</Badge>
              <Link
                className="number"
                href={listAddress({ source: name, format, is_fork: false, warm_ups: true })}
              >
                {plural(runs, "run")}
              </Link>
              <span className="muted number">{shortDate(updated)}</span>
            </div>
          ))}
        </Fold>
      )}
    </Part>
  );
}
