// One pattern: where to see it, what to try, and the experiments that tried it.

import { FlaskConical } from "lucide-react";
import { type ReactNode, useEffect, useRef, useState } from "react";
import { Link, useLocation } from "wouter";
import { useApi } from "../api/queries";
import type { Pattern, PatternExample, RunFilter, Standing } from "../api/types";
import { PassingTrialLink } from "../compare/PassingTrial";
import { Sentence } from "../components/basics";
import { Button } from "../components/controls";
import { Cost } from "../components/Cost";
import { ExperimentCard } from "../lab/ExperimentCard";
import { ExperimentDialog } from "../lab/ExperimentDialog";
import { useCommands } from "../lib/commands";
import { plural } from "../lib/format";
import { runAddress } from "../lib/route";
import { RunCount } from "../runs/RunCount";
import { StatusIcon } from "../runs/Status";

const STATUSES: Record<Standing, string> = {
  success: "succeeded",
  failure: "failed",
  claimed_success: "unknown",
  unknown: "unknown",
};

/** The runs of `filter` that have the pattern. No filter finds a model's answers. */
export function runsWith(pattern: Pattern, filter: RunFilter): RunFilter | null {
  const isFindable =
    pattern.opinion === null && (filter.pattern ?? pattern.signature) === pattern.signature;
  return isFindable ? { ...filter, pattern: pattern.signature } : null;
}

function stepAddress({ run, step }: PatternExample): string {
  return runAddress(run, { step, tab: "step" });
}

export function PatternDetail({
  pattern,
  filter,
}: {
  pattern: Pattern;
  filter: RunFilter;
}): ReactNode {
  const { signature, examples, opinion } = pattern;
  const [, navigate] = useLocation();
  const [isTesting, setTesting] = useState(false);
  const experiments = useApi("/experiments").data?.filter((it) => it.pattern === signature);
  const section = useRef<HTMLElement>(null);
  useEffect(() => void section.current?.scrollIntoView({ block: "nearest" }), []);
  const [first] = examples;
  useCommands("Patterns", [
    first !== undefined && {
      title: "Open the first example",
      keys: ["Enter"],
      run: () => navigate(stepAddress(first)),
    },
    opinion === null && { title: "Test a cure…", keys: ["t"], run: () => setTesting(true) },
  ]);
  const own = runsWith(pattern, filter);
  const among = (outcome: "failure" | "success", count: number, word: string): ReactNode => (
    <RunCount count={count} filter={own && { ...own, outcome }}>
      {count} {word}
    </RunCount>
  );

  return (
    <section ref={section} className="stack" aria-label="Pattern">
      {opinion && <p className="note warn small">{opinion}</p>}
      <p className="muted">
        {plural(pattern.times, "time")} in{" "}
        <RunCount count={pattern.runs} filter={own}>
          {plural(pattern.runs, "run")}
        </RunCount>
        {pattern.failed + pattern.succeeded > 0 && (
          <>
            , of which {among("failure", pattern.failed, "failed")} and{" "}
            {among("success", pattern.succeeded, "succeeded")}
          </>
        )}
        .{" "}
        {pattern.cost_usd !== null && (
          <>
            It cost <Cost amount={pattern.cost_usd} basis={pattern.cost_basis} /> (
            {pattern.cost_basis}).{" "}
          </>
        )}
        {pattern.explains_failure &&
          "It goes with failure; only an experiment shows that it is the cause."}
      </p>
      <ul className="examples" aria-label="Examples">
        {examples.map((example) => (
          <li key={example.run}>
            <div className="row">
              <StatusIcon status={STATUSES[example.standing]} />
              <Link className="clip" href={stepAddress(example)}>
                {example.name}, round {example.round}
              </Link>
              <span className="grow" />
              {example.standing === "failure" && <PassingTrialLink run={example.run} />}
            </div>
            <p className="small muted plain excerpt">
              <Sentence of={example.message} />
            </p>
          </li>
        ))}
      </ul>
      <div className="row">
        <p className="grow">
          <b>What to try:</b> <Sentence of={pattern.advice} />
        </p>
        {opinion === null && (
          <Button icon={FlaskConical} look="primary" onClick={() => setTesting(true)}>
            Test a cure…
          </Button>
        )}
      </div>
      {experiments?.map((experiment) => (
        <ExperimentCard key={experiment.id} experiment={experiment} />
      ))}
      {isTesting && (
        <ExperimentDialog subject={{ pattern, filter }} onClose={() => setTesting(false)} />
      )}
    </section>
  );
}
