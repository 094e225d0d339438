import { useState } from "react";
import type { Summary } from "../api/types";
import { FILTERS } from "./Filters";

/** The selected runs. A selection belongs to one filter, so that no action affects a hidden run. */
export function useSelection(
  params: Record<string, string | null>,
): [Summary[], (runs: Summary[]) => void] {
  const filter = JSON.stringify(FILTERS.map((name) => params[name] ?? null));
  const [ticked, setTicked] = useState({ filter, runs: [] as Summary[] });
  if (ticked.filter !== filter) setTicked({ filter, runs: [] });
  return [ticked.runs, (runs) => setTicked({ filter, runs })];
}
