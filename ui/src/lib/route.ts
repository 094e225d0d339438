// The view lives in the address, so that it can be reloaded, and back and forward work.

import { useCallback, useEffect, useState } from "react";
import { useLocation } from "wouter";
import { usePathname, useSearch } from "wouter/use-browser-location";

export type ViewChange = Record<string, string | number | null | undefined>;

// WebKit throws if the address changes more than about three times a second for long.
const WRITE_DELAY_MS = 350;

let lastWritten = "";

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
  const [, navigate] = useLocation();
  const path = usePathname();
  const search = useSearch();
  const [draft, setDraft] = useState({ base: search, change: {} as ViewChange });
  if (draft.base !== search) {
    // Keep any change that was made while our previous one was being written to the address.
    const isOwn = path + search === lastWritten;
    setDraft((old) => ({ base: search, change: isOwn ? old.change : {} }));
  }
  const params = withChange(search, draft.change);
  const wanted =
    String(params) === String(new URLSearchParams(search)) ? null : address(path, params);

  useEffect(() => {
    if (wanted === null) return;
    const timer = setTimeout(
      () => navigate((lastWritten = wanted), { replace: true }),
      WRITE_DELAY_MS,
    );
    return () => clearTimeout(timer);
  }, [wanted, navigate]);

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
