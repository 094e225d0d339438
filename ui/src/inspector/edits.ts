// Recognises tool arguments that edit a file, so that they can be shown as a diff.

import { diffLines } from "diff";
import type { DiffLine } from "../components/LineDiff";

export interface Edit {
  lines: DiffLine[];
  /** The arguments that are not part of the diff, such as the path. */
  rest: Record<string, unknown>;
}

const REPLACEMENTS = [
  ["old_string", "new_string"],
  ["old_str", "new_str"],
  ["oldString", "newString"],
  ["old_text", "new_text"],
] as const;
const PATCH = /^(\*\*\* Begin Patch|diff --git |--- \S.*\n\+\+\+ )/;
const MOST_CHANGED_LINES = 2000;

export function readEdit(args: unknown): Edit | null {
  if (typeof args === "string")
    return PATCH.test(args) ? { lines: patchLines(args), rest: {} } : null;
  if (typeof args !== "object" || args === null) return null;
  const fields = args as Record<string, unknown>;
  const without = (...names: string[]): Record<string, unknown> =>
    Object.fromEntries(Object.entries(fields).filter(([name]) => !names.includes(name)));

  for (const [oldName, newName] of REPLACEMENTS) {
    const [before, after] = [fields[oldName], fields[newName]];
    if (typeof before !== "string" || typeof after !== "string") continue;
    const lines = replacementLines(before, after);
    return lines && { lines, rest: without(oldName, newName) };
  }
  if (Array.isArray(fields.edits) && fields.edits.length > 0) {
    const edits = fields.edits.map(readEdit);
    if (!edits.every((edit) => edit !== null)) return null;
    const gap: DiffLine = { change: "same", text: "⋯" };
    return {
      lines: edits.flatMap(({ lines }) => [gap, ...lines]).slice(1),
      rest: without("edits"),
    };
  }
  for (const [name, value] of Object.entries(fields)) {
    if (typeof value === "string" && PATCH.test(value))
      return { lines: patchLines(value), rest: without(name) };
  }
  return null;
}

function replacementLines(before: string, after: string): DiffLine[] | null {
  const changes = diffLines(before, after, {
    ignoreNewlineAtEof: true,
    maxEditLength: MOST_CHANGED_LINES,
  });
  return (
    changes?.flatMap(({ added, removed, value }) =>
      value
        .replace(/\n$/, "")
        .split("\n")
        .map((text): DiffLine => ({
          change: added ? "added" : removed ? "removed" : "same",
          text,
        })),
    ) ?? null
  );
}

function patchLines(patch: string): DiffLine[] {
  return patch.split("\n").map((line) => {
    if (/^(\+\+\+|---) /.test(line) || !/^[-+ ]/.test(line)) return { change: "same", text: line };
    return {
      change: line[0] === "+" ? "added" : line[0] === "-" ? "removed" : "same",
      text: line.slice(1),
    };
  });
}
