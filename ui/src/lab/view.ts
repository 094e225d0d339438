// What the lab keeps in the address: the runs, and the configurations that stand side by side.

import type { LabCount, RunChoice } from "../api/types";
import { type BrakeValues, valuesOf } from "../brakes/values";
import { type ViewChange, wholeNumber } from "../lib/route";
import { FILTERS } from "../runs/Filters";

export const MOST_CONFIGS = 4;

export const FIRST_CONFIGS: BrakeValues[] = [{ max_rounds: "15" }, { no_progress: "3" }];

export function labAddress(runs: readonly string[]): string {
  return `/lab?${new URLSearchParams({ runs: JSON.stringify(runs) })}`;
}

function listIn(json: string | null): unknown[] | null {
  try {
    const value: unknown = JSON.parse(json ?? "");
    return Array.isArray(value) && value.length > 0 ? value : null;
  } catch {
    return null;
  }
}

export function choiceIn(view: URLSearchParams): RunChoice {
  const runs = listIn(view.get("runs"));
  if (runs) return { runs: runs.map(String) };
  const filter = Object.fromEntries([...view].filter(([name]) => FILTERS.includes(name)));
  return { filter, forks: view.has("forks") || undefined };
}

export function configsIn(view: URLSearchParams): BrakeValues[] | undefined {
  return listIn(view.get("configs"))?.slice(0, MOST_CONFIGS).map(valuesOf);
}

/** The runs behind a count: of all the runs, or of the configuration at `config`. */
export interface Counted {
  count: LabCount;
  config?: number;
}

export const COUNTS: Record<LabCount, string> = {
  successes: "the runs that succeeded",
  failures: "the runs that did not succeed",
  claimed_successes: "the runs that only claimed to succeed",
  unknown: "the runs of unknown outcome",
  stopped: "the runs stopped",
  successes_lost: "the successes lost",
  claimed_successes_lost: "the claimed successes lost",
  unknown_stopped: "the runs of unknown outcome stopped",
  unjudged_runs: "the runs that could not be judged",
};

export function countedIn(view: URLSearchParams): Counted | null {
  const count = view.get("only") ?? "";
  const config = wholeNumber(view.get("of")) ?? undefined;
  return Object.hasOwn(COUNTS, count) ? { count: count as LabCount, config } : null;
}

/** The change of the address that lists these runs side by side, or all runs again. */
export function listing(counted: Counted | null): ViewChange {
  return { tab: null, only: counted?.count, of: counted?.config };
}

export function letterOf(position: number): string {
  return String.fromCharCode(65 + position);
}

/** Red and green are taken: they stand for losses and successes. */
export function colorOf(position: number): string {
  return `--series-${[0, 3, 4, 2][position] ?? 1}`;
}
