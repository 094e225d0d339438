// What the lab keeps in the address: the runs, and the configurations that stand side by side.

import type { RunChoice } from "../api/types";
import { type BrakeValues, valuesOf } from "../brakes/values";
import { FILTERS } from "../runs/Filters";

export const MOST_CONFIGS = 4;

const FIRST_CONFIGS: BrakeValues[] = [{ max_rounds: "15" }, { no_progress: "3" }];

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

export function configsIn(view: URLSearchParams): BrakeValues[] {
  return listIn(view.get("configs"))?.slice(0, MOST_CONFIGS).map(valuesOf) ?? FIRST_CONFIGS;
}

export function letterOf(position: number): string {
  return String.fromCharCode(65 + position);
}

/** Red and green are taken: they stand for losses and successes. */
export function colorOf(position: number): string {
  return `--series-${[0, 3, 4, 2][position] ?? 1}`;
}
