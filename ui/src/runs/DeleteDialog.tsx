import "./runs.css";

import type { ReactNode } from "react";
import { send } from "../api/client";
import type { Summary } from "../api/types";
import { Confirm } from "../components/Confirm";
import { plural, shortDate } from "../lib/format";
import { statusText } from "./Status";

export function DeleteDialog({
  runs,
  onClose,
  onDeleted,
}: {
  runs: Summary[];
  onClose: () => void;
  onDeleted: () => void;
}): ReactNode {
  return (
    <Confirm
      title={`Delete ${runs.length === 1 ? runs[0]?.name : plural(runs.length, "run")}?`}
      verb="Delete"
      change={() => send("DELETE", "/runs", { body: { runs: runs.map(({ id }) => id) } })}
      onDone={onDeleted}
      onClose={onClose}
    >
      <p>
        Notes and labels go too, and this cannot be undone. The original files stay, and so do
        forks.
      </p>
      <ul className="stack tight run-names" aria-label="Runs to delete">
        {runs.map((run) => (
          <li key={run.id} className="row">
            <span className="grow clip" title={run.id}>
              {run.name}
            </span>
            <span className="small muted">
              {statusText(run)} · {shortDate(run.time)}
            </span>
          </li>
        ))}
      </ul>
    </Confirm>
  );
}
