import type { ReactNode } from "react";
import type { KeyChange } from "../api/types";
import { Diff } from "../components/Diff";
import { Json } from "../components/Json";
import { useWordDiff } from "../lib/useWordDiff";

/** A key's two values. */
export function ValueChange({ change: { kind, before, after } }: { change: KeyChange }): ReactNode {
  const areTexts = typeof before === "string" && typeof after === "string";
  const text = (value: unknown): string | null =>
    kind !== "changed" ? null : areTexts ? String(value) : JSON.stringify(value, null, 2);
  const spans = useWordDiff(text(before), text(after));
  if (spans === undefined) return null;
  if (spans)
    return (
      <div className="mono">
        <Diff spans={spans} />
      </div>
    );
  return (
    <>
      {kind !== "added" && (
        <div className="before">
          <span className="visually-hidden">Before: </span>
          <Json value={before} />
        </div>
      )}
      {kind !== "removed" && (
        <div className="after">
          <span className="visually-hidden">After: </span>
          <Json value={after} />
        </div>
      )}
    </>
  );
}
