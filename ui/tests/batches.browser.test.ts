// Two batches task by task, and two trials action by action.

import { readdirSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { expect } from "vitest";
import { button, expectAccessible, region, test, textOf } from "./browser";
import {
  drop,
  expectToFit,
  expectToOpen,
  folderOf,
  goTo,
  listed,
  LOOK_UP,
  NO_POLICY,
  REFUND,
  trial,
} from "./trials";

const TO_VOUCHER = { ...REFUND, args: { ...REFUND.args, to: "voucher" } };

/** Tasks 0 to 15, of which those that `passes` admits succeed. */
function batch(name, passes, mistake) {
  return Array.from({ length: 16 }, (_, n) =>
    trial(
      `${name}-${n}`,
      `case-${n}`,
      [LOOK_UP, passes(n) ? REFUND : mistake],
      passes(n) ? "succeeded" : "failed",
    ),
  );
}

test("two batches are compared task by task", async ({ page, sandbox }) => {
  await drop(page, [
    folderOf(
      sandbox,
      "before",
      batch("a", (n) => n < 3, NO_POLICY),
    ),
  ]);
  const after = [
    ...batch("b", (n) => n > 0, TO_VOUCHER),
    trial("b-new", "case-new", [LOOK_UP], "failed"),
  ];
  await drop(page, [folderOf(sandbox, "after", after)]);
  await goTo(page, "Batches");
  await page.getByLabel("Baseline").selectOption("before");
  await page.getByLabel("Candidate").selectOption("after");

  const verdict = region(page, "Verdict");
  await textOf(verdict).toContain("after is better than before: 13 tasks gained and 1 lost, of 16");
  await textOf(page.getByRole("row", { name: /^Success/ })).toMatch(
    /19%\s+94%\s+\+75 pt\s+\+\d+ pt to \+\d+ pt\s+clear/,
  );
  await textOf(page.getByRole("row", { name: /Error of get_policy/ }).first()).toMatch(/81%\s+0%/);
  await page.getByText("Only in after, and so not compared: 1 task").waitFor();
  await expectToFit(page);
  await expectAccessible(page);
  await expectToOpen(page, verdict.getByRole("link", { name: "13 failed" }), 13);

  await button(page, "Save a report…").click();
  const saved = page.waitForEvent("download");
  await button(page, "Save").click();
  expect(await readFile(await (await saved).path(), "utf8")).toContain(
    "after is better than before",
  );

  await button(page, "Swap them").click();
  await textOf(verdict).toContain("before is worse than after");
  await button(page, "1 gained").click();
  await region(page, "Tasks").getByRole("link", { name: "case-0" }).click();
  await textOf(page.getByRole("main")).toMatch(
    /b-0\s+after\s+a-0\s+before[\s\S]*first difference/i,
  );
});

test("a failed run is one click from a passing trial, at the first action that differs", async ({
  page,
  sandbox,
}) => {
  const lookUps = ["A-1", "A-2", "A-3", "A-4", "A-5"].map((order) => ({
    ...LOOK_UP,
    args: { order },
  }));
  const trials = [
    trial("wrong", "case-1", [...lookUps, TO_VOUCHER], "failed"),
    trial("right", "case-1", [...lookUps, REFUND], "succeeded"),
    trial("alone", "case-2", [LOOK_UP], "failed"),
  ];
  await drop(page, [folderOf(sandbox, "night", trials)]);
  await page.getByRole("link", { name: "wrong", exact: true }).click();
  const passing = page.getByRole("link", { name: "Passing trial" });
  await passing.waitFor();
  await expectToFit(page);
  await passing.click();

  const current = region(page, "Actions").locator("[aria-current=true]");
  await textOf(current).toMatch(/first difference[\s\S]*\nto\s+voucher[\s\S]*\nto\s+card/i);
  await button(page, "Show 2 earlier actions").click();
  await textOf(region(page, "Actions")).toContain("A-1");
  await expectToFit(page);
  await expectAccessible(page);
  await button(page, "By round").click();
  await textOf(page.locator(".round-texts")).toMatch(/^Round 6[\s\S]*voucher/);
  await expectToFit(page);
  await button(page, "By action").click();
  await current.getByRole("link").first().click();
  await textOf(region(page, "Inspector")).toMatch(/round 6[\s\S]*voucher/);

  const asked = page.waitForResponse("**/runs/alone/passing-trial");
  await page.getByRole("complementary").getByRole("link", { name: "alone" }).click();
  await asked;
  expect(await passing.count()).toBe(0);
});

test("files that are dropped together are one batch, which every view offers", async ({
  page,
  sandbox,
}) => {
  const loose = folderOf(
    sandbox,
    "loose",
    ["one", "two"].map((id) => trial(id, id, [LOOK_UP], "failed")),
  );
  await drop(page, [
    folderOf(
      sandbox,
      "night",
      ["three", "four"].map((id) => trial(id, id, [LOOK_UP], "failed")),
    ),
  ]);
  await drop(
    page,
    readdirSync(loose).map((name) => join(loose, name)),
  );
  const batches = page.getByLabel("Filter by batch");
  await expect
    .poll(() => batches.getByRole("option").allInnerTexts())
    .toEqual(["Any batch", "night", expect.stringMatching(/^opened \d{4}-/)]);

  await batches.selectOption({ index: 2 });
  await listed(page).toEqual(["two", "one"]);
  await page.getByLabel("Select all").click();
  await button(page, "Batch").click();
  await page.getByRole("dialog").getByLabel("Batch", { exact: true }).fill("morning");
  await button(page, "Move").click();
  await button(page, "Clear them").click();

  await goTo(page, "Cohorts");
  await button(page, "Batch").click();
  await textOf(page.getByRole("row", { name: /^morning/ })).toMatch(/morning\s+2/);
  await goTo(page, "Search");
  await page.getByLabel("Search all runs").fill("Paid by card");
  await batches.selectOption("night");
  await expect.poll(() => page.locator(".hit-run").allInnerTexts()).toEqual(["three", "four"]);
  await goTo(page, "Review");
  await batches.selectOption("morning");
  await page.getByText("in 2 runs").waitFor();
});
