import "./run.css";

import { type ReactNode, useEffect, useMemo, useState } from "react";
import { queries, readAhead, useApi } from "../api/queries";
import { apiPath } from "../api/routes";
import type { ForkRequest, RunDetail } from "../api/types";
import { Loaded } from "../components/Loaded";
import { Split } from "../components/Split";
import { Findings } from "../findings/Findings";
import { ForkDialog } from "../fork/ForkDialog";
import { Live } from "../fork/Live";
import { Inspector } from "../inspector/Inspector";
import { agentColors } from "../lib/colors";
import { useTitle } from "../lib/hooks";
import { pageParams } from "../lib/paged";
import { useRunId, useView } from "../lib/route";
import { Flagged, isOpen, useClaims } from "../provenance/claims";
import { TraceSelection } from "../provenance/TraceSelection";
import { BISECTION_HEIGHT, useBisections } from "../timeline/BisectionBar";
import { naturalHeight } from "../timeline/layout";
import { Timeline } from "../timeline/Timeline";
import { RunContext, type RunView } from "./context";
import { Header } from "./Header";
import { Transcript } from "./Transcript";
import { FIRST_ROUND, locateQuery, useCursor } from "./useCursor";

/** What its tabs need to stand in one row. */
const INSPECTOR_WIDTH = 350;

export function RunPage(): ReactNode {
  const id = useRunId();
  return <RunLoader key={id} id={id} />;
}

function RunLoader({ id }: { id: string }): ReactNode {
  const detail = useApi(apiPath("/runs/{id}", id));
  // These need only the id, so they do not wait for the detail and for the first render.
  useEffect(() => {
    readAhead(apiPath("/runs/{id}/diagnosis", id));
    void queries.prefetchQuery(locateQuery(id, FIRST_ROUND));
    readAhead(apiPath("/runs/{id}/steps", id), pageParams());
  }, [id]);
  // An old id or a prefix opens the run too, but changes are reported under its own id.
  if (detail.data && detail.data.summary.id !== id)
    return <RunLoader key={detail.data.summary.id} id={detail.data.summary.id} />;
  return <Loaded query={detail}>{(run) => <Run run={run} />}</Loaded>;
}

function Run({ run }: { run: RunDetail }): ReactNode {
  const { id, name } = run.summary;
  const [view, change] = useView();
  const [fork, openFork] = useState<ForkRequest | null>(null);
  const diagnosis = useApi(apiPath("/runs/{id}/diagnosis", id));
  // The diagnosis computes the claims, so requesting them earlier would only tie up a connection.
  const claims = useClaims(diagnosis.isPending ? undefined : id).data?.claims;
  const { error, ...cursor } = useCursor(run, diagnosis, { view, change });
  const flagged = useMemo(
    () => ({ claims: claims?.filter(isOpen) ?? [], change }),
    [claims, change],
  );
  const colorOf = useMemo(() => agentColors(run.lanes), [run.lanes]);
  const barHeight = useBisections(id).length > 0 ? BISECTION_HEIGHT : 0;
  useTitle(name);

  const shared: RunView = {
    ...cursor,
    id,
    run,
    view,
    change,
    inspect: (target, tab) => {
      cursor.select(target);
      change({ tab });
    },
    colorOf,
    openFork,
  };
  return (
    <RunContext value={shared}>
      <Header />
      {run.summary.status === "incomplete" && (
        <p className="banner" role="status">
          The import of this run has not finished, so its figures and findings cover only a part of
          it. If no import is under way, open its file again.
        </p>
      )}
      {diagnosis.data ? (
        <Findings diagnosis={diagnosis.data} />
      ) : (
        <div className="findings">
          <p className="finding muted">{diagnosis.error?.message ?? "Looking for problems…"}</p>
        </div>
      )}
      {error && (
        <p className="banner" role="alert">
          {error.message}
        </p>
      )}
      <Live run={run.summary} />
      <Flagged value={flagged}>
        <Split
          label="Width of the inspector"
          orientation="horizontal"
          size="62%"
          leastSecond={INSPECTOR_WIDTH}
        >
          <Split
            label="Height of the timeline"
            orientation="vertical"
            size={naturalHeight(run.lanes.length, run.has_tests) + barHeight}
          >
            <Timeline />
            <Transcript />
          </Split>
          <Inspector />
        </Split>
      </Flagged>
      <TraceSelection />
      {fork && <ForkDialog run={run} start={fork} onClose={() => openFork(null)} />}
    </RunContext>
  );
}
