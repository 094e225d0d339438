// The small parts of a claim: its verdict, and a quoted passage with where it stands.

import type { ReactNode } from "react";
import type { ClaimReach, ClaimVerdict, EventPart, RunPlace, RunQuote } from "../api/types";
import { Badge, Swatch } from "../components/basics";
import { plural } from "../lib/format";
import { useRun } from "../run/context";
import { VERDICTS } from "./claims";

/** So much of a sentence's start is kept that the marked words stay in sight. */
const LEAD = 44;

const PARTS: Record<EventPart, string> = {
  task: "task",
  prompt: "system prompt",
  user_words: "message",
  input: "prompt",
  tool_result: "tool result",
  check: "check",
  given_state: "given state",
  reply: "reply",
  reasoning: "reasoning",
  message: "message",
  tool_request: "tool request",
  tool_call: "tool call",
  state_write: "state write",
  ruling: "ruling",
  summary: "summary",
  history: "earlier reply",
  snapshot: "snapshot",
};

export function partOf({ part, label }: RunPlace): string {
  return label ? `${PARTS[part]} · ${label}` : PARTS[part];
}

export function VerdictBadge({ verdict }: { verdict: ClaimVerdict }): ReactNode {
  return (
    <Badge tone={VERDICTS[verdict].tone} title={VERDICTS[verdict].meaning}>
      {verdict}
    </Badge>
  );
}

export function evidenceTitle(verdict: ClaimVerdict): string {
  if (verdict === "contradicted") return "Contradicted by";
  return verdict === "doubtful" ? "Nearest passage" : "Checked against";
}

/** The words of a doubtful statement that none of its sources has. */
export function Uncovered({ claim }: { claim: { text: string; uncovered?: string[] } }): ReactNode {
  const words = [...new Set(claim.uncovered)];
  return (
    words.length > 0 && (
      <p className="row wrap small uncovered">
        <span className="muted">In no source:</span>
        {words.map((word) => (
          <Badge key={word} tone="warn">
            {word}
          </Badge>
        ))}
      </p>
    )
  );
}

export function reachText(reach: ClaimReach): string {
  const counts = {
    use: reach.uses,
    "other agent": reach.other_agents,
    "tool call": reach.tool_calls,
    "state write": reach.state_writes,
  };
  const parts = Object.entries(counts).flatMap(([noun, count]) =>
    count > 0 ? [plural(count, noun)] : [],
  );
  return [...parts, ...(reach.final_answer ? ["the final answer"] : [])].join(", ");
}

export function Quoted({
  quote: { before, text, after },
  brief,
}: {
  quote: RunQuote;
  brief?: boolean;
}): ReactNode {
  const lead = Array.from(before);
  const isCut = brief && text !== "" && lead.length > LEAD;
  return (
    <span className={brief ? "quoted brief" : "quoted"}>
      {isCut ? `…${lead.slice(-LEAD).join("")}` : before}
      {before || after ? text && <mark>{text}</mark> : text}
      {after}
    </span>
  );
}

/** A click moves the cursor to the passage's step. */
export function Passage({ place, brief }: { place: RunPlace; brief?: boolean }): ReactNode {
  const { select, colorOf } = useRun();
  return (
    <button type="button" className="passage" onClick={() => select({ step: place.index })}>
      <span className="row small">
        {place.agent && <Swatch color={colorOf(place.agent)} />}
        {place.agent && <b className="clip">{place.agent}</b>}
        <span className="muted clip">
          round {place.round} · {partOf(place)}
        </span>
      </span>
      <Quoted quote={place.quote} brief={brief} />
    </button>
  );
}
