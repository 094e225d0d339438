import { expect, test } from "vitest";
import { count, dateTime, duration, percent, shortDate, UNKNOWN, usd } from "./format";

test("unknown is never shown as zero", () => {
  for (const format of [usd, percent, count, duration]) {
    expect(format(null)).toBe(UNKNOWN);
    expect(format(0)).toContain("0");
  }
});

test("rounding does not make a little into nothing, or most into all", () => {
  expect([0.00001, 0.0042, 0.042, 1234.5].map(usd)).toEqual([
    "<$0.0001",
    "$0.0042",
    "$0.042",
    "$1,234.50",
  ]);
  expect([0.001, 0.5, 0.999, 1].map(percent)).toEqual(["<1%", "50%", ">99%", "100%"]);
});

test("a time that the page cannot read is unknown", () => {
  expect([dateTime("soon"), shortDate(9e18)]).toEqual([UNKNOWN, UNKNOWN]);
});

test("durations carry over into the next unit", () => {
  expect([999.6, 59_990, 119_700, 3_599_800].map(duration)).toEqual([
    "1.0 s",
    "1 min 0 s",
    "2 min 0 s",
    "1 h 0 min",
  ]);
});
