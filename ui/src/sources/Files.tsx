import { type ReactNode, useState } from "react";
import { Link } from "wouter";
import { useApi } from "../api/queries";
import type { SourceCounts } from "../api/types";
import { Badge } from "../components/basics";
import { Fold } from "../components/Fold";
import { Loaded } from "../components/Loaded";
import { Pager } from "../components/Pager";
import { plural } from "../lib/format";
import { runAddress } from "../lib/route";
import { listAddress } from "../runs/filter";

const PAGE = 20;
const MOST_PROBLEMS = 10;

/** What was read from a watched folder or, without one, from anywhere else. */
export function Files({ folder, counts }: { folder?: string; counts: SourceCounts }): ReactNode {
  const title = (
    <>
      {plural(counts.runs, "run")} from {plural(counts.files, "file")}
      {counts.formats.length > 0 && ` (${counts.formats.join(", ")})`}{" "}
      {counts.problems > 0 && <Badge tone="bad">{plural(counts.problems, "problem")}</Badge>}
    </>
  );
  return (
    <Fold title={title}>
      <List folder={folder} />
    </Fold>
  );
}

function List({ folder }: { folder?: string }): ReactNode {
  const [offset, setOffset] = useState(0);
  const page = useApi("/sources/files", { folder, offset, limit: PAGE });
  return (
    <Loaded query={page}>
      {({ total, files }) => (
        <>
          {files.map(({ path, format, runs, problems, is_skipped: isSkipped }) => (
            <div key={path} className="listed small">
              <div className="row">
                <span className="grow plain">
                  {folder && path.startsWith(folder) ? path.slice(folder.length + 1) : path}
                </span>
                <Badge>{isSkipped ? "not a trace" : (format ?? "no run")}</Badge>
                {runs[0] !== undefined && (
                  <Link
                    className="number"
                    href={
                      runs.length === 1
                        ? runAddress(runs[0])
                        : listAddress({ source: path, warm_ups: true })
                    }
                  >
                    {plural(runs.length, "run")}
                  </Link>
                )}
              </div>
              {problems.slice(0, MOST_PROBLEMS).map(({ line, message }, position) => (
                <p key={position} className="bad plain">
                  {line != null && `Line ${line}: `}
                  {message}
                </p>
              ))}
              {problems.length > MOST_PROBLEMS && (
                <p className="muted">… and {problems.length - MOST_PROBLEMS} more</p>
              )}
            </div>
          ))}
          <Pager offset={offset} size={PAGE} total={total} onChange={setOffset} />
        </>
      )}
    </Loaded>
  );
}
