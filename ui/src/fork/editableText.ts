import type { StepDetail } from "../api/types";

/** The words of a step that a fork can replace, if it has any. */
export function editableText({ event }: StepDetail): string | null {
  const value =
    event.type === "message"
      ? event.payload
      : event.type === "tool_call"
        ? (event.error ?? event.result)
        : event.type === "model_call" && typeof event.output?.content === "string"
          ? event.output.content
          : undefined;
  return value === undefined
    ? null
    : typeof value === "string"
      ? value
      : JSON.stringify(value, null, 2);
}
