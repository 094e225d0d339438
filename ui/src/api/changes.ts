// Keeps what is on the screen current, by reading again whatever the studio says has changed.

import type { Query } from "@tanstack/react-query";
import { useEffect, useState } from "react";
import { Failure, stream } from "./client";
import { dependsOnStore, queries } from "./queries";
import { pause, refresh } from "./refresh";
import { apiPath } from "./routes";
import type { Change, IndexProgress } from "./types";

const RECONNECT_MS = 2000;

function isAffected(query: Query, runs: Set<string> | "all"): boolean {
  if (!dependsOnStore(query)) return false;
  const path = String(query.queryKey[0]);
  // A run's passing trial is another run.
  const run = path.endsWith("/passing-trial") ? undefined : /^\/runs\/[^/]+/.exec(path)?.[0];
  return runs === "all" || run === undefined || runs.has(run);
}

interface Following {
  /** Why the changes cannot be followed, if they cannot. */
  failure: Error | null;
  indexing: IndexProgress | undefined;
}

/** Follows the studio's changes. */
export function useChanges(): Following {
  const [failure, setFailure] = useState<Error | null>(null);
  const [indexing, setIndexing] = useState<IndexProgress>();
  useEffect(() => {
    const stop = new AbortController();
    let missedSome = false;
    let seen: number | undefined;
    const listener = {
      opened: () => setFailure(null),
      received: ({ revision, runs, indexing }: Change) => {
        setIndexing(indexing);
        if (revision === seen && !missedSome) return;
        seen = revision;
        const changed = missedSome ? "all" : new Set(runs.map((run) => apiPath("/runs/{id}", run)));
        missedSome = false;
        refresh(queries, (query) => isAffected(query, changed));
      },
    };
    void (async () => {
      while (!stop.signal.aborted) {
        await stream("/changes", listener, stop.signal).catch((error: unknown) => {
          if (error instanceof Failure) setFailure(error);
        });
        missedSome = true;
        await pause(RECONNECT_MS);
      }
    })();
    return () => stop.abort();
  }, []);
  return { failure, indexing };
}
