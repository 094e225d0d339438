import { Plus, X } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { send } from "../api/client";
import { useChange } from "../api/queries";
import type { Sources } from "../api/types";
import { Badge } from "../components/basics";
import { Button, IconButton } from "../components/controls";
import { Part } from "../components/Document";
import { Problem } from "../components/Loaded";
import { desktop } from "../lib/host";
import { listAddress } from "../runs/filter";
import { Files } from "./Files";
import { PathEntry } from "./PathEntry";

export function Watched({
  sources: { folders, offers, is_watching: isWatching },
}: {
  sources: Sources;
}): ReactNode {
  const watch = useChange((path: string) => send("POST", "/sources/folders", { body: { path } }));
  const unwatch = useChange((path: string) =>
    send("DELETE", "/sources/folders", { query: { path } }),
  );
  return (
    <Part
      title="Watched folders"
      about="New and growing traces in these folders appear as they are written."
    >
      {folders.length > 0 && !isWatching && (
        <p className="note warn">
          Nothing is watching now. Open the window, or run <code>loopscope watch</code>.
        </p>
      )}
      {folders.map((folder) => (
        <div key={folder.path} className="listed">
          <div className="row">
            <code className="grow clip">{folder.path}</code>
            {!folder.exists && <Badge tone="bad">missing</Badge>}
            <Link href={listAddress({ source: folder.path, warm_ups: true })}>Show its runs</Link>
            <IconButton
              icon={X}
              label={`Stop watching ${folder.path}`}
              onClick={() => unwatch.mutate(folder.path)}
            />
          </div>
          <Files folder={folder.path} counts={folder} />
        </div>
      ))}
      {offers.map(({ name, path }) => (
        <div key={path} className="row listed">
          <span className="grow clip">
            {name} keeps its logs in <code>{path}</code>
          </span>
          <Button icon={Plus} look="compact" onClick={() => watch.mutate(path)}>
            Watch it
          </Button>
        </div>
      ))}
      <PathEntry
        label="Watch a folder"
        submit="Watch"
        busy={watch.isPending}
        of="a folder to watch"
        onSubmit={watch.mutateAsync}
      >
        {desktop && (
          <Button
            onClick={() =>
              void desktop
                ?.choosePaths(true)
                .then((paths) => paths.forEach((path) => watch.mutate(path)))
            }
          >
            Choose…
          </Button>
        )}
      </PathEntry>
      <Problem error={watch.error ?? unwatch.error} />
    </Part>
  );
}
