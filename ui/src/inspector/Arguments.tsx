import { type ReactNode, useMemo, useState } from "react";
import { TextButton } from "../components/controls";
import { Json, unwrapped } from "../components/Json";
import { plural } from "../lib/format";
import { readEdit } from "./edits";

const FIRST_LINES = 80;
const SIGNS = { added: "+", removed: "−", same: " " };

/** A tool's arguments: a diff if they edit a file, and otherwise a tree. */
export function Arguments({ args }: { args: unknown }): ReactNode {
  const edit = useMemo(() => readEdit(unwrapped(args)), [args]);
  const [limit, setLimit] = useState(FIRST_LINES);
  if (!edit) return <Json value={args} />;
  return (
    <>
      {Object.keys(edit.rest).length > 0 && <Json value={edit.rest} />}
      <div className="line-diff mono">
        {edit.lines.slice(0, limit).map(({ change, text }, position) => (
          <div key={position} className={change}>
            <span className="sign">{SIGNS[change]}</span>
            {text}
          </div>
        ))}
      </div>
      {edit.lines.length > limit && (
        <TextButton onClick={() => setLimit(limit * 6)}>
          … {plural(edit.lines.length - limit, "more line")}
        </TextButton>
      )}
    </>
  );
}
