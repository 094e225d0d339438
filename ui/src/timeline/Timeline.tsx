import "./timeline.css";

import { type ReactNode, useMemo, useRef, useState } from "react";
import { useApi } from "../api/queries";
import { apiPath } from "../api/routes";
import { Problem } from "../components/Loaded";
import { useSettled, useSize } from "../lib/hooks";
import { useRun } from "../run/context";
import { BisectionBar, useBisections } from "./BisectionBar";
import { Controls } from "./Controls";
import { Gutter } from "./Gutter";
import { columnOf, nearestMark, OVERVIEW_HEIGHT } from "./layout";
import { Overview } from "./Overview";
import { Plot } from "./Plot";
import { testsText } from "./tests";
import { useViewport } from "./useViewport";

const PIXELS_PER_COLUMN = 3;
const MOST_FORK_FLAGS = 50;

/** The four metrics over the agents' lanes, on one axis and with one cursor. */
export function Timeline(): ReactNode {
  const { run, view } = useRun();
  const byTime = view.get("axis") === "time" && run.duration_ms !== null;
  return <TimelineOnAxis key={String(byTime)} byTime={byTime} />;
}

function TimelineOnAxis({ byTime }: { byTime: boolean }): ReactNode {
  const { id, run, cursor, view, change } = useRun();
  const area = useRef<HTMLDivElement>(null);
  const { width, height } = useSize(area);
  const [scrollTop, setScrollTop] = useState(0);
  const laneList = useRef<HTMLDivElement>(null);

  const path = width > 0 ? apiPath("/runs/{id}/timeline", id) : null;
  // Rounded, so that dragging a divider does not send a request for each pixel.
  const columns = Math.ceil(width / PIXELS_PER_COLUMN / 50) * 50;
  const axis = byTime ? "time" : "round";
  const whole = useApi(path, { axis, columns });
  const end = byTime ? (whole.data?.end ?? run.duration_ms) : null;
  const bounds = { from: 0, to: end ?? run.summary.rounds + 1 };
  const position = byTime
    ? cursor && nearestMark(whole.data?.marks ?? [], cursor.step)?.start
    : cursor?.position;
  const viewport = useViewport(bounds, position);
  const { span, isZoomed } = viewport;

  // A screen's width more on each side, so that panning has something to show at once.
  const length = span.to - span.from;
  const wanted = useSettled(
    { from: span.from - length, to: span.to + length, columns: columns * 3 },
    50,
  );
  const part = useApi(isZoomed ? path : null, { axis, ...wanted });
  const drawing = (isZoomed && part.data) || whole.data;
  const forks = useApi("/runs", { parent: id, limit: MOST_FORK_FLAGS }).data?.rows ?? [];
  const bisections = useBisections(id);
  const bisection = bisections.find((it) => it.id === view.get("bisection")) ?? bisections[0];
  const tried = new Set(bisection?.snapshots.map(({ at }) => at));

  const hasOwnLane = whole.data?.marks.some(({ lane, kind }) => lane === null && kind !== "end");
  const hasTests = run.has_tests;
  const { from, to } = span;
  const frame = useMemo(() => {
    const names = [...run.lanes.map(({ name }) => name), ...(hasOwnLane ? [null] : [])];
    const lanes = new Map(names.map((name, place) => [name, place]));
    return {
      span: { from, to },
      width,
      height: height - OVERVIEW_HEIGHT,
      scrollTop,
      lanes,
      hasTests,
    };
  }, [run.lanes, hasOwnLane, hasTests, from, to, width, height, scrollTop]);

  return (
    <section className="pane" aria-label="Timeline">
      <Controls byTime={byTime} viewport={viewport} position={position} />
      {bisection && (
        <BisectionBar
          all={bisections}
          shown={bisection}
          onChoose={(it) => change({ bisection: it })}
        />
      )}
      <Problem error={whole.error ?? part.error} />
      <div className="timeline">
        <Gutter
          hasOwnLane={hasOwnLane === true}
          hasTests={hasTests}
          tests={testsText(columnOf(drawing?.columns ?? [], cursor?.round))}
          laneList={laneList}
          onScroll={setScrollTop}
        />
        <div ref={area} className="plot">
          <Overview
            width={width}
            bounds={bounds}
            columns={whole.data?.columns ?? []}
            viewport={viewport}
            position={position}
          />
          {drawing && (
            <Plot
              frame={frame}
              drawing={drawing}
              byTime={byTime}
              viewport={viewport}
              laneList={laneList}
              current={columnOf(drawing.columns, cursor?.round)}
              forkRounds={forks
                .flatMap(({ parent }) => parent?.at ?? [])
                .filter((at) => !tried.has(at))}
              bisection={bisection}
            />
          )}
        </div>
      </div>
    </section>
  );
}
