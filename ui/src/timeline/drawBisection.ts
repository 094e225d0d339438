// The snapshots that a bisection tried, and the last one that it saved.

import type { Bisection } from "../api/types";
import type { Painter } from "../components/Canvas";
import { drawFlag, type Surface } from "./drawTracks";
import { RULER_HEIGHT } from "./layout";
import { toX } from "./viewport";

const PIN = 5;

/** `endOf` gives the position of a snapshot, which is where its round ends. */
export function drawBisection(
  painter: Painter,
  frame: Surface,
  bisection: Bisection,
  endOf: (round: number) => number | undefined,
): void {
  const { context, color } = painter;
  for (const { at, passed, failed } of bisection.snapshots) {
    const position = endOf(at);
    if (position === undefined) continue;
    const x = Math.round(toX(position, frame.span, frame.width)) - 0.5;
    context.fillStyle = color(passed > 0 ? "--good" : failed > 0 ? "--bad" : "--muted");
    context.beginPath();
    // The shapes differ too, for those who cannot tell the colours apart.
    if (passed > 0) context.arc(x, RULER_HEIGHT, PIN - 1, 0, 2 * Math.PI);
    else {
      context.moveTo(x - PIN, RULER_HEIGHT - PIN + 1);
      context.lineTo(x + PIN, RULER_HEIGHT - PIN + 1);
      context.lineTo(x, RULER_HEIGHT + PIN);
    }
    context.fill();
    if (at === bisection.last_savable) drawFlag(painter, frame, position, "last saved", "--good");
  }
}
