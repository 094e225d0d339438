import { X } from "lucide-react";
import type { ReactNode } from "react";
import type { ToolKind } from "../api/types";
import { IconButton } from "../components/controls";

const KINDS: Record<ToolKind, string> = {
  shell: "Runs a command line",
  code: "Runs code",
  read: "Reads something",
  edit: "Edits a file",
  tests: "Runs tests",
  check: "Runs another check",
  act: "Changes something outside",
  send: "Sends or pays, each time",
  note: "Keeps a plan or a note",
  wait: "Waits",
  finish: "Ends the work",
  hand_over: "Hands the work over",
  unknown: "Unknown",
};

export type NamedTool = [tool: string, kind: ToolKind];

interface Props {
  rows: NamedTool[];
  setRows: (rows: NamedTool[]) => void;
}

export function ToolKinds({ rows, setRows }: Props): ReactNode {
  // The last row is empty, and typing in it adds another.
  const shown: NamedTool[] = [...rows, ["", "shell"]];
  return (
    <div className="field" role="group" aria-label="What your own tools do">
      <span>What your own tools do, where Loopscope misreads them</span>
      {shown.map(([tool, kind], position) => (
        <div key={position} className="row">
          <input
            className="grow mono"
            aria-label={`Name of tool ${position + 1}`}
            placeholder="A tool's name"
            value={tool}
            onChange={({ target }) => setRows(rows.toSpliced(position, 1, [target.value, kind]))}
          />
          <select
            aria-label={`What tool ${position + 1} does`}
            value={kind}
            onChange={({ target }) =>
              setRows(rows.toSpliced(position, 1, [tool, target.value as ToolKind]))
            }
          >
            {Object.entries(KINDS).map(([id, name]) => (
              <option key={id} value={id}>
                {name}
              </option>
            ))}
          </select>
          {position < rows.length && (
            <IconButton
              icon={X}
              label={`Remove tool ${position + 1}`}
              onClick={() => setRows(rows.toSpliced(position, 1))}
            />
          )}
        </div>
      ))}
    </div>
  );
}
