// Reading a coding run, and getting to the next thing in it.

import { expect } from "vitest";
import { button, expectAccessible, openTrace, region, test, textOf } from "./browser";
import { codingSteps, openLab } from "./runs";

const selected = (page) => textOf(page.locator(".step[aria-selected=true]"));

test("a call shows what it did and how it ended, and keys go to the next of each kind", async ({
  page,
  sandbox,
}) => {
  await openTrace(page, sandbox, codingSteps("coder"));
  await page.locator("[data-step]").waitFor();
  await page.keyboard.press("g");
  await textOf(page.locator(".step").nth(1)).toContain("$ cat cart.py → def total(prices)");
  await textOf(page.getByRole("listbox", { name: "Steps" })).not.toMatch(/returncode|coder/);
  for (const [key, line] of [
    ["q", /python repro\.py → .*can't open file/],
    ["u", /sed -i 's\/max.*no output\s+edit/s],
    ["y", /\$ pytest\s+.*5 passed/],
    ["u", /version\.py && pytest/],
    ["Shift+Y", /\$ pytest/],
    ["q", /python repro\.py/],
  ]) {
    await page.keyboard.press(key);
    await selected(page).toMatch(line);
  }
  await expectAccessible(page);
});

test("a count on the run's page lists its steps, and Find looks only in those", async ({
  page,
  sandbox,
}) => {
  await openTrace(page, sandbox, [...codingSteps("coder"), ...codingSteps("helper").slice(0, 4)]);
  await page.getByLabel("Find in this run").fill("cart");
  await textOf(page.locator(".find-steps")).toMatch(/^(\d+ of )?10$/);
  await page.getByLabel("Whose steps").selectOption("helper");
  await textOf(page.locator(".find-steps")).toMatch(/^(\d+ of )?3$/);

  await page.getByRole("tab", { name: "Run", exact: true }).click();
  const counts = region(page, "Inspector")
    .getByRole("row", { name: /^coder/ })
    .first();
  await button(counts, "1").click();
  await expect
    .poll(() => page.locator(".step").allInnerTexts())
    .toEqual([expect.stringContaining("repro.py")]);
  await textOf(page.locator(".find-steps")).toBe("No hits");
  await button(counts, "5").last().click();
  await expect.poll(() => page.locator(".step").count()).toBe(5);
});

test("a count in the lab lists the runs that were counted", async ({ page, sandbox }) => {
  await openLab(page, sandbox);
  const listed = () => page.locator(".lab-strips td.clip").allInnerTexts();
  const twelve = (start) => Array(12).fill(expect.stringMatching(start));
  await page.getByLabel("Value of max_rounds").fill("6");
  await button(region(page, "Configuration A"), "12").click();
  await expect.poll(listed).toEqual(twelve(/^good/));
  await button(page, "12 did not").click();
  await expect.poll(listed).toEqual(twelve(/^spin/));

  await page.getByRole("tab", { name: "Sweep and recommend" }).click();
  await button(page.getByRole("row", { name: /rounds-7/ }).last(), "12").click();
  await page.getByText("Only the successes lost by C: 12 of 24").waitFor();
  await button(page, "Show all").click();
  await expect.poll(async () => (await listed()).length).toBe(24);
});
