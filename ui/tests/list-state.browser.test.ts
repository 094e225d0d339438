// Around the run list, nothing typed is lost, nothing stale looks current, and counts open their runs.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import {
  button,
  expectAccessible,
  openSample,
  openSamples,
  openTrace,
  region,
  test,
  textOf,
} from "./browser";
import { runOf } from "./runs";
import { drop, expectToFit, expectToOpen, folderOf, goTo, listed, LOOK_UP, trial } from "./trials";

test("the list keeps its filter and its place while a run is open", async ({ page, sandbox }) => {
  await openTrace(
    page,
    sandbox,
    Array.from({ length: 90 }, (_, n) => runOf(`run-${100 + n}`)).flat(),
  );
  await region(page, "Answer").waitFor();
  await goTo(page, "Runs");
  const list = page.getByRole("table", { name: "Runs" });
  await list.evaluate((it) => it.scrollTo({ top: 1500 }));
  await list.getByRole("link", { name: "run-135" }).click();
  await button(page, "Compare").waitFor();
  await page.goBack();
  await expect.poll(() => list.evaluate((it) => it.scrollTop)).toBe(1500);

  // With time stopped, the address is never brought up to date by itself.
  await page.clock.install();
  await page.clock.pauseAt(Date.now() + 60_000);
  await page.getByLabel("Filter by status").selectOption("unknown");
  await page.getByRole("link", { name: "What goes wrong in these?" }).click();
  await page.clock.resume();
  await page.goBack();
  await list.waitFor();
  expect(await page.getByLabel("Filter by status").inputValue()).toBe("unknown");
  await goTo(page, "Settings");
  await goTo(page, "Runs");
  expect(await page.getByLabel("Filter by status").inputValue()).toBe("unknown");
});

test("an unsaved note and a mistyped path stay, and a removed tag goes", async ({
  page,
  sandbox,
}) => {
  await openTrace(page, sandbox, runOf("solo", { tags: ["twice", "twice", "kept"] }));
  const edit = button(page, "Rename, tag or label");
  await edit.click();
  await page.getByLabel("Note").fill("Ask about this one.");
  await page.keyboard.press("Escape");
  await edit.click();
  expect(await page.getByLabel("Note").inputValue()).toBe("Ask about this one.");
  await page.getByLabel("Tags").fill("kept");
  await expectAccessible(page);
  await button(page, "Save").click();
  await expect
    .poll(() => page.locator(".run-header .tags .badge").allInnerTexts())
    .toEqual(["kept"]);

  await goTo(page, "Sources");
  const [box, path] = [
    page.getByLabel("The path of a file or folder"),
    join(sandbox.folder, "tarce.jsonl"),
  ];
  await box.fill(path);
  await box.press("Enter");
  await textOf(region(page, "Files").getByRole("alert")).toContain("tarce.jsonl");
  await goTo(page, "Runs");
  await goTo(page, "Sources");
  expect(await box.inputValue()).toBe(path);
});

test("cleared dates leave their boxes, and a wrong address is explained", async ({
  page,
  sandbox,
}) => {
  await openTrace(
    page,
    sandbox,
    ["banana", "Cherry", "apple"].flatMap((name) => runOf(name)),
  );
  await button(page, "Name").click();
  await listed(page).toEqual(["apple", "banana", "Cherry"]);
  await page.getByLabel("Filter by date").selectOption("Between…");
  await page.getByLabel("to", { exact: true }).fill("2001-01-01");
  await button(page, "Clear them").click();
  await listed(page).toHaveLength(3);
  expect(await page.getByLabel("to", { exact: true }).inputValue()).toBe("");

  for (const path of [
    "/?sort=nope",
    "/cohorts?status=nope",
    "/patterns?status=nope",
    "/?status=nope",
  ]) {
    await page.goto(new URL(path, page.url()).href);
    await textOf(page.getByRole("alert")).toMatch(
      /^(status|sort) cannot be nope\s+It can be \w+, /,
    );
  }
  await page.getByLabel("Filter by status").selectOption("");
  await listed(page).toHaveLength(3);
});

