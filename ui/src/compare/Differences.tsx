// How the runs were set up differently.

import { type ReactNode, useState } from "react";
import type { Difference } from "../api/types";
import { TextButton } from "../components/controls";
import { Side } from "./Side";
import { ValueDiff } from "./ValueDiff";

/** More would push the runs' words off the screen, so they are folded. */
const MOST_DIFFERENCES = 5;

export function Differences({ differences }: { differences: Difference[] }): ReactNode {
  const [open, setOpen] = useState(false);
  if (differences.length > MOST_DIFFERENCES && !open) {
    const kinds = [
      ...new Set(differences.map(({ kind }) => (kind === "param" ? "setting" : kind))),
    ];
    return (
      <Side title="Set-up">
        <p>
          <TextButton onClick={() => setOpen(true)}>
            Show {differences.length} differences
          </TextButton>{" "}
          in {kinds.join(", ")}
        </p>
      </Side>
    );
  }
  if (differences.length === 0)
    return (
      <Side title="Set-up">
        <p className="muted">
          The same task, models, prompts, brakes and guards, as far as they are recorded.
        </p>
      </Side>
    );
  return differences.map(({ kind, subject, values }) => (
    <Side
      key={`${kind} ${subject}`}
      className="difference"
      title={
        <>
          {kind === "param" ? "setting" : kind}
          {subject && (kind === "model" || kind === "prompt" ? " of" : ":")}{" "}
          <span className="plain">{subject}</span>
        </>
      }
    >
      {values.map((value, position) => (
        <div key={position}>
          {value === null ? (
            <span className="muted">none</span>
          ) : kind === "prompt" || kind === "task" ? (
            <ValueDiff
              text={value}
              against={values[position === 0 ? 1 : 0]}
              side={position === 0 ? "before" : "after"}
            />
          ) : (
            <code className="plain">{value}</code>
          )}
        </div>
      ))}
    </Side>
  ));
}
