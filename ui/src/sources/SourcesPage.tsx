import { FolderOpen } from "lucide-react";
import type { ReactNode } from "react";
import { Link, useLocation } from "wouter";
import { send, withParams } from "../api/client";
import { useApi, useChange } from "../api/queries";
import type { Info, Sources, Summary } from "../api/types";
import { Badge } from "../components/basics";
import { Button } from "../components/controls";
import { Document, Part } from "../components/Document";
import { Fold } from "../components/Fold";
import { Loaded, Problem } from "../components/Loaded";
import { plural, shortDate } from "../lib/format";
import { desktop } from "../lib/host";
import { runAddress } from "../lib/route";
import { Files } from "./Files";
import { PathEntry } from "./PathEntry";
import { useImport } from "./useImport";
import { Watched } from "./Watched";

export function SourcesPage(): ReactNode {
  const sources = useApi<Sources>("/sources");
  return (
    <Document title="Sources">
      <Loaded query={sources}>
        {(sources) => (
          <>
            <Opened sources={sources} />
            <Watched sources={sources} />
            <Received sources={sources} />
            <LoopFile />
          </>
        )}
      </Loaded>
    </Document>
  );
}

function Opened({ sources }: { sources: Sources }): ReactNode {
  const importer = useImport();
  return (
    <Part
      title="Files"
      about="Drop files anywhere in the window, or open them here. The format is told from the content."
    >
      <div className="row">
        <Button icon={FolderOpen} onClick={importer.chooseFiles}>
          Open files…
        </Button>
        {desktop && (
          <Button icon={FolderOpen} onClick={importer.chooseFolders}>
            Open a folder…
          </Button>
        )}
        <Button onClick={importer.samples}>Open the sample runs</Button>
      </div>
      <PathEntry
        label="Open by path"
        submit="Open"
        of="a file or folder to open"
        onSubmit={async (path) => importer.paths([path])}
      />
      {sources.imported.files > 0 && <Files counts={sources.imported} />}
    </Part>
  );
}

function Received({ sources: { streams } }: { sources: Sources }): ReactNode {
  // The usual port stays the same from launch to launch, so it is the better one to give out.
  const origin = useApi<Info>("/info").data?.otlp_origin ?? location.origin;
  return (
    <Part
      title="Received"
      about="While the studio is open, programs on this machine can send it OpenTelemetry over HTTP, or lines of the trace format."
    >
      <pre className="code">{`export OTEL_EXPORTER_OTLP_ENDPOINT=${origin}\nexport OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf`}</pre>
      <pre className="code">{`curl --data-binary @trace.jsonl '${origin}/v1/events?run=my-run'`}</pre>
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
              <Link className="number" href={withParams("/", { source: name })}>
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

function LoopFile(): ReactNode {
  const [, navigate] = useLocation();
  const start = useChange(
    (path: string) => send<Summary>("POST", "/loops/run", { path }),
    ({ id }) => navigate(runAddress(id)),
  );
  return (
    <Part
      title="Loop files"
      about="Runs a loop of your own. It calls the models, and runs the commands, that the file names."
    >
      <PathEntry
        label="Run a loop file"
        submit="Run"
        busy={start.isPending}
        of="a loop file"
        onSubmit={start.mutateAsync}
      />
      <Problem error={start.error} />
    </Part>
  );
}
