import { expect, test } from "vitest";
import { METRICS } from "../lib/metrics";
import { drawTracks, stalls } from "./drawTracks";
import { LANE_HEIGHT, lanesTop, markAt } from "./layout";

const frame = {
  span: { from: 0, to: 10 },
  width: 1000,
  height: 300,
  scrollTop: 0,
  lanes: new Map([
    ["a", 0],
    ["b", 1],
  ]),
};
const column = (round, fields) => ({
  ...Object.fromEntries(METRICS.map(({ field }) => [field, null])),
  first_round: round,
  last_round: round,
  start: round,
  end: round + 1,
  ...fields,
});

test("a short step inside a long one can be picked, in its own lane only", () => {
  const marks = [
    { step: 0, lane: "a", start: 0, end: 9 },
    { step: 1, lane: "a", start: 5, end: 5 },
  ];
  const pick = (x, y, scrollTop = 0) =>
    markAt({ ...frame, scrollTop }, marks, x, lanesTop(frame) + y)?.step;
  expect([
    pick(502, 5),
    pick(300, 5),
    pick(300, LANE_HEIGHT + 5),
    pick(300, 5, LANE_HEIGHT),
  ]).toEqual([1, 0, undefined, undefined]);
});

test("zero is drawn as a hairline and unknown as nothing", () => {
  const heights = [];
  const context = {
    fillText() {},
    fillRect: (x, y, width, height) => context.fillStyle === "--change" && heights.push(height),
  };
  drawTracks(
    { context, color: (name) => name },
    frame,
    [1, null, 0].map((rate, at) => column(at + 1, { state_change_rate: rate })),
  );
  expect(heights).toEqual([21, 1]);
});

test("neighbouring stalled rounds are shaded as one stretch", () => {
  const columns = [true, true, false, true].map((stalled, at) => column(at + 1, { stalled }));
  expect(stalls(columns)).toEqual([
    { start: 1, end: 3 },
    { start: 4, end: 5 },
  ]);
});
