// An experiment as it is typed, and the request that it makes.

import type { BrakeAction, ExperimentRequest, Pattern, RoundBasis, RunFilter } from "../api/types";
import { brakesText, type BrakeValues, filled } from "../brakes/values";
import { words } from "../lib/format";
import { letterOf } from "./view";

/** What is forked: some runs with the brakes to try first, or the runs that have a pattern. */
export type Subject =
  | { runs: string[]; rounds: RoundBasis | null | undefined; configs: BrakeValues[] }
  | { pattern: Pattern; filter: RunFilter };

export interface Arm {
  brakes: BrakeValues;
  action: BrakeAction;
  model: string;
  /** Added to the end of each system prompt. */
  prompt: string;
}

export interface Draft {
  arms: Arm[];
  model: string;
  name: string;
  /** A round, `stall`, `end`, or nothing for just before the pattern. */
  at: string;
  runs: string;
  samples: string;
  concurrency: string;
  usd: string;
  tokens: string;
  verify: string;
}

export const NEW_ARM: Arm = { brakes: {}, action: "stop", model: "", prompt: "" };

const PATTERN_RUNS = 5;

export function firstDraft(subject: Subject): Draft {
  const blank = {
    model: "",
    name: "",
    runs: "",
    samples: "3",
    concurrency: "2",
    usd: "",
    tokens: "",
    verify: "",
  };
  return "pattern" in subject
    ? {
        ...blank,
        arms: [NEW_ARM],
        at: "",
        runs: String(Math.min(subject.pattern.runs, PATTERN_RUNS)),
      }
    : { ...blank, arms: subject.configs.map((brakes) => ({ ...NEW_ARM, brakes })), at: "0" };
}

function hasBrakes({ brakes }: Arm): boolean {
  return Object.keys(filled(brakes)).length > 0;
}

/** What an arm changes, in a few words each. */
function changesOf(arm: Arm): string[] {
  const { brakes, action, model, prompt } = arm;
  const parts = [
    model,
    prompt.trim() && "added prompt",
    hasBrakes(arm) && brakesText(brakes),
    action !== "stop" && words(action),
  ];
  return parts.filter((part): part is string => Boolean(part));
}

export function requestOf(subject: Subject, draft: Draft): ExperimentRequest {
  const amount = (text: string): number | undefined => (text.trim() ? Number(text) : undefined);
  return {
    ...("pattern" in subject
      ? {
          pattern: subject.pattern.signature,
          filter: subject.filter,
          pattern_runs: amount(draft.runs),
        }
      : { runs: subject.runs }),
    name: draft.name.trim() || undefined,
    at: draft.at === "stall" || draft.at === "end" ? draft.at : amount(draft.at),
    samples: amount(draft.samples),
    concurrency: amount(draft.concurrency),
    budget: { usd: amount(draft.usd), tokens: amount(draft.tokens) },
    shared: { model: draft.model || undefined, verify: draft.verify.trim() || undefined },
    arms: draft.arms.map((arm, position) => ({
      name: `${letterOf(position)}: ${changesOf(arm).join(", ")}`,
      changes: {
        brakes: filled(arm.brakes),
        // An arm that leaves the brakes alone acts on them as the control does.
        on_brake: hasBrakes(arm) || arm.action !== NEW_ARM.action ? arm.action : undefined,
        model: arm.model || undefined,
      },
      add_prompt: arm.prompt.trim() || undefined,
    })),
  };
}

/** What the studio would refuse, or would spend money on for nothing, said before it is asked. */
export function faultIn({ arms, runs, samples, concurrency, tokens }: Draft): string | null {
  const idle = arms.findIndex((arm) => changesOf(arm).length === 0);
  if (idle >= 0)
    return `Arm ${letterOf(idle)} changes nothing yet. Give it a prompt, a model or a brake.`;
  const counts = {
    Runs: runs,
    Samples: samples,
    "At a time": concurrency,
    "Budget in tokens": tokens,
  };
  const [label] = Object.entries(counts).find(([, text]) => !/^\d*$/.test(text)) ?? [];
  return label ? `“${label}” takes a whole number.` : null;
}
