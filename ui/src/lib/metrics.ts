// The four metrics, as every view names, explains and colours them.

import type { RunDetail, TimelineColumn } from "../api/types";
import { costText, count, percent } from "./format";

export type MetricField = "state_change_rate" | "message_overlap" | "escalations" | "cost_usd";

/** The values of one round, or of several together. */
type Readings = Pick<TimelineColumn, MetricField | "cost_basis">;

export interface Metric {
  field: MetricField;
  name: string;
  color: string;
  /** Whether its values lie between 0 and 1. */
  isShare: boolean;
  show: (readings: Readings | undefined) => string;
  explanation: string;
}

export const METRICS: Metric[] = [
  {
    field: "state_change_rate",
    name: "State change",
    color: "--change",
    isShare: true,
    show: (readings) => percent(readings?.state_change_rate),
    explanation:
      "Of the state keys that the round touched, the share that ended with a new value. At 0% the round got nowhere.",
  },
  {
    field: "message_overlap",
    name: "Overlap",
    color: "--overlap",
    isShare: true,
    show: (readings) => percent(readings?.message_overlap),
    explanation:
      "The share of what the agents wrote, in runs of three words, that they also wrote in the three rounds before. Near 100% they are repeating themselves.",
  },
  {
    field: "escalations",
    name: "Escalations",
    color: "--escalation",
    isShare: false,
    show: (readings) => count(readings?.escalations),
    explanation: "Disputes that no rule settled, and that went to an arbiter or a person.",
  },
  {
    field: "cost_usd",
    name: "Cost",
    color: "--cost",
    isShare: false,
    show: (readings) => costText(readings?.cost_usd, readings?.cost_basis ?? "unknown"),
    explanation:
      "What the round's model calls cost: as recorded, or else their tokens at the model's price on that day.",
  },
];

/** What a reader must know about a metric in this run. */
export function caveatOn(
  field: MetricField,
  run: RunDetail,
): { label?: string; text: string } | null {
  const basis = {
    state_change_rate: run.state_basis,
    escalations: run.escalation_basis,
    cost_usd: run.summary.cost_basis,
    message_overlap: null,
  }[field];
  const texts: Record<string, string> = {
    "state_change_rate derived":
      "This trace records no state, so its files, checks, outside acts and what it has read stand in for it. A read counts by how much of it is new.",
    "state_change_rate unknown": "This trace has no state, and no tool calls to derive any from.",
    "escalations derived":
      "Here they are inferred from hand-overs to a person, denied permissions and interruptions.",
    "escalations unknown":
      "This source cannot show any. Name an arbiter under Run to count its turns.",
    "cost_usd estimated": "Here tokens are estimated from the text, or a rate is assumed.",
    "cost_usd partial": "A price or a token count is missing here, so the true cost is higher.",
    "cost_usd unknown": "No price is known here. Add one in Settings, or name a model under Run.",
  };
  const text = texts[`${field} ${basis}`];
  return text ? { text, label: basis === "derived" ? basis : undefined } : null;
}
