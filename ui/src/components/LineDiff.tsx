import { type ReactNode, useState } from "react";
import { plural } from "../lib/format";
import { TextButton } from "./controls";

export interface DiffLine {
  /** A `heading` is no line of the file, but says where the next ones lie. */
  change: "added" | "removed" | "same" | "heading";
  text: string;
}

const FIRST_LINES = 80;
const SIGNS = { added: "+", removed: "−", same: " ", heading: " " };

export function LineDiff({ lines }: { lines: DiffLine[] }): ReactNode {
  const [limit, setLimit] = useState(FIRST_LINES);
  return (
    <>
      <div className="line-diff mono">
        {lines.slice(0, limit).map(({ change, text }, position) => (
          <div key={position} className={change}>
            <span className="sign">{SIGNS[change]}</span>
            {text}
          </div>
        ))}
      </div>
      {lines.length > limit && (
        <TextButton onClick={() => setLimit(limit * 6)}>
          … {plural(lines.length - limit, "more line")}
        </TextButton>
      )}
    </>
  );
}
