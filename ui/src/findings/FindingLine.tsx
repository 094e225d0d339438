import { GitFork, Info, OctagonMinus, TriangleAlert } from "lucide-react";
import type { ReactNode } from "react";
import type { Finding } from "../api/types";
import { brakesText, whatIfChange, valuesOf } from "../brakes/values";
import { Sentence } from "../components/basics";
import { Button, TextButton } from "../components/controls";
import { costText, plural } from "../lib/format";
import { withShortPaths } from "../lib/lines";
import { NO_TARGET, useRun } from "../run/context";
import { StepLinks } from "../run/StepLinks";

export function isSerious({ severity }: Finding): boolean {
  return severity !== "low";
}

/** One finding. Opened, it gives its evidence and what would have helped. */
export function FindingLine({ finding, open }: { finding: Finding; open: boolean }): ReactNode {
  const { select, change, openFork } = useRun();
  const { title, message, remedy, steps, also, occurrences } = finding;
  const at = remedy.fork_at;
  const brakes = valuesOf(remedy.brakes);
  const tryBrakes = (): void =>
    change({ ...NO_TARGET, round: finding.round, ...whatIfChange(brakes) });
  return (
    <>
      <button
        type="button"
        className="finding"
        title={open ? undefined : message}
        onClick={() =>
          select(steps[0] === undefined ? { round: finding.round } : { step: steps[0] })
        }
      >
        {isSerious(finding) ? <TriangleAlert /> : <Info />}
        <span className={open ? "plain" : "clip"}>
          <b>{title}.</b> <Sentence of={open ? message : withShortPaths(message)} />
          {finding.cost_usd ? (
            <b> {costText(finding.cost_usd, finding.cost_basis)} went on it.</b>
          ) : null}
        </span>
      </button>
      {open && (
        <div className="finding-details stack tight small">
          {also.map((symptom) => (
            <p key={symptom.kind}>
              <TextButton onClick={() => select({ step: symptom.step })}>
                {symptom.title}
              </TextButton>
              : <Sentence of={symptom.message} />
            </p>
          ))}
          <p className="muted">
            {occurrences > 1 && `This happened ${plural(occurrences, "time")}. `}
            <Sentence of={remedy.advice} />
          </p>
          <div className="row wrap">
            {Object.keys(brakes).length > 0 && (
              <Button icon={OctagonMinus} look="compact" onClick={tryBrakes}>
                Try {brakesText(brakes)}
              </Button>
            )}
            {at !== null && (
              <Button
                icon={GitFork}
                look="compact"
                onClick={() =>
                  openFork({
                    at,
                    ...(remedy.brakes && { brakes: remedy.brakes }),
                    ...(remedy.guard && { guards: { [remedy.guard]: remedy.guard_value } }),
                  })
                }
              >
                Fork before it, at {at}
              </Button>
            )}
            {steps.length > 0 && <span className="muted">Evidence:</span>}
            <StepLinks steps={steps} />
          </div>
        </div>
      )}
    </>
  );
}
