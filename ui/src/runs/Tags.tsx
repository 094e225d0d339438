import type { ReactNode } from "react";
import type { Summary } from "../api/types";
import { Badge } from "../components/basics";

const SCRIPTED = "scripted";

/** A run's tags. They are hidden where space is short, except `scripted`. */
export function Tags({ run }: { run: Summary }): ReactNode {
  return (
    <>
      <Scripted run={run} />
      <span className="row tags">
        {[...new Set(run.tags)]
          .filter((tag) => tag !== SCRIPTED)
          .map((tag) => (
            <Badge key={tag}>{tag}</Badge>
          ))}
      </span>
    </>
  );
}

export function Scripted({ run }: { run: Summary }): ReactNode {
  return (
    run.tags.includes(SCRIPTED) && (
      <Badge title="No model wrote these replies, and nothing was spent. The cost is what real models would charge">
        scripted
      </Badge>
    )
  );
}
