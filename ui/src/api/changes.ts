// Keeps what is on the screen current, by reading again whatever the studio says has changed.

import type { Query } from "@tanstack/react-query";
import { useEffect, useState } from "react";
import { Failure, stream } from "./client";
import { dependsOnStore, queries } from "./queries";
import { pause, refresh } from "./refresh";
import { apiPath } from "./routes";
import type { Change } from "./types";

const RECONNECT_MS = 2000;

function isAffected(query: Query, runs: Set<string> | "all"): boolean {
  if (!dependsOnStore(query)) return false;
  const run = /^\/runs\/[^/]+/.exec(String(query.queryKey[0]))?.[0];
  return runs === "all" || run === undefined || runs.has(run);
}

/** Follows the studio's changes, and returns why it cannot, if it cannot. */
export function useChanges(): Error | null {
  const [failure, setFailure] = useState<Error | null>(null);
  useEffect(() => {
    const stop = new AbortController();
    let missedSome = false;
    const listener = {
      opened: () => setFailure(null),
      received: ({ runs }: Change) => {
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
  return failure;
}
