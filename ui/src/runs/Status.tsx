import {
  Ban,
  CircleCheck,
  CircleDashed,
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

export function Status({ of }: { of: { status: string; outcome_basis: OutcomeBasis } }): ReactNode {
  const [Icon, tone] = LOOKS[of.status] ?? [CircleDashed, "neutral"];
  const isHearsay = of.outcome_basis === "claimed" || of.outcome_basis === "labelled";
  return (
    <Badge tone={tone} title={BASES[of.outcome_basis] || undefined}>
      <Icon />
      {of.status === "unknown" ? "no outcome" : words(of.status)}
      {isHearsay && `, ${of.outcome_basis}`}
    </Badge>
  );
}
