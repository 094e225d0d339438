// What the user typed or chose, kept after its view has gone and until the page is closed.

import { useState } from "react";

const kept = new Map<string, unknown>();

export function recall<T>(key: string): T | undefined {
  return kept.get(key) as T | undefined;
}

export function keep(key: string, value: unknown): void {
  kept.set(key, value);
}

/** Like `useState`, and the next view that names `key` starts from the last value. */
export function useKept<T>(key: string, initial: T): [T, (value: T) => void] {
  const [, redraw] = useState({});
  const set = (value: T): void => {
    keep(key, value);
    redraw({});
  };
  return [recall<T>(key) ?? initial, set];
}
