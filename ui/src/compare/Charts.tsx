// The four metrics of several runs, overlaid on one round axis.

import { keepPreviousData, useQueries } from "@tanstack/react-query";
import { type ReactNode, useRef } from "react";
import { apiQuery } from "../api/queries";
import { apiPath } from "../api/routes";
import type { Summary, TimelineColumn } from "../api/types";
import { Canvas, type Painter } from "../components/Canvas";
import { Explained } from "../components/Explained";
import { seriesColor } from "../lib/colors";
import { useSize } from "../lib/hooks";
import { type Metric, METRICS } from "../lib/metrics";
import { drawRoundRuler } from "../timeline/drawRuler";
import { drawCursor, drawFlag } from "../timeline/drawTracks";
import { columnOf, perRound, RULER_HEIGHT } from "../timeline/layout";
import { type Span, toPosition, toX } from "../timeline/viewport";

const TRACK_HEIGHT = 44;
const COLUMNS = 240;
/** Lines differ in their dashes too, so that no reader depends on colour. */
const DASHES = [[], [6, 3], [2, 3], [9, 3, 2, 3], [12, 5], [4, 6]];

export function LineKey({ position }: { position: number }): ReactNode {
  return (
    <svg width={22} height={8} aria-hidden>
      <path
        d="M0 4h22"
        stroke={`var(${seriesColor(position)})`}
        strokeWidth={2.5}
        strokeDasharray={DASHES[position]?.join(" ")}
      />
    </svg>
  );
}

interface Props {
  runs: Summary[];
  last: number;
  round: number;
  parting: number | null;
  onRound: (round: number) => void;
}

export function Charts({ runs, last, round, parting, onRound }: Props): ReactNode {
  const area = useRef<HTMLDivElement>(null);
  const { width } = useSize(area);
  const span = { from: 0, to: last + 1 };
  const frame = { span, width, height: RULER_HEIGHT + METRICS.length * TRACK_HEIGHT };
  const series = useQueries({
    queries: runs.map(({ id }) => ({
      ...apiQuery(apiPath("/runs/{id}/timeline", id), { columns: COLUMNS }),
      placeholderData: keepPreviousData,
    })),
  }).map(({ data }) => data?.columns ?? []);

  function draw(painter: Painter): void {
    drawCursor(painter, frame, { start: round, end: round + 1 });
    drawRoundRuler(painter, frame);
    METRICS.forEach((metric, position) =>
      drawLines(painter, span, width, RULER_HEIGHT + (position + 1) * TRACK_HEIGHT, metric, series),
    );
    if (parting !== null)
      drawFlag(
        painter,
        frame,
        parting,
        "they part",
        "--muted",
        RULER_HEIGHT + 2 * TRACK_HEIGHT + 3,
      );
  }

  return (
    <div className="side charts">
      <div className="side-title" style={{ paddingTop: RULER_HEIGHT }}>
        {METRICS.map(({ field, name, explanation, show }) => (
          <div key={field} className="chart-name" style={{ height: TRACK_HEIGHT }}>
            <Explained text={explanation}>{name}</Explained>
            <div className="chart-values number">
              {series.map((columns, position) => (
                <span
                  key={position}
                  title={runs[position]?.name}
                  style={{ borderColor: `var(${seriesColor(position)})` }}
                >
                  {show(columnOf(columns, round))}
                </span>
              ))}
            </div>
          </div>
        ))}
      </div>
      <div ref={area} className="plot">
        <Canvas
          width={width}
          height={frame.height}
          label="The four metrics of each run, by round"
          draw={draw}
          onPointerDown={({ nativeEvent }) =>
            onRound(Math.floor(toPosition(nativeEvent.offsetX, span, width)))
          }
        />
      </div>
    </div>
  );
}

function drawLines(
  { context, color }: Painter,
  span: Span,
  width: number,
  floor: number,
  metric: Metric,
  series: TimelineColumn[][],
): void {
  const most = metric.isShare
    ? 1
    : Math.max(...series.flat().map((column) => perRound(column, metric) ?? 0)) || 1;
  context.fillStyle = color("--line");
  context.fillRect(0, floor - 1, width, 1);
  series.forEach((columns, position) => {
    const points = columns.map((column) => {
      const value = perRound(column, metric);
      return value === null
        ? null
        : {
            x: toX((column.start + column.end) / 2, span, width),
            y: floor - 7 - (value / most) * (TRACK_HEIGHT - 14),
          };
    });
    context.strokeStyle = context.fillStyle = color(seriesColor(position));
    context.lineWidth = 1.75;
    context.setLineDash(DASHES[position] ?? []);
    context.beginPath();
    points.forEach(
      (point, at) =>
        point &&
        (points[at - 1] ? context.lineTo(point.x, point.y) : context.moveTo(point.x, point.y)),
    );
    context.stroke();
    context.setLineDash([]);
    // The first run's dots are larger, so that it shows behind a run with the same values.
    const radius = (position === 0 ? 1.5 : 1) * (span.to * 18 < width ? 2.2 : 0.8);
    for (const point of points.filter((point) => point !== null)) {
      context.beginPath();
      context.arc(point.x, point.y, radius, 0, 2 * Math.PI);
      context.fill();
    }
  });
}
