import { type ReactNode, useMemo } from "react";
import { Json, unwrapped } from "../components/Json";
import { LineDiff } from "../components/LineDiff";
import { readEdit } from "./edits";

/** A tool's arguments: a diff if they edit a file, and otherwise a tree. */
export function Arguments({ args }: { args: unknown }): ReactNode {
  const edit = useMemo(() => readEdit(unwrapped(args)), [args]);
  if (!edit) return <Json value={args} />;
  return (
    <>
      {Object.keys(edit.rest).length > 0 && <Json value={edit.rest} />}
      <LineDiff lines={edit.lines} />
    </>
  );
}
