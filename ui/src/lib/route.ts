// The view lives in the address, so that it can be reloaded, and back and forward work.

import { useCallback, useEffect, useState } from "react";
import type { AroundNavHandler } from "wouter";
import { navigate, usePathname, useSearch } from "wouter/use-browser-location";
import { keep, recall } from "./kept";

export type ViewChange = Record<string, string | number | null | undefined>;

// WebKit throws if the address changes more than about three times a second for long.
const WRITE_DELAY_MS = 350;

let lastWritten = "";
/** The address of the view on the screen, while the browser's is behind. */
let unwritten: string | null = null;

/** Brings the address up to date before it is left, so that Back returns to what was shown. */
export const settleAddress: AroundNavHandler = (go, to, options) => {
  if (unwritten !== null) navigate(unwritten, { replace: true });
  unwritten = null;
  go(to, options);
};

/** The address of what is on the screen, even if the browser's is still behind. */
export function shownAddress(): string {
  return unwritten ?? location.pathname + location.search;
}

/** A page's address with the view that it last had. */
export function lastAddress(path: string): string {
  return recall<string>(`view ${path}`) ?? path;
}

function withChange(search: string, change: ViewChange): URLSearchParams {
  const params = new URLSearchParams(search);
  for (const [name, value] of Object.entries(change)) {
    if (value == null) params.delete(name);
    else params.set(name, String(value));
  }
  return params;
}

function address(path: string, params: URLSearchParams): string {
  return params.size > 0 ? `${path}?${params}` : path;
}

export function runAddress(run: string, view: ViewChange = {}): string {
  return address(`/runs/${encodeURIComponent(run)}`, withChange("", view));
}

export function compareAddress(runs: readonly string[]): string {
  return address("/compare", new URLSearchParams(runs.map((run) => ["run", run])));
}

export function wholeNumber(text: string | null): number | null {
  return text !== null && /^\d+$/.test(text) ? Number(text) : null;
}

/** The address's parameters. A change shows at once and reaches the address when it settles. */
export function useView(): [URLSearchParams, (change: ViewChange) => void] {
  const path = usePathname();
  const search = useSearch();
  const [draft, setDraft] = useState({ base: search, change: {} as ViewChange });
  if (draft.base !== search) {
    // Keep any change that was made while our previous one was being written to the address.
    const isOwn = path + search === lastWritten;
    setDraft((old) => ({ base: search, change: isOwn ? old.change : {} }));
  }
  const params = withChange(search, draft.change);
  const shown = address(path, params);
  const wanted = String(params) === String(new URLSearchParams(search)) ? null : shown;

  useEffect(() => keep(`view ${path}`, shown), [path, shown]);
  useEffect(() => {
    if (wanted === null) return;
    unwritten = wanted;
    const timer = setTimeout(
      () => navigate((lastWritten = wanted), { replace: true }),
      WRITE_DELAY_MS,
    );
    return () => {
      clearTimeout(timer);
      unwritten = null;
    };
  }, [wanted]);

  const change = useCallback(
    (change: ViewChange) => setDraft((old) => ({ ...old, change: { ...old.change, ...change } })),
    [],
  );
  return [params, change];
}

export function searchAddress(text: string): string {
  return address("/search", new URLSearchParams({ q: text }));
}

/** The id in the address, decoded once. The router's own decoding leaves `/` and `%` ambiguous. */
export function useRunId(): string {
  const encoded = usePathname().split("/")[2] ?? "";
  try {
    return decodeURIComponent(encoded);
  } catch {
    return encoded;
  }
}
