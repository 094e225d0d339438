import { type ReactNode, useState } from "react";
import { Link } from "wouter";
import { useApi } from "../api/queries";
import { Empty } from "../components/basics";
import { Dialog } from "../components/Dialog";
import { Loaded } from "../components/Loaded";
import { plural } from "../lib/format";
import { useSettled } from "../lib/hooks";
import { compareAddress } from "../lib/route";
import { StatusIcon } from "../runs/Status";

export const MOST_COMPARED = 6;

/** Chooses one more run to set beside `runs`. */
export function ComparePicker({
  runs,
  onClose,
}: {
  runs: string[];
  onClose: () => void;
}): ReactNode {
  const [typed, setTyped] = useState("");
  const text = useSettled(typed, 120);
  const found = useApi("/runs", { q: text, limit: 30 });
  const forks = useApi("/runs", { q: text, parent: runs[0], limit: 30 }).data?.rows ?? [];
  return (
    <Dialog title="Compare with" onClose={onClose}>
      <div className="stack run-picker">
        <input
          type="search"
          data-first-focus
          aria-label="Filter by name"
          placeholder="Filter"
          value={typed}
          onChange={({ target }) => setTyped(target.value)}
        />
        <Loaded query={found}>
          {({ rows }) => {
            const others = [
              ...new Map([...forks, ...rows].map((run) => [run.id, run])).values(),
            ].filter(({ id }) => !runs.includes(id));
            if (others.length === 0)
              return (
                <Empty>There is no other such run. Fork this one, or open another trace.</Empty>
              );
            return (
              <div className="scroll">
                {others.map((run) => (
                  <Link
                    key={run.id}
                    className="nav-item"
                    href={compareAddress([...runs, run.id])}
                    onClick={onClose}
                  >
                    <span className="row grow">
                      <StatusIcon status={run.status} />
                      <span className="clip">{run.name}</span>
                    </span>
                    <span className="muted small number">{plural(run.rounds, "round")}</span>
                  </Link>
                ))}
              </div>
            );
          }}
        </Loaded>
      </div>
    </Dialog>
  );
}
