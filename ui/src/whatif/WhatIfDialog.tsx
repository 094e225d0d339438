import { type ReactNode, useState } from "react";
import { Link } from "wouter";
import { useAsk } from "../api/queries";
import type { WhatIfReport } from "../api/types";
import { BrakeForm } from "../brakes/BrakeForm";
import { type BrakeValues, whatIfChange } from "../brakes/values";
import { Badge, Caveats, Facts } from "../components/basics";
import { Cost } from "../components/Cost";
import { Dialog } from "../components/Dialog";
import { Problem } from "../components/Loaded";
import { Pager } from "../components/Pager";
import { useKept } from "../lib/kept";
import { costText, percent, plural } from "../lib/format";
import { runAddress } from "../lib/route";
import { StatusIcon } from "../runs/Status";
import { useWhatIfReport } from "./useWhatIf";

const PAGE = 10;

/** Tries brakes on several recordings at once. */
export function WhatIfDialog({
  runs,
  onClose,
}: {
  runs: string[];
  onClose: () => void;
}): ReactNode {
  const [brakes, setBrakes] = useKept<BrakeValues>("brakes to try", {});
  const report = useWhatIfReport(runs, brakes);
  const lab = useAsk("/lab/compare", {
    choice: { runs },
    configs: [],
    window: { limit: 0 },
  });
  const rounds = lab.data?.population.rounds;
  return (
    <Dialog title={`Try brakes on ${plural(runs.length, "run")}`} wide onClose={onClose}>
      <div className="columns">
        <BrakeForm values={brakes} rounds={rounds} onChange={setBrakes} />
        <div className="stack" role="status">
          <Problem error={report.error} />
          {report.data ? (
            <Report
              report={report.data}
              brakes={brakes}
              successes={lab.data?.population.successes}
            />
          ) : (
            !report.error &&
            !report.isRefused && (
              <p className="muted">
                Add a brake to see what it would have saved and lost. No model is called.
              </p>
            )
          )}
        </div>
      </div>
    </Dialog>
  );
}

function Report(props: {
  report: WhatIfReport;
  brakes: BrakeValues;
  successes: number | undefined;
}): ReactNode {
  const { report, brakes, successes } = props;
  const [wanted, setOffset] = useState(0);
  const stopped = report.runs
    .filter((run) => run.stop_round !== null)
    .sort((a, b) => Number(b.success_lost) - Number(a.success_lost));
  const offset = wanted < stopped.length ? wanted : 0;
  return (
    <>
      <Facts
        of={{
          Stopped: `${report.stopped} of ${report.runs.length}`,
          "Could not be judged": report.unjudged_runs > 0 && report.unjudged_runs,
          Saved: `${costText(report.saved_usd, report.cost_basis)}, ${percent(report.saved_share)} of all ${report.saved_share_of}`,
          "Successes lost":
            successes === 0 ? (
              "Unknown: no run has a checked or labelled success"
            ) : (
              <b className={report.successes_lost > 0 ? "bad" : undefined}>
                {report.successes_lost}
              </b>
            ),
          "Claimed successes lost":
            report.claimed_successes_lost > 0 && report.claimed_successes_lost,
          "Stopped, outcome unknown": report.unknown_stopped > 0 && report.unknown_stopped,
        }}
      />
      <div className="stack tight">
        {stopped.slice(offset, offset + PAGE).map((run) => (
          <div key={run.id} className="row">
            <StatusIcon status={run.status} />
            <Link
              className="grow clip"
              href={runAddress(run.id, { ...whatIfChange(brakes), round: run.stop_round })}
            >
              {run.name}
            </Link>
            {run.success_lost && <Badge tone="bad">success lost</Badge>}
            <span className="muted number">
              after {run.stop_round} of {run.rounds}
            </span>
            <Cost amount={run.saved_usd} basis={run.cost_basis} />
          </div>
        ))}
        <Pager offset={offset} size={PAGE} total={stopped.length} onChange={setOffset} />
      </div>
      <Caveats of={report.caveats} />
    </>
  );
}
