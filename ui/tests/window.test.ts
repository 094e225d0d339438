import { copyFileSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, beforeEach, expect, test } from "vitest";
import { dropFromOutside, openWindow } from "./desktop.mjs";
import { ROOT, Sandbox } from "./programs.mjs";

const { LOOPSCOPE_TEST_DATA: data, LOOPSCOPE_TEST_MODEL: modelUrl } = process.env;

const model = "smollm2-135m";

let sandbox, window;
beforeEach(async () => {
  sandbox = new Sandbox();
  await sandbox.scriptModels();
});
afterEach(() => sandbox.remove());

const shown = (selector, timeout?) =>
  expect.poll(() => window.text(selector), timeout && { timeout });

async function openPath(path) {
  await window.press("Sources");
  await window.type("//form[@aria-label='Open by path']/input", path);
  await window.click("//form[@aria-label='Open by path']/button");
}

async function fork(at, provider, model, lastRound) {
  await window.press("Fork at");
  await window.type("//dialog//input[@type='number']", String(at));
  await window.click(`//select[@aria-label='Model: provider']/option[@value='${provider}']`);
  await window.type(`//input[@placeholder="The model's name"]`, model);
  if (!(await window.text(".brake")).includes("max_rounds"))
    await window.click("//select[@aria-label='Add a brake']/option[@value='max_rounds']");
  await window.type("//label[code='max_rounds']/input", String(lastRound));
  await shown("dialog").toContain(`after round ${lastRound}`);
}

test("the window imports a trace, shows its metrics and forks it live", async () => {
  window = await openWindow(sandbox);
  await shown("main").toContain("Open the sample runs");
  await openPath(join(ROOT, "sample-traces/checkout-spin.jsonl"));
  await shown(".findings").toContain("No progress since round 6");
  await shown(".gutter").toMatch(
    /Round 7 of 14\s+State change\s+0%\s+Overlap\s+\d+%\s+Escalations\s+0\s+Cost\s+\$/,
  );

  await fork(3, "openai", "slow", 4);
  await window.press("Start the fork");
  await shown(".partial").toContain("This scripted reply");
  await shown("main").toMatch(/part in round 4[\s\S]*budget exceeded\s+4 rounds/);
  await shown(".round-texts ins").toContain("scripted");
});

test("a folder that is dropped on the window is opened, with the folders in it", async () => {
  const folder = join(sandbox.folder, "my traces 日本");
  mkdirSync(join(folder, "later"), { recursive: true });
  copyFileSync(join(ROOT, "sample-traces/checkout-spin.jsonl"), join(folder, "a.jsonl"));
  copyFileSync(join(ROOT, "sample-traces/slogan-zh.jsonl"), join(folder, "later/b.jsonl"));
  window = await openWindow(sandbox);
  await shown("main").toContain("Open the sample runs");
  await dropFromOutside(sandbox, folder, () => shown(".drop-target").toContain("Drop traces"));
  await shown(".toasts").toContain("Opened 2 runs");
  await shown("main").toContain("checkout-spin");
  await shown(".drop-target").toBe("");
});

test("the window saves a report, and says where it is or that it failed", async () => {
  const downloads = join(sandbox.folder, "saved");
  mkdirSync(join(sandbox.folder, ".config"));
  writeFileSync(join(sandbox.folder, ".config/user-dirs.dirs"), `XDG_DOWNLOAD_DIR="${downloads}"`);
  window = await openWindow(sandbox);
  await openPath(join(ROOT, "sample-traces/checkout-spin.jsonl"));
  const save = async () => {
    await window.click("//button[@aria-label='Save a report or an export…']");
    await window.press("Save");
  };
  await save();
  await shown(".toasts").toContain("could not be saved");

  mkdirSync(downloads);
  await save();
  const report = join(downloads, "loopscope-sample-checkout-spin.html");
  await shown(".toasts").toContain(`Saved ${report}`);
  expect(readFileSync(report, "utf8")).toContain("No progress since round 6");
});

test.skipIf(!data || !modelUrl)(
  "the window forks a tau-bench run onto a real model (needs LOOPSCOPE_TEST_DATA, LOOPSCOPE_TEST_MODEL)",
  { timeout: 900_000 },
  async () => {
    sandbox.env.LLAMACPP_BASE_URL = modelUrl;
    window = await openWindow(sandbox);
    await openPath(join(data, "corpus/tau-bench/tau-bench/gpt-4o-airline.json"));
    await shown(".toasts", 300_000).toContain("Opened 200 runs");
    await window.click("//nav//a[@aria-label='Runs']");
    await window.click("//div[@role='rowgroup']//a");
    await fork(2, "llamacpp", model, 3);
    await window.click("//summary[contains(., 'longest reply')]");
    await window.type("//label[span='Longest reply, in tokens']/input", "80");
    await window.press("Start the fork");
    await shown("main", 600_000).toMatch(/part in round 3[\s\S]*budget exceeded\s+3 rounds/);
    await shown(".difference").toContain(model);
    await shown(".round-texts ins").toMatch(/\w/);
  },
);
