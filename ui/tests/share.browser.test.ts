import { readFile } from "node:fs/promises";
import { expect } from "vitest";
import { button, expectAccessible, openSample, openSamples, test, textOf } from "./browser";

test("save a report on a run", async ({ page }) => {
  await openSample(page, "checkout-spin");
  await button(page, "Save a report or an export…").click();
  await expectAccessible(page);
  const saved = page.waitForEvent("download");
  await button(page, "Save").click();
  const download = await saved;
  expect(download.suggestedFilename()).toBe("loopscope-sample-checkout-spin.html");
  expect(await readFile(await download.path(), "utf8")).toContain("No progress since round 6");
});

test("go from a cohort to its runs", async ({ page }) => {
  await openSamples(page);
  await page.getByRole("link", { name: "Cohorts" }).click();
  await button(page, "Agent").click();
  await textOf(page.getByRole("row", { name: /^operator/ })).toMatch(/operator\s+1\s+–\s+1\s+12/);
  await expectAccessible(page);
  await page.getByRole("link", { name: "operator", exact: true }).click();
  await textOf(page.getByRole("row").nth(1)).toContain("report-tool-loop");
});
