import type { ReactNode } from "react";
import { Link } from "wouter";
import { Empty } from "../components/basics";
import { TextButton } from "../components/controls";
import type { ViewChange } from "../lib/route";
import { NO_FILTERS } from "./Filters";

/** Why a page has no runs to show, and the way out. `stored` is how many there are in all. */
export function NoRuns(props: { stored: number; change: (change: ViewChange) => void }): ReactNode {
  return props.stored === 0 ? (
    <Empty>
      There are no runs yet. Drop a folder of traces here, or{" "}
      <Link href="/sources">add a source</Link>.
    </Empty>
  ) : (
    <Empty>
      No run meets these filters.{" "}
      <TextButton onClick={() => props.change(NO_FILTERS)}>Clear them</TextButton>
    </Empty>
  );
}
