// Reads answers again after a change, each at its own pace. A long live run's findings take
// seconds, and must neither hold up its timeline nor keep the studio busy.

import type { Query, QueryClient } from "@tanstack/react-query";

const SHORTEST_REST_MS = 100;
/** An answer rests this many times as long as it took. */
const REST_FACTOR = 3;

const behind = new Set<Query>();
const refreshing = new Set<Query>();
const lastTook = new WeakMap<Query, number>();

export function refresh(client: QueryClient, predicate: (query: Query) => boolean): void {
  for (const query of client.getQueryCache().findAll({ predicate })) {
    behind.add(query);
    if (!refreshing.has(query)) void catchUp(client, query);
  }
}

/** One request at a time, so that a run that grows faster than it can be read still shows. */
async function catchUp(client: QueryClient, query: Query): Promise<void> {
  refreshing.add(query);
  while (behind.delete(query)) {
    // An answer that is already on its way may be from before the change.
    if (query.state.fetchStatus === "fetching") behind.add(query);
    const began = performance.now();
    await client.invalidateQueries({ predicate: (it) => it === query }, { cancelRefetch: false });
    const took = performance.now() - began;
    // An answer that was slow only once had waited for another.
    const usual = Math.min(took, lastTook.get(query) ?? took);
    lastTook.set(query, took);
    await pause(Math.max(SHORTEST_REST_MS, REST_FACTOR * usual));
  }
  refreshing.delete(query);
}

export function pause(millis: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, millis));
}
