import { FolderOpen, Sparkle } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { Button } from "../components/controls";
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
