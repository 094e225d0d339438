import "./runs.css";

import type { ReactNode } from "react";
import { send } from "../api/client";
import { useApi } from "../api/queries";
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
      <StrandedForks parents={runs} />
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

const UNFINISHED = ["running", "waiting", "interrupted", "cancelled", "failed"];
const MOST_FORKS = 2000;
const MOST_NAMED = 5;

/** A fork is resumed from its parent, so one that has not finished needs it. */
function StrandedForks({ parents }: { parents: Summary[] }): ReactNode {
  const ids = new Set(parents.map(({ id }) => id));
  const parent = parents.length === 1 ? parents[0]?.id : undefined;
  const forks = useApi("/runs", { is_fork: true, parent, limit: MOST_FORKS }).data?.rows ?? [];
  const stranded = forks.filter(
    (fork) =>
      ids.has(fork.parent?.run ?? "") &&
      !ids.has(fork.id) &&
      UNFINISHED.includes(fork.status) &&
      fork.outcome_basis === "unknown",
  );
  const names = stranded.slice(0, MOST_NAMED).map(({ name }) => name);
  return (
    stranded.length > 0 && (
      <p className="note warn" role="alert">
        {plural(stranded.length, "unfinished fork")} cannot be resumed once the parent is gone:{" "}
        {names.join(", ")}
        {stranded.length > MOST_NAMED && ", …"}.
      </p>
    )
  );
}
