// Flagged claims where a step is shown.

import "./provenance.css";

import type { ReactNode } from "react";
import type { ReviewedClaim } from "../api/types";
import { useRun } from "../run/context";
import { placeIn, tracing, VERDICTS } from "./claims";
import { cutAt } from "./marks";

function useFlagged(step: number): [words: string, ReviewedClaim][] {
  return useRun().flagged.flatMap((claim) => {
    const place = placeIn(claim, step);
    return place ? [[place.quote.text, claim]] : [];
  });
}

/** A step's text with its flagged claims underlined. A click on one opens its chain. */
export function Underlined({ step, text }: { step: number; text: string }): ReactNode {
  const { change } = useRun();
  return cutAt(text, useFlagged(step)).map(({ start, text, owner }) =>
    owner ? (
      // A row may hold no button. From the keyboard, the step's own list of claims leads there.
      // oxlint-disable-next-line jsx-a11y/click-events-have-key-events, jsx-a11y/no-static-element-interactions
      <span
        key={start}
        className="flagged-claim"
        title={`${owner.verdict}: ${owner.reason}`}
        onClick={() => change(tracing({ claim: owner.id }))}
      >
        {text}
      </span>
    ) : (
      text
    ),
  );
}

/** The flagged claims that a step makes or repeats. */
export function StepClaims({ step }: { step: number }): ReactNode {
  const { change } = useRun();
  return useFlagged(step).map(([words, claim]) => (
    <button
      key={claim.id}
      type="button"
      className="note bad small clip"
      title={VERDICTS[claim.verdict].meaning}
      onClick={() => change(tracing({ claim: claim.id }))}
    >
      <b>{words}</b> is {claim.verdict}
      {claim.origin.index === step
        ? ", and begins here"
        : `, and began with ${claim.origin.agent ?? "another step"}`}
      . <u>Trace it</u>
    </button>
  ));
}
