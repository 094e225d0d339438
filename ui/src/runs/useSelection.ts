import { useState } from "react";
import type { RunFilter, Summary } from "../api/types";

/** The selected runs. A selection belongs to one filter, so that no action affects a hidden run. */
export function useSelection(chosen: RunFilter): [Summary[], (runs: Summary[]) => void] {
  const filter = JSON.stringify(chosen);
  const [ticked, setTicked] = useState({ filter, runs: [] as Summary[] });
  if (ticked.filter !== filter) setTicked({ filter, runs: [] });
  return [ticked.runs, (runs) => setTicked({ filter, runs })];
}
