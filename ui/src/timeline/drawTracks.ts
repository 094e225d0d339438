// The upper half of the timeline: the four metrics and what shades whole rounds.

import type { TimelineColumn } from "../api/types";
import type { Painter } from "../components/Canvas";
import { extent, type Frame, perRound, RULER_HEIGHT, TRACKS } from "./layout";
import { toX } from "./viewport";

const NARROWEST_TINT = 10;

export type Surface = Pick<Frame, "span" | "width" | "height">;

export function shade(
  { context, color }: Painter,
  frame: Surface,
  stretch: { start: number; end: number },
  variable: string,
  top = 0,
): void {
  const [x, width] = extent(frame, stretch);
  context.fillStyle = color(variable);
  context.fillRect(x, top, Math.max(width, 2), frame.height - top);
}

/** The cursor's round. Where it is too narrow for a tint to be seen, a line stands in it. */
export function drawCursor(
  painter: Painter,
  frame: Surface,
  round: { start: number; end: number },
): void {
  shade(painter, frame, round, "--selected");
  const [x, width] = extent(frame, round);
  if (width >= NARROWEST_TINT) return;
  painter.context.fillStyle = painter.color("--accent");
  painter.context.fillRect(Math.floor(x + width / 2), RULER_HEIGHT, 1, frame.height);
}

/** Neighbouring stalled columns as one stretch, so that their shading has no seams. */
export function stalls(columns: TimelineColumn[]): { start: number; end: number }[] {
  const stretches: { start: number; end: number }[] = [];
  columns.forEach(({ stalled, start, end }, position) => {
    const open = columns[position - 1]?.stalled && stretches.at(-1);
    if (stalled && open) open.end = end;
    else if (stalled) stretches.push({ start, end });
  });
  return stretches;
}

export function drawTracks(
  { context, color }: Painter,
  frame: Surface,
  columns: TimelineColumn[],
): void {
  for (const { metric, top, height } of TRACKS) {
    const floor = top + height - 1;
    const values = columns.map((column) => perRound(column, metric));
    const most = metric.isShare ? 1 : Math.max(...values.map((value) => value ?? 0));
    context.fillStyle = color("--line");
    context.fillRect(0, floor, frame.width, 1);
    if (columns.length > 0 && values.every((value) => value === null)) {
      context.fillStyle = color("--muted");
      context.textAlign = "left";
      context.fillText("unknown", 8, top + height / 2);
    }
    context.fillStyle = color(metric.color);
    columns.forEach((column, position) => {
      const value = values[position];
      if (value == null) return;
      const [x, width] = extent(frame, column);
      const gap = width > 14 ? Math.min(width * 0.14, 6) : width > 4 ? 0.5 : 0;
      // Zero is a hairline and unknown is a gap.
      const bar = value === 0 ? 1 : Math.max((value / most) * (height - 6), 2.5);
      context.globalAlpha = value === 0 ? 0.55 : 0.9;
      context.fillRect(x + gap, floor - bar, Math.max(width - 2 * gap, 1.5), bar);
    });
    context.globalAlpha = 1;
  }
}

/** A dashed line down the timeline with its name over the escalations' track, which is mostly empty. */
export function drawFlag(
  { context, color }: Painter,
  frame: Surface,
  position: number,
  label: string,
  variable: string,
  top = (TRACKS[2]?.top ?? 0) + 2,
): void {
  const x = Math.min(Math.round(toX(position, frame.span, frame.width)), frame.width + 1) - 0.5;
  if (x < -1 || x > frame.width) return;
  context.strokeStyle = context.fillStyle = color(variable);
  context.lineWidth = 1;
  context.setLineDash([3, 3]);
  context.beginPath();
  context.moveTo(x, RULER_HEIGHT);
  context.lineTo(x, frame.height);
  context.stroke();
  context.setLineDash([]);
  const width = context.measureText(label).width + 8;
  const left = x + width > frame.width ? x - width : x;

  context.fillRect(left, top, width, 14);
  context.fillStyle = color("--surface");
  context.textAlign = "left";
  context.fillText(label, left + 4, top + 7.5);
}
