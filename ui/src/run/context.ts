// What the parts of the run view share: the run and one cursor.

import { createContext, use } from "react";
import type { ForkRequest, Location, RunDetail } from "../api/types";
import type { ViewChange } from "../lib/route";

/** A step by its position or its event's id, or the first work of a round. */
export type Target = { step: number } | { event: string } | { round: number };

export interface RunView {
  id: string;
  run: RunDetail;
  /** Undefined while it is first looked up, and in a run without events. */
  cursor: Location | undefined;
  select: (target: Target) => void;
  /** Selects, and opens a tab of the inspector: by default the step itself. */
  inspect: (target: Target, tab?: string) => void;
  /** Whether the cursor stays on the last step as the run grows. */
  following: boolean;
  /** The address's parameters, and a way to change them. */
  view: URLSearchParams;
  change: (change: ViewChange) => void;
  /** The CSS variable of an agent's colour. */
  colorOf: (agent: string | null | undefined) => string;
  openFork: (request: ForkRequest) => void;
}

export const RunContext = createContext<RunView | null>(null);

export function useRun(): RunView {
  const view = use(RunContext);
  if (!view) throw new Error("useRun needs the run page around it");
  return view;
}

export const NO_TARGET = { step: null, event: null, round: null };

/** The snapshot to fork at, so that a step's round runs again. */
export function snapshotBefore(step: { round: number } | undefined): number {
  return Math.max((step?.round ?? 0) - 1, 0);
}
