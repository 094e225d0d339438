// Nothing is deleted, replaced or paid for that the user did not see and agree to.

import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { button, expectAccessible, openSamples, region, test, textOf } from "./browser";
import { program } from "./programs.mjs";

function command(sandbox, words) {
  const options = { env: sandbox.env, stdio: "pipe" };
  return JSON.parse(execFileSync(program("loopscope"), ["--json", ...words.split(" ")], options));
}

const ownPresets = (sandbox) => command(sandbox, "presets").filter((it) => !it.built_in);

async function openLab(page) {
  await openSamples(page);
  await page.getByRole("link", { name: "Brake lab" }).click();
}

test("actions take no run that the filter hides, and Delete names its runs", async ({
  page,
  sandbox,
}) => {
  await openSamples(page);
  await page.getByLabel("Select report-tool-loop").check();
  await page.getByLabel("Filter by name").fill("checkout-");
  await page.getByLabel("Select report-tool-loop").waitFor({ state: "detached" });
  expect(await button(page, "Delete").count()).toBe(0);
  await page.getByLabel("Select checkout-spin").check();
  await page.getByLabel("Select checkout-converges").check();
  await button(page, "Delete").click();
  const dialog = page.getByRole("dialog", { name: "Delete 2 runs?" });
  await textOf(dialog.getByRole("list")).toMatch(/checkout-spin[\s\S]*checkout-converges/);
  await expectAccessible(page);
  await button(dialog, "Delete").click();
  await page.getByText("No run meets these filters").waitFor();
  const left = command(sandbox, "runs").map(({ name }) => name);
  expect([left.length, left.join().includes("report-tool-loop")]).toEqual([2, true]);
});

test("of two equal presets the chosen one is deleted, after a question", async ({
  page,
  sandbox,
}) => {
  command(sandbox, "presets save first --brake max_rounds=4");
  command(sandbox, "presets save second --brake max_rounds=4");
  await openLab(page);
  const card = region(page, "Configuration A");
  await card.getByLabel("Preset", { exact: true }).selectOption("second");
  await button(card, "Delete this preset").click();
  const dialog = page.getByRole("dialog", { name: "Delete the preset second?" });
  await dialog.waitFor();
  expect(ownPresets(sandbox)).toHaveLength(2);
  await expectAccessible(page);
  await button(dialog, "Delete").click();
  await dialog.waitFor({ state: "detached" });
  expect(ownPresets(sandbox).map(({ name }) => name)).toEqual(["first"]);
});

test("a preset is replaced only by consent, and keeps its round rule", async ({
  page,
  sandbox,
}) => {
  command(sandbox, "presets save mine --brake max_rounds=4 --rounds call");
  await openLab(page);
  await page.getByLabel("Filter by name").fill("checkout-spin");
  await page.getByText("1 run", { exact: true }).waitFor();
  const card = region(page, "Configuration B");
  expect(
    await card.getByRole("option", { name: "mine (counts rounds by call)" }).isDisabled(),
  ).toBe(true);
  await button(card, "Save as a preset").click();
  await page.getByLabel("Name", { exact: true }).fill("mine");
  await page.keyboard.press("Enter");
  expect(await button(page, "Replace").isDisabled()).toBe(true);
  expect(ownPresets(sandbox)[0].brakes).toEqual({ max_rounds: 4 });
  await expectAccessible(page);
  await page.getByLabel("Replace mine").check();
  await button(page, "Replace").click();
  await page.getByRole("dialog").waitFor({ state: "detached" });
  expect(ownPresets(sandbox)).toMatchObject([{ brakes: { no_progress: 3 }, rounds: "turn" }]);
});

test("a sweep cannot be saved while a newer one is computed", async ({ page }) => {
  await openLab(page);
  await page.getByRole("tab", { name: "Sweep and recommend" }).click();
  const save = button(page, "Save as a preset…");
  await expect.poll(() => save.isEnabled()).toBe(true);
  let release;
  const held = new Promise((resolve) => (release = resolve));
  await page.route("**/api/lab/sweep", (route) => held.then(() => route.continue()));
  const asked = page.waitForRequest("**/api/lab/sweep");
  await page.getByLabel("Filter by name").fill("checkout-spin");
  await asked;
  expect(await save.isDisabled()).toBe(true);
  release();
  await page.getByText("1 run", { exact: true }).waitFor();
  await expect.poll(() => save.isEnabled()).toBe(true);
});

test("an experiment is started, resumed and forgotten only on a second step", async ({
  page,
  sandbox,
}) => {
  await openLab(page);
  await page.getByLabel("Filter by name").fill("checkout-spin");
  await page.getByRole("tab", { name: "Live experiments" }).click();
  await button(page, "New experiment on 1 run…").click();
  await page.getByLabel("Budget in tokens").fill("1");
  await page.getByLabel("Model: provider").selectOption("openai");
  await button(page, "approve").click();
  // A slow double click: the second falls on the same spot once the price is there.
  const { x, y, width, height } = await button(page, "Show the price").boundingBox();
  for (let click = 0; click < 2; click++) {
    await page.mouse.click(x + width - 5, y + height / 2);
    await region(page, "Price").waitFor();
  }
  await expectAccessible(page);
  const experiments = () => command(sandbox, "experiment list");
  expect(experiments()).toEqual([]);
  await page.getByRole("button", { name: /^Start \d+ forks/ }).click();

  const card = page.getByRole("region", { name: /^Experiment/ });
  await card.getByLabel("Budget in tokens").fill("900000");
  const [before] = experiments();
  await button(card, "Resume…").click();
  await textOf(page.getByRole("dialog")).toMatch(/This starts \d+ live forks/);
  await expectAccessible(page);
  await button(page, "Cancel").click();
  await button(card, "Forget this experiment; its forks stay").click();
  await textOf(page.getByRole("dialog")).toContain("Its forks stay");
  expect(experiments()).toEqual([before]);
  await button(page, "Forget").click();
  await card.waitFor({ state: "detached" });
  expect(experiments()).toEqual([]);
});

test("outcomes whose columns disagree wait for the user to name one", async ({ page, sandbox }) => {
  await openLab(page);
  const labels = join(sandbox.folder, "labels.csv");
  const [{ id }] = command(sandbox, "runs --matching checkout-converges");
  const text = `\ufeffrun,status,passed\r\n${id},success,false\r\n`;
  writeFileSync(labels, Buffer.from(text, "utf16le"));
  const chooser = page.waitForEvent("filechooser");
  await button(page, "Set outcomes from a file…").click();
  await (await chooser).setFiles(labels);
  const dialog = page.getByRole("dialog");
  await textOf(dialog).toContain("status and passed disagree");
  await expectAccessible(page);
  await button(dialog, "passed").click();
  await textOf(dialog).toContain("Labelled 1 run. The outcomes were read from column passed");
  const [run] = command(sandbox, "runs --matching checkout-converges");
  expect([run.status, run.outcome_basis]).toEqual(["failed", "labelled"]);
});
