import { expect, test } from "vitest";
import { clock, timeTicks } from "./clock";

const labels = (ticks) =>
  ticks.map(({ position, millis }) => `${position / 1000} ${clock(millis)}`);

test("times are labelled at steps that a clock has", () => {
  expect(labels(timeTicks({ from: 0, to: 100_000 }, 300, []))).toEqual([
    "0 0:00",
    "30 0:30",
    "60 1:00",
    "90 1:30",
  ]);
  expect([1500, 3_723_000].map(clock)).toEqual(["0:01.5", "1:02:03"]);
});

test("after a shortened pause the labels tell the real time, and none runs into it", () => {
  const hour = { start: 40_000, end: 45_000, idle_ms: 3_600_000 };
  expect(labels(timeTicks({ from: 0, to: 100_000 }, 300, [hour]))).toEqual([
    "0 0:00",
    "65 1:01:00",
    "95 1:01:30",
  ]);
});
