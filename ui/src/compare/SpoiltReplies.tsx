import type { ReactNode } from "react";
import { Link } from "wouter";
import type { SpoiltReply, Summary } from "../api/types";
import { Badge } from "../components/basics";
import { runAddress } from "../lib/route";
import { Side } from "./Side";

const MOST_LISTED = 5;

/** The replies of each run that were filtered, cut or discarded. */
export function SpoiltReplies({
  runs,
  replies,
}: {
  runs: Summary[];
  replies: SpoiltReply[][];
}): ReactNode {
  if (replies.every((own) => own.length === 0)) return null;
  return (
    <Side title="Replies not whole" className="difference">
      {runs.map((run, position) => {
        const own = replies[position] ?? [];
        return (
          <div key={position} className="stack tight">
            {own.length === 0 && <span className="muted">None</span>}
            {own.slice(0, MOST_LISTED).map(({ step, round, is_unfinished, kind, reason }) => (
              <div key={step} className="excerpt">
                <Badge tone="bad">{kind}</Badge>{" "}
                <Link href={runAddress(run.id, { step, tab: "step" })}>
                  {is_unfinished ? "After" : "In"} round {round}
                </Link>
                : {reason}
              </div>
            ))}
            {own.length > MOST_LISTED && (
              <span className="muted">and {own.length - MOST_LISTED} more</span>
            )}
          </div>
        );
      })}
    </Side>
  );
}
