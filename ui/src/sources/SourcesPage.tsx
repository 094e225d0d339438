import { FolderOpen } from "lucide-react";
import type { ReactNode } from "react";
import { useLocation } from "wouter";
import { send } from "../api/client";
import { useApi, useChange } from "../api/queries";
import type { Sources } from "../api/types";
import { Button } from "../components/controls";
import { Document, Part } from "../components/Document";
import { Loaded, Problem } from "../components/Loaded";
import { runAddress } from "../lib/route";
import { Expired } from "./Expired";
import { Files } from "./Files";
import { PathEntry } from "./PathEntry";
import { Received } from "./Received";
import { useImport } from "./useImport";
import { Watched } from "./Watched";

export function SourcesPage(): ReactNode {
  const sources = useApi("/sources");
  return (
    <Document title="Sources">
      <Loaded query={sources}>
        {(sources) => (
          <>
            <Opened sources={sources} />
            <Watched sources={sources} />
            <Received sources={sources} />
            <LoopFile />
            <Expired sources={sources} />
          </>
        )}
      </Loaded>
    </Document>
  );
}

function Opened({ sources }: { sources: Sources }): ReactNode {
  const importer = useImport();
  const open = useChange(importer.typedPath);
  return (
    <Part
      title="Files"
      about="Drop files or a folder anywhere in the window, or open them here. The format is told from the content, and what you open together is one batch."
    >
      <div className="row">
        <Button icon={FolderOpen} onClick={importer.chooseFiles}>
          Open files…
        </Button>
        <Button icon={FolderOpen} onClick={importer.chooseFolders}>
          Open a folder…
        </Button>
        <Button onClick={importer.samples}>Open the sample runs</Button>
      </div>
      <PathEntry
        label="Open by path"
        submit="Open"
        of="a file or folder to open"
        busy={open.isPending}
        onSubmit={open.mutateAsync}
      />
      <Problem error={open.error} />
      {sources.imported.files > 0 && <Files counts={sources.imported} />}
    </Part>
  );
}

function LoopFile(): ReactNode {
  const [, navigate] = useLocation();
  const start = useChange(
    (path: string) => send("POST", "/loops/run", { body: { path } }),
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
