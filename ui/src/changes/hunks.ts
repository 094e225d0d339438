import type { DiffLine } from "../components/LineDiff";

const CHANGES: Record<string, DiffLine["change"]> = { "+": "added", "-": "removed", " ": "same" };

/** The lines of a unified diff that has no file header, so that `--- x` is a removed `-- x`. */
export function hunkLines(hunks: string): DiffLine[] {
  return hunks
    .replace(/\n$/, "")
    .split("\n")
    .map((line) => {
      const change = CHANGES[line[0] ?? " "];
      return change ? { change, text: line.slice(1) } : { change: "heading", text: line };
    });
}
