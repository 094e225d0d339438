import { afterEach, expect, test, vi } from "vitest";
import { dayOf, instantOf } from "./days";

afterEach(() => vi.unstubAllEnvs());

test("a day runs from midnight to midnight where the user is", () => {
  vi.stubEnv("TZ", "Asia/Shanghai");
  const edges = [instantOf("2026-01-31", "since"), instantOf("2026-01-31", "until")];
  expect(edges).toEqual(["2026-01-30T16:00:00.000Z", "2026-01-31T15:59:59.999Z"]);
  expect(edges.map(dayOf)).toEqual(["2026-01-31", "2026-01-31"]);
});

test("what is not a day sets no limit", () => {
  expect(["", "2026-13-01", "2026"].map((day) => instantOf(day, "since"))).toEqual([
    null,
    null,
    null,
  ]);
  expect([null, "soon"].map(dayOf)).toEqual(["", ""]);
});
