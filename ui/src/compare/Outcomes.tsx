// The runs side by side: how each ended.

import type { ReactNode } from "react";
import { Link } from "wouter";
import type { Summary } from "../api/types";
import { Badge } from "../components/basics";
import { Cost } from "../components/Cost";
import { Live } from "../fork/Live";
import { plural, tokens } from "../lib/format";
import { runAddress } from "../lib/route";
import { Status } from "../runs/Status";
import { Scripted } from "../runs/Tags";
import { LineKey } from "./Charts";
import { Side } from "./Side";

export function Outcomes({ runs, round }: { runs: Summary[]; round?: number }): ReactNode {
  // Trials of one task often have one name.
  const isOfSeveralBatches =
    new Set(runs.filter(({ parent }) => !parent).map(({ batches }) => batches.join())).size > 1;
  return (
    <>
      <Side title="" className="names">
        {runs.map((run, position) => (
          <h2 key={position} className="row">
            <LineKey position={position} />
            <Link className="clip" title={run.name} href={runAddress(run.id, { round })}>
              {run.name}
            </Link>
            {isOfSeveralBatches && <Badge>{run.batches.join(", ") || "no batch"}</Badge>}
          </h2>
        ))}
      </Side>
      <Side title="Outcome">
        {runs.map((run, position) => (
          <div key={position} className="stack tight">
            <div className="row wrap">
              <Status of={run} />
              <Scripted run={run} />
              <span className="number">{plural(run.rounds, "round")}</span>
              {run.cost_usd != null && (
                <span>
                  <Cost amount={run.cost_usd} basis={run.cost_basis} />
                  {run.inherited && " new"}
                </span>
              )}
              {run.inherited?.cost_usd != null && (
                <span className="muted">
                  + <Cost amount={run.inherited.cost_usd} basis={run.inherited.cost_basis} />{" "}
                  inherited
                </span>
              )}
              {run.model_calls > 0 && (
                <span className="muted">
                  {run.inherited && "new "}tokens: {tokens(run)}
                </span>
              )}
            </div>
            {run.reason && (
              <p className="muted small excerpt" title={run.reason}>
                {run.reason}
              </p>
            )}
            <Live run={run} />
          </div>
        ))}
      </Side>
    </>
  );
}
