// Where the timeline's rows are, from the top of its canvas, and what lies under a point.

import { least } from "d3-array";
import type { TimelineColumn, TimelineMark } from "../api/types";
import { METRICS } from "../lib/metrics";
import { type Span, toX } from "./viewport";

export const OVERVIEW_HEIGHT = 16;
export const RULER_HEIGHT = 20;
export const LANE_HEIGHT = 22;
const TOOLBAR_HEIGHT = 33;
const MOST_LANES_AT_FIRST = 8;
const REACH = 5;

export const TRACKS = METRICS.map((metric, position) => ({
  metric,
  top: RULER_HEIGHT + position * 27,
  height: 27,
}));
/** Only a run with counts of tests has this track. */
export const TESTS_TRACK = { top: RULER_HEIGHT + TRACKS.length * 27, height: 27 };

export function lanesTop({ hasTests }: Pick<Frame, "hasTests">): number {
  return TESTS_TRACK.top + (hasTests ? TESTS_TRACK.height : 0) + 4;
}

/** The height that shows everything, with room for the lane of the run itself. */
export function naturalHeight(lanes: number, hasTests: boolean): number {
  return (
    TOOLBAR_HEIGHT +
    OVERVIEW_HEIGHT +
    lanesTop({ hasTests }) +
    Math.min(lanes + 1, MOST_LANES_AT_FIRST) * LANE_HEIGHT +
    4
  );
}

export interface Frame {
  span: Span;
  width: number;
  height: number;
  /** Each lane's position from the top. The lane `null` is the run's own. */
  lanes: Map<string | null, number>;
  scrollTop: number;
  hasTests: boolean;
}

export function laneMiddle(frame: Frame, lane: string | null): number | null {
  const position = frame.lanes.get(lane);
  return position === undefined
    ? null
    : lanesTop(frame) + (position + 0.5) * LANE_HEIGHT - frame.scrollTop;
}

/** The left edge and width of a stretch, cut to just beyond the canvas. */
export function extent(
  frame: Pick<Frame, "span" | "width">,
  of: { start: number; end: number },
): [number, number] {
  const cut = (position: number): number =>
    Math.max(-50, Math.min(toX(position, frame.span, frame.width), frame.width + 50));
  return [cut(of.start), cut(of.end) - cut(of.start)];
}

function distance(
  frame: Pick<Frame, "span" | "width">,
  of: { start: number; end: number },
  x: number,
): number {
  const [left, width] = extent(frame, of);
  return Math.max(left - x, x - left - width, 0);
}

/** Of marks that overlap, the shortest wins, or it could never be picked. */
export function markAt(
  frame: Frame,
  marks: TimelineMark[],
  x: number,
  y: number,
): TimelineMark | undefined {
  if (y < lanesTop(frame)) return undefined;
  const inLane = (mark: TimelineMark): boolean =>
    Math.abs((laneMiddle(frame, mark.lane) ?? Infinity) - y) <= LANE_HEIGHT / 2;
  const near = marks.filter((mark) => inLane(mark) && distance(frame, mark, x) <= REACH);
  return least(
    near,
    (mark) => distance(frame, mark, x) + Math.min(extent(frame, mark)[1], REACH * 2) / 2,
  );
}

export function columnAt(
  frame: Pick<Frame, "span" | "width">,
  columns: TimelineColumn[],
  x: number,
): TimelineColumn | undefined {
  return least(
    columns.filter((column) => distance(frame, column, x) <= REACH),
    (column) => distance(frame, column, x),
  );
}

export function columnOf(
  columns: TimelineColumn[],
  round: number | undefined,
): TimelineColumn | undefined {
  return columns.find(
    ({ first_round, last_round }) =>
      round !== undefined && first_round <= round && round <= last_round,
  );
}

export function nearestMark(marks: TimelineMark[], step: number): TimelineMark | undefined {
  return least(marks, (mark) => Math.abs(mark.step - step));
}

/** A column's value for one round, so that merged columns of unequal size are drawn fairly. */
export function perRound(column: TimelineColumn, metric: (typeof METRICS)[number]): number | null {
  const value = column[metric.field];
  return value === null || metric.isShare
    ? value
    : value / (column.last_round - column.first_round + 1);
}

export function roundsOf({ first_round: first, last_round: last }: TimelineColumn): string {
  return first === last ? `Round ${first}` : `Rounds ${first} to ${last}`;
}
