// The words for what Loopscope's runner and forks note on an event.

import type { ReactNode } from "react";
import type { CallHandling, CallPurpose, ReminderKind, Step } from "../api/types";
import { Badge, type Tone } from "../components/basics";

export const REMINDERS: Record<ReminderKind, string> = {
  north_star: "north star",
  brake: "brake warning",
  escalate: "direction after a brake",
  consult: "advice",
  reframe: "fresh advice",
  timeout: "timeout",
  pause: "note from the user",
  arbitration: "ruling",
};

type Label = [tone: Tone, name: string, meaning: string];

const PURPOSES: Record<CallPurpose, Label> = {
  compact: ["neutral", "compaction", "The model summarises a context that is nearly full."],
  advise: ["neutral", "advice", "The model advises an agent."],
  weigh_advice: ["neutral", "weighs advice", "The agent weighs the advice, with no tools."],
  verify: ["neutral", "review", "The model checks the result."],
  arbitrate: ["neutral", "arbitration", "The model rules on a dispute or a tripped brake."],
  wrap_up: ["neutral", "wrap-up", "A brake stopped the run, and this is the agent's last reply."],
};

const HANDLINGS: Record<CallHandling, Label> = {
  refused: ["bad", "refused", "The call was refused, and the tool did not run."],
  held: ["warn", "held", "The tool did not run yet: the agent must take advice first."],
  declined: ["bad", "declined", "A person declined the call, and the tool did not run."],
  repeats: ["neutral", "not repeated", "The tool did not run again. This is the earlier result."],
  pending: ["warn", "no final result", "This attempt gave no final result."],
  confirmed: ["accent", "told by a person", "The outcome was unknown, and a person gave it."],
};

export function markLabels({ marks, handling }: Step): Label[] {
  const labels: (Label | false | null | undefined | "")[] = [
    marks.purpose && PURPOSES[marks.purpose],
    handling && HANDLINGS[handling],
    marks.spilled_to && ["neutral", "shortened", "The model was shown only the start of this."],
    marks.edited && ["warn", "edited", "The user wrote this reply when forking."],
    marks.answered_by === "user" && ["warn", "by the user", "The user wrote this answer."],
    marks.unfinished && ["bad", "unfinished", "The reply failed, and the agent never got it."],
    marks.checked && ["good", "checked", "The gate or a ruling accepted this value."],
    marks.partial && ["warn", "partial", "The run stopped before this round was over."],
    !!marks.tampered?.length && ["bad", "files changed", "Files that it relies on were changed."],
    marks.reused_after_parting && ["warn", "may not fit", "It answered another reply at first."],
  ];
  return labels.filter((label) => !!label);
}

export function MarkBadges({ step }: { step: Step }): ReactNode {
  return markLabels(step).map(([tone, name, meaning]) => (
    <Badge key={name} tone={tone} title={meaning}>
      {name}
    </Badge>
  ));
}
