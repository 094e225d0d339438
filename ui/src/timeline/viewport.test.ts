import { expect, test } from "vitest";
import { pan, reveal, ticks, toX, zoom } from "./viewport";

const bounds = { from: 0, to: 100 };

test("zooming keeps the point under the pointer still", () => {
  const before = { from: 20, to: 60 };
  const after = zoom(before, 0.5, 30, bounds);
  expect(after).toEqual({ from: 25, to: 45 });
  expect(toX(30, after, 800)).toBe(toX(30, before, 800));
});

test("the view never leaves the run or collapses", () => {
  expect(zoom({ from: 20, to: 60 }, 50, 30, bounds)).toEqual(bounds);
  expect(pan({ from: 20, to: 60 }, 500, bounds)).toEqual({ from: 60, to: 100 });
  const closest = zoom({ from: 20, to: 60 }, 0, 30, bounds);
  expect(closest.to - closest.from).toBeCloseTo(0.02);
});

test("the view moves only when the cursor has left it", () => {
  expect(reveal({ from: 20, to: 40 }, 39, bounds)).toEqual({ from: 20, to: 40 });
  expect(reveal({ from: 20, to: 40 }, 70, bounds)).toEqual({ from: 60, to: 80 });
});

test("labels thin out as rounds get narrow", () => {
  expect(ticks({ from: 0.5, to: 4 }, 600)).toEqual([0, 1, 2, 3]);
  expect(ticks({ from: 0, to: 10_000 }, 300)).toEqual([0, 2000, 4000, 6000, 8000]);
});
