import { GitFork } from "lucide-react";
import type { ReactNode } from "react";
import type { WhatIfReport } from "../api/types";
import { BrakeForm } from "../brakes/BrakeForm";
import { Caveats, Facts } from "../components/basics";
import { Button, TextButton } from "../components/controls";
import { Problem } from "../components/Loaded";
import { costText, count, duration, percent } from "../lib/format";
import { snapshotBefore, useRun } from "../run/context";
import { useWhatIf } from "./useWhatIf";

export function WhatIfTab(): ReactNode {
  const { run, cursor, openFork } = useRun();
  const { brakes, setBrakes, report } = useWhatIf();
  const hasBrakes = Object.keys(brakes).length > 0;
  return (
    <div className="stack padded">
      <p className="muted">
        Try brakes on the recording to see where they would have stopped it. No model is called.
      </p>
      <BrakeForm values={brakes} rounds={run.rule} onChange={setBrakes} />
      <Problem error={report.error} />
      {hasBrakes && report.data && <Verdict report={report.data} />}
      {hasBrakes && (
        <p>
          <Button
            icon={GitFork}
            look="compact"
            disabled={report.isRefused}
            onClick={() => openFork({ at: snapshotBefore(cursor), brakes })}
          >
            Fork with these brakes
          </Button>
        </p>
      )}
    </div>
  );
}

function Verdict({ report }: { report: WhatIfReport }): ReactNode {
  const {
    select,
    run: { summary },
  } = useRun();
  const [run] = report.runs;
  if (!run) return null;
  const { stop_index: step } = run;
  return (
    <div className="stack" role="status">
      {run.stop_round === null ? (
        run.unjudged === null && <p className="note">No brake would have tripped.</p>
      ) : (
        <>
          <p className="note accent">
            <code>{run.brake}</code> would have stopped it <b>after round {run.stop_round}</b> of{" "}
            {summary.rounds}.{" "}
            {step !== null && (
              <TextButton look="underlined" onClick={() => select({ step })}>
                Go there
              </TextButton>
            )}
          </p>
          {run.success_lost && (
            <p className="note bad">
              The run went on to succeed, so that success would have been lost.
            </p>
          )}
          <Facts
            of={{
              Saved:
                report.saved_share !== null &&
                `${percent(report.saved_share)} of its ${report.saved_share_of}`,
              Dollars: costText(run.saved_usd, run.cost_basis),
              Tokens: count(run.saved_tokens),
              Time: duration(run.saved_ms),
            }}
          />
        </>
      )}
      <Caveats of={report.caveats} />
    </div>
  );
}
