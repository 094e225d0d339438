import "./provenance.css";

import { type ReactNode, use } from "react";
import { Flagged, traceChange, claimsInStep } from "./claims";
import { cutAt } from "./marks";

/** A step's text with its flagged claims underlined. A click on one opens its chain. */
export function Underlined({ step, text }: { step: number; text: string }): ReactNode {
  const { claims: flagged, change } = use(Flagged);
  return cutAt(text, claimsInStep(flagged, step)).map(({ start, text, owner }) =>
    owner ? (
      // A row may hold no button. From the keyboard, the step's own list of claims leads there.
      // oxlint-disable-next-line jsx-a11y/click-events-have-key-events, jsx-a11y/no-static-element-interactions
      <span
        key={start}
        className={`flagged-claim ${owner.verdict}`}
        title={`${owner.verdict}: ${owner.reason}`}
        onClick={() => change(traceChange({ claim: owner.id }))}
      >
        {text}
      </span>
    ) : (
      text
    ),
  );
}
