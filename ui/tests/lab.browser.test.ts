// Choosing a brake for a set of runs, and trying one live.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { button, expectAccessible, openSamples, region, test, textOf } from "./browser";
import { openLab } from "./runs";

test("pick a brake for a set of runs", async ({ page, sandbox }) => {
  const tasks = Array.from({ length: 12 }, (_, task) => task);
  await openLab(page, sandbox, "claimed");

  const [cap, stall] = [region(page, "Configuration A"), region(page, "Configuration B")];
  await cap.getByRole("slider", { name: "max_rounds" }).fill("6");
  await textOf(cap).toMatch(/40\.0%\s+of cost saved\s+–\s+lost: no known success/);
  await textOf(cap).toContain("Also loses 12 claimed");

  const labels = join(sandbox.folder, "labels.csv");
  writeFileSync(labels, tasks.map((task) => `good-${task},succeeded\n`).join(""));
  const chooser = page.waitForEvent("filechooser");
  await button(page, "Set outcomes from a file…").click();
  await (await chooser).setFiles(labels);
  await textOf(page.getByRole("dialog")).toContain("Labelled 12 runs");
  await page.keyboard.press("Escape");
  await textOf(cap).toMatch(/12\s+of 12 successes lost/);
  await textOf(stall).toMatch(/35\.0%\s+of cost saved\s+0\s+of 12 successes lost/);
  await expectAccessible(page);

  await cap.getByLabel("Value of max_rounds").fill("many");
  await textOf(page.getByRole("alert")).toContain("takes a whole number");
  await cap.getByLabel("Value of max_rounds").fill("6");

  await page.getByRole("tab", { name: "Sweep and recommend" }).click();
  const recommended = region(page, "Recommended");
  await textOf(recommended).toMatch(/no_progress=2[\s\S]*40\.0%\s+of cost saved, held out/);
  await expectAccessible(page);
  await button(recommended, "Save as a preset…").click();
  await page.getByLabel("Name", { exact: true }).fill("drafts");
  await button(page, "Save").click();
  await button(recommended, "See it side by side").click();
  const preset = region(page, "Configuration C").getByLabel("Preset", { exact: true });
  await expect.poll(() => preset.inputValue()).toBe("drafts");

  await page
    .getByRole("row", { name: /spin-3/ })
    .getByRole("link", { name: "after 4" })
    .click();
  await textOf(region(page, "Timeline")).toContain("Round 4 of 12");
});

test("run a live experiment, after seeing its price", async ({ page }) => {
  await openSamples(page);
  await page.getByRole("link", { name: "Brake lab" }).click();
  await page.getByLabel("Filter by name").fill("checkout-spin");
  await page.getByRole("tab", { name: "Live experiments" }).click();
  await button(page, "New experiment on 1 run…").click();
  await button(page, "Remove arm A").click();
  await page.getByLabel("Samples").fill("1");
  await page.getByLabel("Fork at").selectOption("stall");
  await page.getByLabel("Model: provider").selectOption("openai");
  await button(page, "approve").click();
  await button(page, "Show the price").click();
  await textOf(region(page, "Price")).toContain("1 run × 2 arms × 1 sample");
  await expectAccessible(page);
  await button(page, "Start 2 forks").click();

  const experiment = page.getByRole("region", { name: /^Experiment/ });
  await textOf(experiment).toMatch(/finished[\s\S]*2 of 2 trials done[\s\S]*control/);
  await expectAccessible(page);
});
