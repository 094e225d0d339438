import type { ReactNode } from "react";
import { Link } from "wouter";
import type { RunFilter } from "../api/types";
import { listAddress } from "./filter";

interface Props {
  count: number;
  /** Chooses exactly the runs that were counted. It is null if no filter can. */
  filter: RunFilter | null;
  /** The count in words, in place of the bare number. */
  children?: ReactNode;
}

/** A number of runs, which opens them. */
export function RunCount({ count, filter, children }: Props): ReactNode {
  const text = children ?? count.toLocaleString("en");
  if (count === 0 || filter === null) return text;
  return (
    <Link href={listAddress(filter)} title="Open these runs">
      {text}
    </Link>
  );
}
