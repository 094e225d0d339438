// The answer, before the evidence: what went wrong, worst first.

import "./findings.css";

import { ChevronDown, ChevronUp, Info } from "lucide-react";
import { type ReactNode, useState } from "react";
import type { Diagnosis } from "../api/types";
import { useCommands } from "../lib/commands";
import { useRun } from "../run/context";
import { FindingLine, isSerious } from "./FindingLine";
import { EndSummary } from "./EndSummary";
import { Suspects } from "./Suspects";

const SHOWN_AT_FIRST = 2;

export function Findings({
  diagnosis: { findings, suspects, known },
}: {
  diagnosis: Diagnosis;
}): ReactNode {
  const { select, run } = useRun();
  const [open, setOpen] = useState(false);
  const serious = findings.filter(isSerious);
  const shown = open ? findings : serious.slice(0, SHOWN_AT_FIRST);
  const leads = run.summary.status === "succeeded" ? [] : suspects.slice(0, 3);
  const hidden = findings.length - shown.length;
  const hasDetails = run.step_count > 0;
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
          <FindingLine
            key={`${finding.signature} ${finding.steps[0]}`}
            finding={finding}
            open={open}
          />
        ))}
        {shown.length === 0 && (
          <p className="finding muted">
            <Info />
            No stall, repetition or other serious problem was found. That does not show that the
            work is right.
          </p>
        )}
        {known && <EndSummary known={known} />}
        {open && <Suspects leads={leads} />}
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