test("counts open the runs that were counted, and leave out deleted ones", async ({
  page,
  sandbox,
}) => {
  const tagged = (id, status, ...tags) => trial(id, id, [LOOK_UP], status, { tags });
  const runs = [
    tagged("a", "succeeded", "red", "big"),
    tagged("b", "budget_exceeded", "red", "big"),
    tagged("c", undefined, "red"),
    tagged("d", "failed", "big"),
    tagged("e", "failed"),
  ];
  const path = folderOf(sandbox, "night", runs);
  await goTo(page, "Sources");
  await page.getByLabel("The path of a file or folder").fill(path);
  await button(page, "Open").click();
  await listed(page).toHaveLength(5);

  await goTo(page, "Cohorts");
  await button(page, "Tag").click();
  const count = (group, name) =>
    page.getByRole("row", { name: group }).getByRole("link", { name, exact: true }).first();
  await expectToFit(page);
  await expectToOpen(page, count(/^None/, "1"), 1);
  await expectToOpen(page, count(/^red/, "50%"), 1);
  await expectToOpen(page, count(/^red/, "2"), 2);
  await page.getByLabel("Filter by tag").selectOption("red");
  await count(/^big/, "2").click();
  await listed(page).toEqual(["b", "a"]);
  await expectAccessible(page);

  await page.getByLabel("Select all").click();
  await button(page, "Delete").waitFor();
  await expectToFit(page);
  await button(page, "Delete").click();
  await button(page.getByRole("dialog"), "Delete").click();
  await page.getByText("No run meets these filters").waitFor();
  await goTo(page, "Sources");
  await page.getByText("3 runs from 5 files").click();
  await expect
    .poll(() => region(page, "Files").getByRole("link", { name: "1 run" }).count())
    .toBe(3);
});

test("a large file of outcomes is read", async ({ page, sandbox }) => {
  await drop(page, [
    folderOf(
      sandbox,
      "night",
      ["one", "two"].map((id) => trial(id, id, [LOOK_UP])),
    ),
  ]);
  const path = join(sandbox.folder, "outcomes.csv");
  writeFileSync(path, `run,outcome,log\none,failed,${"x".repeat(4 << 20)}\n`);
  await goTo(page, "Patterns");
  const chooser = page.waitForEvent("filechooser");
  await button(page, "Set outcomes from a file…").click();
  await (await chooser).setFiles(path);
  await textOf(page.getByRole("dialog")).toMatch(
    /Labelled 1 run[\s\S]*Still without an outcome in the same batch: 1 run/,
  );
});

test("deleting a parent warns of its unfinished fork", async ({ page }) => {
  await openSample(page, "report-tool-loop");
  await page.keyboard.press("f");
  await page.getByLabel("Model: provider").selectOption("ollama");
  await page.getByRole("textbox", { name: "Model", exact: true }).fill("tool");
  await button(page, "Start the fork").click();
  await region(page, "The run's question").waitFor();
  await goTo(page, "Runs");
  await page.getByLabel("Select report-tool-loop").first().check();
  await button(page, "Delete").click();
  await textOf(page.getByRole("alert")).toContain("1 unfinished fork cannot be resumed");
  await expectAccessible(page);
});

test("a comparison says each message of a loop once", async ({ page }) => {
  await button(page, "Open the sample runs").click();
  await region(page, "Findings").waitFor();
  await page.goto(
    new URL("/compare?run=sample-spin&run=sample-healthy&round=1&by=round", page.url()).href,
  );
  const first = page.locator(".round-texts .sides > *").first();
  await page.getByLabel("Show what they share").check();
  await textOf(first).toContain("Slicing the text was fragile");
  expect((await first.innerText()).match(/Slicing the text was fragile/g)).toHaveLength(1);
});

test("the list, the queue and the sources fit a small window", async ({ page }) => {
  await openSamples(page);
  for (const name of ["Patterns", "Batches", "Cohorts", "Search", "Review", "Sources", "Runs"]) {
    await goTo(page, name);
    await page.getByRole("heading", { name, level: 1 }).waitFor();
    await page.locator("main .loading").waitFor({ state: "detached" });
    await expectToFit(page);
  }
});
