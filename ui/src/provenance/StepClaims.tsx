import "./provenance.css";

import { Fragment, type ReactNode, use } from "react";
import type { RunPlace } from "../api/types";
import { capitalized } from "../lib/format";
import { FLAGGED, Flagged, traceChange, VERDICTS, claimsInStep } from "./claims";

const MOST_SHOWN = 8;

/** The flagged claims that a step makes or repeats, kept short so that the step itself stays in view. */
export function StepClaims({ step }: { step: number }): ReactNode {
  const { claims: flagged, change } = use(Flagged);
  const claims = claimsInStep(flagged, step);
  if (claims.length === 0) return null;
  const tone = claims.every(([, { verdict }]) => verdict === "doubtful") ? "warn" : "bad";
  const whence = ({ index, agent }: RunPlace): string =>
    index === step ? "It begins here." : `It began with ${agent ?? "another step"}.`;
  return (
    <div
      className={`note ${tone} row wrap small step-claims`}
      role="group"
      aria-label="Flagged claims"
    >
      {FLAGGED.map((verdict) => {
        const shown = claims.slice(0, MOST_SHOWN).filter(([, claim]) => claim.verdict === verdict);
        return shown.map(([words, { id, origin }], position) => (
          <Fragment key={id}>
            {position === 0 && <b title={VERDICTS[verdict].meaning}>{capitalized(verdict)}:</b>}
            <button
              type="button"
              className="chip"
              title={`Trace it. ${whence(origin)}`}
              onClick={() => change(traceChange({ claim: id }))}
            >
              {words}
            </button>
            {claims.length === 1 && whence(origin)}
          </Fragment>
        ));
      })}
      {claims.length > MOST_SHOWN && `and ${claims.length - MOST_SHOWN} more`}
    </div>
  );
}
