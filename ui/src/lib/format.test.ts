import { expect, test } from "vitest";
import {
  capitalized,
  count,
  dateTime,
  duration,
  percent,
  shortDate,
  UNKNOWN,
  usd,
  withoutCommandLine,
} from "./format";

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

test("only a plain first word is capitalised", () => {
  expect(capitalized("there is no run")).toBe("There is no run");
  for (const text of [
    "http://host timed out",
    "config.toml is wrong",
    "max_rounds trips",
    "localhost:80",
  ])
    expect(capitalized(text)).toBe(text);
});

test("the command's flags and lists are left out, and a command's own text is not", () => {
  expect(withoutCommandLine("Fork the trace alone (--trace-only).")).toBe("Fork the trace alone.");
  expect(withoutCommandLine("Allow them (-- --allow Bash,Edit).")).toBe("Allow them.");
  expect(withoutCommandLine("Name one. `loopscope runs` lists them.")).toBe("Name one.");
  expect(withoutCommandLine("make (--x; rm -r a) --force")).toBe("make (--x; rm -r a) --force");
});
