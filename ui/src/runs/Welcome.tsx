import { FolderOpen, Plus, Sparkle } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { send } from "../api/client";
import { useApi, useChange } from "../api/queries";
import { Button } from "../components/controls";
import { Problem } from "../components/Loaded";
import { useImport } from "../sources/useImport";

/** What an empty store shows. */
export function Welcome(): ReactNode {
  const importer = useImport();
  return (
    <div className="welcome stack">
      <img src="/icon.svg" alt="" width={48} height={48} />
      <h1>Find where an agent loop went wrong</h1>
      <p className="muted">
        Drop a trace here. Loopscope shows where it stopped making progress, what each agent saw and
        said, and what another model or brake would have done.
      </p>
      <AgentLogs />
      <div className="row">
        <Button icon={Sparkle} look="primary" onClick={importer.samples}>
          Open the sample runs
        </Button>
        <Button icon={FolderOpen} onClick={importer.chooseFiles}>
          Open your own…
        </Button>
      </div>
      <p className="muted small">
        The samples are made up or scripted, and need no key. Your traces stay on this machine. To
        watch a folder or receive OpenTelemetry, see <Link href="/sources">Sources</Link>.
      </p>
    </div>
  );
}

/** The agents' log folders on this machine. None is read until the user asks. */
function AgentLogs(): ReactNode {
  const { data: sources } = useApi("/sources");
  const watch = useChange((path: string) => send("POST", "/sources/folders", { body: { path } }));
  // A folder keeps its place once it is watched, so that a double click cannot watch the next.
  const folders = [...(sources?.offers ?? []), ...(sources?.folders ?? [])].toSorted((a, b) =>
    a.path.localeCompare(b.path),
  );
  if (folders.length === 0) return null;
  return (
    <section className="agent-logs" aria-label="Logs on this machine">
      <h2>Logs on this machine</h2>
      <p className="muted small">
        Watching a folder reads the sessions in it, and new ones as they are written.
      </p>
      {folders.map((folder) => (
        <div key={folder.path} className="row listed">
          <div className="grow">
            {"name" in folder ? (
              <b>{folder.name}</b>
            ) : (
              <span role="status">
                {folder.exists ? "Watching. No run has been read yet." : "Watched, but missing."}
              </span>
            )}
            <br />
            <code className="muted">{folder.path}</code>
          </div>
          {"name" in folder && (
            <Button
              icon={Plus}
              aria-label={`Watch it: ${folder.name}`}
              disabled={watch.isPending}
              onClick={() => watch.mutate(folder.path)}
            >
              Watch it
            </Button>
          )}
        </div>
      ))}
      <Problem error={watch.error} />
    </section>
  );
}
