// The ruler along the top of a timeline, and its grid.

import type { IdleGap } from "../api/types";
import type { Painter } from "../components/Canvas";
import { clock, timeTicks } from "./clock";
import type { Surface } from "./drawTracks";
import { RULER_HEIGHT } from "./layout";
import { ticks, toX } from "./viewport";

const HATCH_PIXELS = 6;
const LABEL_MIDDLE = RULER_HEIGHT / 2 + 1;

export function drawRoundRuler(painter: Painter, frame: Surface): void {
  const { context, color } = painter;
  const { span, width, height } = frame;
  const x = (position: number): number => Math.round(toX(position, span, width));
  const roundWidth = width / (span.to - span.from);
  context.textAlign = "center";
  for (const tick of ticks(span, width)) {
    context.fillStyle = color("--line");
    context.fillRect(x(tick), RULER_HEIGHT, 1, height);
    // A round wider than the canvas keeps its label in view.
    const middle = (Math.max(x(tick), 0) + Math.min(x(tick + 1), width)) / 2;
    const label = tick === 0 && roundWidth > 34 ? "start" : String(tick);
    const half = context.measureText(label).width / 2;
    context.fillStyle = color("--muted");
    if (middle - half >= 0 && middle + half <= width) context.fillText(label, middle, LABEL_MIDDLE);
  }
  drawEdge(painter, frame);
}

export function drawTimeRuler(painter: Painter, frame: Surface, idle: IdleGap[]): void {
  const { context, color } = painter;
  context.textAlign = "left";
  for (const { position, millis } of timeTicks(frame.span, frame.width, idle)) {
    const x = Math.round(toX(position, frame.span, frame.width));
    const label = clock(millis);
    context.fillStyle = color("--line");
    context.fillRect(x, 4, 1, frame.height);
    context.fillStyle = color("--muted");
    if (x + 4 + context.measureText(label).width <= frame.width)
      context.fillText(label, x + 4, LABEL_MIDDLE);
  }
  drawEdge(painter, frame);
}

function drawEdge({ context, color }: Painter, frame: Surface): void {
  context.fillStyle = color("--line");
  context.fillRect(0, RULER_HEIGHT - 1, frame.width, 1);
}

/** A break in the axis. It covers what is drawn before it, so that no bar seems to last through it. */
export function drawIdle(
  { context, color }: Painter,
  x: number,
  width: number,
  height: number,
): void {
  context.save();
  context.beginPath();
  context.rect(x, 0, width, height);
  context.clip();
  context.fillStyle = color("--panel");
  context.fill();
  context.beginPath();
  for (let y = 0; y < height + width; y += HATCH_PIXELS) {
    context.moveTo(x, y);
    context.lineTo(x + width, y - width);
  }
  context.strokeStyle = color("--line-strong");
  context.lineWidth = 1;
  context.stroke();
  context.restore();
}
