// Which steps the transcript shows. It lives in the address.

import type { StepFilter, StepKind } from "../api/types";

export const STEP_KINDS: Record<StepKind, string> = {
  errors: "Errors",
  edits: "Edits",
  checks: "Checks",
  model_calls: "Model calls",
  tool_calls: "Tool calls",
  tool_errors: "Failed tool calls",
};

export function stepFilterIn(view: URLSearchParams): StepFilter {
  const only = view.get("only") ?? "";
  return {
    agent: view.get("agent") ?? undefined,
    only: Object.hasOwn(STEP_KINDS, only) ? (only as StepKind) : undefined,
  };
}
