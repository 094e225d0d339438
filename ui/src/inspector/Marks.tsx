// What Loopscope's runner, forks and recorder noted on an event.

import type { ReactNode } from "react";
import type { StepDetail } from "../api/types";
import { Facts } from "../components/basics";
import { Fold } from "../components/Fold";
import { markLabels } from "../run/marks";
import { Value, ValueSection } from "./Message";

/** The step's badges, spelled out. */
export function MarkNotes({ detail }: { detail: StepDetail }): ReactNode {
  return markLabels(detail.step).map(([, name, meaning]) => (
    <p key={name} className="small muted">
      {meaning}
    </p>
  ));
}

export function MarkDetails({ detail: { marks } }: { detail: StepDetail }): ReactNode {
  const code = (text: string | null | undefined): ReactNode => text && <code>{text}</code>;
  const facts = {
    Input: code(marks.name),
    Source: marks.source,
    Evidence: marks.evidence && `“${marks.evidence}”`,
    "Answers the question": code(marks.question),
    "Reply by": marks.scripted && "a script, not a model",
    "Priced as": code(marks.priced_as),
    "Whole answer in": code(marks.spilled_to),
    "File mode": marks.executable && "executable",
    "Relies on": code(marks.relies_on?.join(", ")),
    Changed: code(marks.tampered?.join(", ")),
    Checkpoint: code(marks.checkpoint?.checkpoint_id),
    "Runs next": marks.checkpoint?.next.join(", "),
    Outcome: marks.outcome,
    "Best round": marks.best_round,
    "Replayed from": code(marks.replayed_from),
  };
  const folded = { "What the model was shown": marks.shown, "The tool's log": marks.log };
  return (
    <>
      <Facts of={facts} />
      <ValueSection title="Why there is no verdict" value={marks.undecided} />
      <ValueSection title="Open items" value={marks.open_items || null} />
      <ValueSection title="Final reply" value={marks.reply} />
      {Object.entries(folded).map(
        ([title, text]) =>
          text && (
            <Fold key={title} title={title}>
              <div className="code">
                <Value value={text} />
              </div>
            </Fold>
          ),
      )}
    </>
  );
}
