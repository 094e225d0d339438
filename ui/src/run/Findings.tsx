// The answer, before the evidence: what went wrong, worst first.

import { ChevronDown, ChevronUp, GitFork, Info, OctagonMinus, TriangleAlert } from "lucide-react";
import { type ReactNode, useState } from "react";
import type { Diagnosis, Finding, Suspect } from "../api/types";
import { brakesText, trying, valuesOf } from "../brakes/values";
import { Sentence } from "../components/basics";
import { Button, TextButton } from "../components/controls";
import { useCommands } from "../lib/commands";
import { costText, plural } from "../lib/format";
import { NO_TARGET, useRun } from "./context";

const SHOWN_AT_FIRST = 2;
const MOST_EVIDENCE = 8;

export function isSerious({ severity }: Finding): boolean {
  return severity !== "low";
}

export function Findings({
  diagnosis: { findings, suspects },
}: {
  diagnosis: Diagnosis;
}): ReactNode {
  const { select, run } = useRun();
  const [open, setOpen] = useState(false);
  const serious = findings.filter(isSerious);
  const shown = open ? findings : serious.slice(0, SHOWN_AT_FIRST);
  const leads = run.summary.status === "succeeded" ? [] : suspects.slice(0, 3);
  const lead = run.summary.status === "failed" ? leads[0] : undefined;
  const hidden = findings.length - shown.length;
  const hasDetails = findings.length + leads.length > 0;
  const [worst] = findings;
  useCommands("Run", [
    hasDetails && {
      title: "Show or hide the findings' details",
      keys: ["!"],
      run: () => setOpen(!open),
    },
    worst !== undefined && {
      title: "Go to the worst finding",
      keys: ["p"],
      run: () => select({ round: worst.round }),
    },
  ]);

  return (
    <section className={serious.length > 0 ? "findings serious" : "findings"} aria-label="Findings">
      <div className="grow">
        {shown.map((finding) => (
          <Line key={finding.kind} finding={finding} open={open} />
        ))}
        {serious.length === 0 && lead && !open && (
          <button type="button" className="finding" onClick={() => select({ step: lead.step })}>
            <Info />
            <span className="clip">
              <b>
                Look first at {lead.agent ?? "the run"} in round {lead.round}.
              </b>{" "}
              <Sentence of={lead.reasons.join(" ")} />{" "}
              <span className="muted">A lead, not proof.</span>
            </span>
          </button>
        )}
        {shown.length === 0 && (!lead || open) && (
          <p className="finding muted">
            <Info />
            No stall, repetition or other serious loop problem was found.
          </p>
        )}
        {open && leads.length > 0 && <Leads leads={leads} />}
      </div>
      {hasDetails && (
        <button
          type="button"
          className="row small details-toggle"
          aria-expanded={open}
          onClick={() => setOpen(!open)}
        >
          {hidden > 0 ? `${hidden} more` : "Details"}
          {open ? <ChevronUp /> : <ChevronDown />}
        </button>
      )}
    </section>
  );
}

function Line({ finding, open }: { finding: Finding; open: boolean }): ReactNode {
  const { select, change, openFork } = useRun();
  const { title, message, remedy, steps, also, occurrences } = finding;
  const brakes = valuesOf(remedy.brakes);
  const tryBrakes = (): void => change({ ...NO_TARGET, round: finding.round, ...trying(brakes) });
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
          <b>{title}.</b> <Sentence of={message} />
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
            <Button
              icon={GitFork}
              look="compact"
              onClick={() =>
                openFork({
                  at: remedy.fork_at,
                  ...(remedy.brakes && { brakes: remedy.brakes }),
                  ...(remedy.guard && { guards: { [remedy.guard]: remedy.guard_value } }),
                })
              }
            >
              Fork before it, at {remedy.fork_at}
            </Button>
            {steps.length > 0 && <span className="muted">Evidence:</span>}
            {steps.slice(0, MOST_EVIDENCE).map((step) => (
              <TextButton key={step} onClick={() => select({ step })}>
                step {step}
              </TextButton>
            ))}
          </div>
        </div>
      )}
    </>
  );
}

function Leads({ leads }: { leads: Suspect[] }): ReactNode {
  const { select } = useRun();
  return (
    <>
      <p className="finding">
        <Info />
        <span>
          <b>Where to look first.</b> These are leads, not proof.
        </span>
      </p>
      <div className="finding-details small">
        {leads.map(({ step, round, agent, reasons }) => (
          <p key={step}>
            <TextButton onClick={() => select({ step })}>
              {agent ?? "The run"}, round {round}
            </TextButton>
            : <Sentence of={reasons.join(" ")} />
          </p>
        ))}
      </div>
    </>
  );
}
