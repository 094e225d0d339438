// The track of tests passing over time.

import type { TimelineColumn } from "../api/types";
import type { Painter } from "../components/Canvas";
import { count } from "../lib/format";
import { extent, type Frame, TESTS_TRACK } from "./layout";

/** One failure among a thousand tests must still be seen. */
const LEAST_HEIGHT = 4;

/** A test runner may report only one of the two counts. The other is then unknown, not zero. */
export function testsText(column: TimelineColumn | undefined): string | null {
  const { tests_passed: passed, tests_failed: failed } = column ?? {};
  if (passed == null) return failed == null ? null : `${count(failed)} failed`;
  return failed == null ? count(passed) : `${count(passed)} of ${count(passed + failed)}`;
}

export function drawTestBar(
  { context, color }: Painter,
  [passed, failed]: [number, number],
  [x, y, width, height]: [number, number, number, number],
): void {
  const share = (height * failed) / (passed + failed);
  const red =
    passed && failed ? Math.min(Math.max(share, LEAST_HEIGHT), height - LEAST_HEIGHT) : share;
  // Failures are hollow, so that they differ by more than their colour.
  context.fillStyle = color("--change");
  context.fillRect(x, y + red, width, height - red);
  if (!failed) return;
  context.fillStyle = color("--bad-wash");
  context.strokeStyle = color("--bad");
  context.lineWidth = 1.5;
  context.fillRect(x, y, width, red);
  context.strokeRect(x + 0.75, y + 0.75, width - 1.5, red - 1.5);
}

export function drawTests(painter: Painter, frame: Frame, columns: TimelineColumn[]): void {
  const { top, height } = TESTS_TRACK;
  painter.context.fillStyle = painter.color("--line");
  painter.context.fillRect(0, top + height - 1, frame.width, 1);
  for (const column of columns) {
    const [passed, failed] = [column.tests_passed ?? 0, column.tests_failed ?? 0];
    if (passed + failed === 0) continue;
    const [x, width] = extent(frame, column);
    const gap = width > 14 ? Math.min(width * 0.14, 6) : width > 4 ? 0.5 : 0;
    drawTestBar(
      painter,
      [passed, failed],
      [x + gap, top + 5, Math.max(width - 2 * gap, 3), height - 6],
    );
  }
}
