// The lower half of the timeline: each step as a mark in its agent's lane. Marks differ in shape
// as well as in colour.

import type { TimelineMark } from "../api/types";
import type { Painter } from "../components/Canvas";
import { extent, type Frame, LANE_HEIGHT, laneMiddle, lanesTop } from "./layout";

/** Narrower than this, arrows would hide the marks. The selected message keeps its own. */
const PIXELS_PER_ARROW = 9;
const BAR_HEIGHTS: Record<string, number> = {
  model_call: 14,
  message: 10,
  tool_call: 6,
  state_write: 3,
};

export type Glyph =
  | "error"
  | "edit"
  | "unknown_check"
  | "escalation"
  | "passed_check"
  | "failed_check"
  | "compaction"
  | "brake"
  | "reminder"
  | "question"
  | "tool_started"
  | "other";

const KINDS_WITH_GLYPH: Glyph[] = ["compaction", "brake", "reminder", "question", "tool_started"];

function glyphOf({ kind, effect, failed, passed, escalation }: TimelineMark): Glyph | null {
  if (escalation) return "escalation";
  if (kind === "verification" || effect === "check")
    return failed ? "failed_check" : passed ? "passed_check" : "unknown_check";
  if (failed) return "error";
  if (effect === "edit") return "edit";
  if (kind in BAR_HEIGHTS) return null;
  return KINDS_WITH_GLYPH.find((glyph) => glyph === kind) ?? "other";
}

const GLYPHS: Record<Glyph, { path: string; color: string; filled?: boolean }> = {
  error: { path: "M-3.5-3.5l7 7m0-7l-7 7", color: "--bad" },
  edit: { path: "M-4.5 4.5l.8-3.6l5.7-5.7l2.8 2.8l-5.7 5.7z", color: "--text", filled: true },
  unknown_check: {
    path: "M3.5 0a3.5 3.5 0 1 0-7 0a3.5 3.5 0 1 0 7 0",
    color: "--muted",
    filled: true,
  },
  escalation: { path: "M0-5l5 9h-10z", color: "--escalation", filled: true },
  passed_check: { path: "M-4 0l3 3l5-7", color: "--good" },
  failed_check: { path: "M3.5 0a3.5 3.5 0 1 0-7 0a3.5 3.5 0 1 0 7 0", color: "--bad" },
  compaction: { path: "M0-5l5 5l-5 5l-5-5z", color: "--muted", filled: true },
  brake: { path: "M-2-5h4l3 3v4l-3 3h-4l-3-3v-4z", color: "--bad", filled: true },
  reminder: {
    path: "M-4.5 3l1.5-2v-2a3 3.5 0 0 1 6 0v2l1.5 2zM-1.2 3.6a1.2 1.4 0 0 0 2.4 0z",
    color: "--muted",
    filled: true,
  },
  question: { path: "M-2.5-2.5a2.5 2.5 0 1 1 3.6 2.2q-1.1.6-1.1 1.8M0 4.6v.1", color: "--accent" },
  tool_started: { path: "M-2-3.5l5 3.5l-5 3.5z", color: "--muted", filled: true },
  other: { path: "M-1-5h2v10h-2z", color: "--muted", filled: true },
};

export function drawGlyph({ context, color }: Painter, glyph: Glyph, x: number, y: number): void {
  const look = GLYPHS[glyph];
  const path = new Path2D(look.path);
  context.save();
  context.translate(x, y);
  context.lineCap = context.lineJoin = "round";
  context.strokeStyle = color("--surface");
  context.lineWidth = look.filled ? 2 : 4;
  context.stroke(path);
  context.strokeStyle = context.fillStyle = color(look.color);
  context.lineWidth = 1.8;
  if (look.filled) context.fill(path);
  else context.stroke(path);
  context.restore();
}

export function drawBar(
  { context, color }: Painter,
  kind: string,
  variable: string,
  x: number,
  width: number,
  y: number,
): void {
  const height = BAR_HEIGHTS[kind];
  if (height === undefined) return;
  const gap = width > 4 ? 0.5 : 0;
  context.fillStyle = color(variable);
  context.globalAlpha = kind === "model_call" ? 0.95 : 0.6;
  context.beginPath();
  context.roundRect(
    x + gap,
    y - height / 2,
    Math.max(width - 2 * gap, 2),
    height,
    kind === "message" ? 5 : 2,
  );
  context.fill();
  context.globalAlpha = 1;
}

function drawArrow({ context }: Painter, x: number, from: number, to: number): void {
  const direction = Math.sign(to - from);
  const tip = to - direction * 3;
  context.beginPath();
  context.moveTo(x, from + direction * 5);
  context.lineTo(x, tip);
  context.moveTo(x - 2.5, tip - direction * 3.5);
  context.lineTo(x, tip);
  context.lineTo(x + 2.5, tip - direction * 3.5);
  context.stroke();
}

interface PositionedMark {
  mark: TimelineMark;
  x: number;
  width: number;
  y: number;
}

function place(frame: Frame, marks: TimelineMark[]): PositionedMark[] {
  return marks.flatMap((mark) => {
    const [x, width] = extent(frame, mark);
    const y = laneMiddle(frame, mark.lane);
    return y === null || x > frame.width || x + width < 0 ? [] : [{ mark, x, width, y }];
  });
}

function drawArrows(
  painter: Painter,
  frame: Frame,
  { mark, x, width, y }: PositionedMark,
  variable: string,
): void {
  painter.context.strokeStyle = painter.color(variable);
  painter.context.lineWidth = 1;
  for (const receiver of mark.to) {
    const to = laneMiddle(frame, receiver);
    if (to !== null && to !== y) drawArrow(painter, Math.round(x + width / 2) + 0.5, y, to);
  }
}

/** Lanes that are scrolled up must not show over the metrics. */
function withinLanes({ context }: Painter, frame: Frame, draw: () => void): void {
  context.save();
  context.beginPath();
  context.rect(0, lanesTop(frame), frame.width, frame.height);
  context.clip();
  draw();
  context.restore();
}

export function drawLanes(
  painter: Painter,
  frame: Frame,
  marks: TimelineMark[],
  colorOf: (lane: string | null) => string,
): void {
  const placed = place(frame, marks);
  const shown = placed.filter(
    ({ y }) => y > lanesTop(frame) - LANE_HEIGHT && y < frame.height + LANE_HEIGHT,
  );
  const messages = placed.filter(({ mark }) => mark.to.length > 0);
  withinLanes(painter, frame, () => {
    for (const { mark, x, width, y } of shown)
      drawBar(painter, mark.kind, colorOf(mark.lane), x, width, y);
    if (messages.length * PIXELS_PER_ARROW < frame.width)
      for (const message of messages)
        drawArrows(painter, frame, message, colorOf(message.mark.lane));
    for (const { mark, x, width, y } of shown) {
      const glyph = glyphOf(mark);
      if (glyph) drawGlyph(painter, glyph, Math.min(x + width / 2, frame.width - 3), y);
    }
  });
}

export function drawSelected(painter: Painter, frame: Frame, mark: TimelineMark): void {
  const { context, color } = painter;
  const [chosen] = place(frame, [mark]);
  if (!chosen) return;
  const width = Math.max(chosen.width, 4);
  withinLanes(painter, frame, () => {
    drawArrows(painter, frame, chosen, "--text");
    context.strokeStyle = color("--text");
    context.lineWidth = 1.5;
    context.beginPath();
    context.roundRect(chosen.x + chosen.width / 2 - width / 2 - 1, chosen.y - 9, width + 2, 18, 3);
    context.stroke();
  });
}
