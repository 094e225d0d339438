import {
  Ban,
  CircleCheck,
  CircleDashed,
  CircleEllipsis,
  CircleHelp,
  CirclePause,
  CircleX,
  LoaderCircle,
  type LucideIcon,
  OctagonMinus,
  Unplug,
} from "lucide-react";
import type { ReactNode } from "react";
import type { OutcomeBasis } from "../api/types";
import { Badge, type Tone } from "../components/basics";
import { words } from "../lib/format";

const LOOKS: Record<string, [LucideIcon, Tone]> = {
  succeeded: [CircleCheck, "good"],
  failed: [CircleX, "bad"],
  cancelled: [Ban, "neutral"],
  budget_exceeded: [OctagonMinus, "warn"],
  blocked: [CirclePause, "warn"],
  running: [LoaderCircle, "accent"],
  waiting: [CircleHelp, "accent"],
  interrupted: [Unplug, "warn"],
  incomplete: [CircleEllipsis, "warn"],
};

const BASES: Record<OutcomeBasis, string> = {
  verified: "A check or a benchmark's reward says so",
  labelled: "You labelled it so",
  claimed: "This is the agent's own word",
  unknown: "",
};

export function isLive(status: string): boolean {
  return status === "running" || status === "waiting";
}

export function StatusIcon({ status }: { status: string }): ReactNode {
  const [Icon, tone] = LOOKS[status] ?? [CircleDashed, "neutral"];
  return (
    <Icon
      className={`status-icon ${tone}`}
      role="img"
      aria-hidden={false}
      aria-label={words(status)}
    />
  );
}

interface Outcome {
  status: string;
  outcome_basis: OutcomeBasis;
}

/** The status in words, with its basis unless a check verified it. */
export function statusText({ status, outcome_basis: basis }: Outcome): string {
  const isHearsay = basis === "claimed" || basis === "labelled";
  return (status === "unknown" ? "no outcome" : words(status)) + (isHearsay ? `, ${basis}` : "");
}

export function Status({ of }: { of: Outcome }): ReactNode {
  const [Icon, tone] = LOOKS[of.status] ?? [CircleDashed, "neutral"];
  return (
    <Badge tone={tone} title={BASES[of.outcome_basis] || undefined}>
      <Icon />
      {statusText(of)}
    </Badge>
  );
}
