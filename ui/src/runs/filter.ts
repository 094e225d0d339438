// The run filter that an address holds, and the addresses that open the runs behind a count.

import { withParams } from "../api/client";
import type { GroupBy, RunFilter } from "../api/types";
import { useSettled } from "../lib/hooks";
import { FILTERS } from "./Filters";

const SWITCHES = ["is_fork", "warm_ups"];

/** The view's filter. Its words follow the typing after a moment. */
export function useRunFilter(view: URLSearchParams): RunFilter {
  const q = useSettled(view.get("q"), 150) ?? undefined;
  const given = [...view].filter(([name]) => FILTERS.includes(name));
  const typed = given.map(([name, text]) => [
    name,
    SWITCHES.includes(name) ? text === "true" : text,
  ]);
  return { ...Object.fromEntries(typed), q };
}

export function listAddress(filter: RunFilter): string {
  return withParams("/", filter);
}

/** `open` is the signature of the pattern to show. */
export function patternsAddress(filter: RunFilter, open?: string): string {
  return withParams("/patterns", { ...filter, open });
}

/** Narrows `filter` to one cohort. A null `group` is that of the runs with no such value. */
export function inCohort(filter: RunFilter, by: GroupBy, group: string | null): RunFilter {
  // The plain filter shows in its own menu, but it takes one value, and a source takes in those below it.
  const isPlain =
    group !== null && by !== "brake" && by !== "source" && (filter[by] ?? group) === group;
  return isPlain
    ? { ...filter, [by]: group }
    : { ...filter, cohort_by: by, cohort: group ?? undefined };
}
