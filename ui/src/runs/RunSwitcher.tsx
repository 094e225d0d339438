import { CornerDownRight } from "lucide-react";
import { type ReactNode, useEffect, useRef } from "react";
import { Link, useLocation } from "wouter";
import { apiQuery, useApi } from "../api/queries";
import { pageParams, usePagedList } from "../lib/paged";
import { runAddress, useRunId } from "../lib/route";
import { nestedName } from "./nestedName";
import { StatusIcon } from "./Status";

/** Every run, newest first, to go from one to another. */
export function RunSwitcher(): ReactNode {
  const scroller = useRef<HTMLDivElement>(null);
  const [here] = useLocation();
  const id = useRunId();
  const open = here.startsWith("/runs/") ? id : null;
  const first = useApi("/runs", pageParams()).data;
  const total = first?.total ?? 0;
  const list = usePagedList({
    pageQuery: (page) => apiQuery("/runs", page),
    total,
    rowHeight: 28,
    rowsOf: (page) => page.rows,
    scroller,
  });

  const inFirst = first?.rows.findIndex((run) => run.id === open) ?? -1;
  const isBeyond = open !== null && inFirst < 0 && first !== undefined && first.rows.length < total;
  const located = useApi(isBeyond ? "/runs" : null, { locate: open, limit: 0 });
  const position =
    inFirst >= 0 ? inFirst : located.isPlaceholderData ? null : located.data?.position;
  // Once for each run, so that the list stays where the user puts it while others arrive.
  const revealed = useRef<string | null>(null);
  const { reveal } = list;
  useEffect(() => {
    if (position == null || revealed.current === open) return;
    revealed.current = open;
    reveal(position);
  }, [open, position, reveal]);

  return (
    <>
      {total > 0 && <h2 className="caption">Latest</h2>}
      <div ref={scroller} className="scroll">
        <div className="rows" style={{ height: list.height }}>
          {list.visible.map(
            ({ row: run, place }) =>
              run && (
                <Link
                  key={run.id}
                  href={runAddress(run.id)}
                  className="nav-item small"
                  title={run.name}
                  aria-current={run.id === open ? "page" : undefined}
                  {...place}
                >
                  {run.depth > 0 && <CornerDownRight />}
                  <span className="row">
                    <StatusIcon status={run.status} />
                    <span className="clip">{nestedName(run)}</span>
                  </span>
                </Link>
              ),
          )}
        </div>
      </div>
    </>
  );
}
