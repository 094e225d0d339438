// A label says what is so.

import { expect } from "vitest";
import { button, openTrace, region, test, textOf } from "./browser";
import { openLab, openLoopFork, runOf, trial } from "./runs";

const cellsOf = (page, run) => page.getByRole("row", { name: new RegExp(run) }).getByRole("cell");

async function columnOf(page, run, heading) {
  await cellsOf(page, run).first().waitFor();
  const headings = await page.getByRole("columnheader").allTextContents();
  return cellsOf(page, run).nth(headings.findIndex((it) => it.startsWith(heading)));
}

test("swinging between two drafts is idle, handing in is not, and the model is the main one", async ({
  page,
  sandbox,
}) => {
  const call = (model, input_tokens) => ({
    type: "model_call",
    agent: "a",
    model,
    output: "",
    cost_usd: 0.1,
    usage: { input_tokens },
  });
  const swings = ["x", "y", "x", "y", "x"].flatMap((value) => [
    call("openai/gpt-4o-2024-08-06", 900),
    { type: "state_write", key: "draft", value },
  ]);
  const helped = [call("claude-haiku-4-5", 10), call("claude-haiku-4-5", 10), call("gpt-4o", 900)];
  await page.setViewportSize({ width: 1700, height: 720 });
  await openTrace(page, sandbox, [
    ...[{ type: "run", name: "swings" }, ...swings].map((line) => ({ ...line, run: "swings" })),
    ...[{ type: "run", name: "helped" }, ...helped].map((line) => ({ ...line, run: "helped" })),
    ...trial("healthy", "task", 4, 1, { status: "succeeded" }),
  ]);
  await textOf(await columnOf(page, "swings", "Idle cost")).toBe("$0.30");
  await textOf(await columnOf(page, "healthy", "Idle cost")).toBe("$0");
  await textOf(await columnOf(page, "swings", "Model")).toBe("gpt-4o");
  await textOf(await columnOf(page, "helped", "Model")).toMatch(/^gpt-4o/);
});

test("the presets table has the saved presets, and no loss where no success is known", async ({
  page,
  sandbox,
}) => {
  await openLab(page, sandbox, "claimed");
  await button(region(page, "Configuration B"), "Save as a preset").click();
  await page.getByLabel("Name", { exact: true }).fill("mine");
  await button(page, "Save").click();
  await page.getByRole("tab", { name: "Sweep and recommend" }).click();
  const saved = page.getByRole("table", { name: "Presets" }).getByRole("row", { name: /^mine/ });
  await textOf(saved).toMatch(/no_progress=3\s+35\.0%\s+–\s+12/);
});

test("a recommendation says how much it saves without the brakes that cannot be enforced", async ({
  page,
  sandbox,
}) => {
  const scored = (run, task, scores, status) =>
    [
      { type: "run", name: run, task },
      ...scores.flatMap((score, value) => [
        { type: "model_call", agent: "maker", output: "", cost_usd: 0.1 },
        { type: "state_write", key: "draft", value },
        { type: "verification", score },
      ]),
      { type: "end", status, basis: "verified" },
    ].map((line) => ({ ...line, run }));
  const trials = Array.from({ length: 12 }, (_, task) => [
    ...scored(`good-${task}`, `task ${task}`, [1, 2, 3, 4, 5, 6, 7, 8], "succeeded"),
    ...scored(`flat-${task}`, `task ${task}`, Array(8).fill(1), "failed"),
  ]);
  await openTrace(page, sandbox, trials.flat());
  await page.getByRole("link", { name: "good-11" }).waitFor();
  await page.goto(new URL("/lab?tab=sweep&grid=no_improvement=2", page.url()).href);
  await textOf(region(page, "Recommended")).toMatch(
    /not fully enforceable[^]*cannot enforce no_improvement[^]*other brakes save 0\.0% on these runs, not 31\.\d%/,
  );
});

test("a double click starts one fork, and a second fork gets a name of its own", async ({
  page,
}) => {
  const dialog = await openLoopFork(page);
  const parent = page.url();
  const start = button(dialog, "Start the fork");
  await expect.poll(() => start.isEnabled()).toBe(true);
  // Both clicks come before the page is drawn again, as on a busy machine.
  await start.evaluate((it) => [it.click(), it.click()]);
  await page.waitForURL(/compare/);
  await page.goto(parent);
  await page.getByRole("button", { name: /^Fork at/ }).click();
  await start.dblclick();
  await page.waitForURL(/compare/);
  const names = await page.evaluate(async () => {
    const headers = { Authorization: `Bearer ${localStorage.getItem("loopscope-token")}` };
    const { rows } = await (await fetch("/api/runs?parent=sample-spin", { headers })).json();
    return rows.map(({ name }) => name).sort();
  });
  expect(names).toEqual([expect.stringMatching(/@\d+$/), `${names[0]} (2)`]);
});

test("the list says that it leaves out warm-ups, and leads to them", async ({ page, sandbox }) => {
  await openTrace(page, sandbox, [...runOf("real work"), ...runOf("stub", { tags: ["warm-up"] })]);
  await textOf(page.locator(".run-list-header")).toContain("1 of 2, without 1 warm-up");
  await page.getByRole("link", { name: "1 warm-up" }).click();
  await page.getByRole("row", { name: /stub/ }).waitFor();
  expect(await page.getByRole("row", { name: /real work/ }).count()).toBe(0);
});

test("the link to warm-ups keeps the chosen tag", async ({ page, sandbox }) => {
  await openTrace(page, sandbox, [
    ...runOf("real work", { tags: ["nightly"] }),
    ...runOf("counted stub", { tags: ["nightly", "warm-up"] }),
    ...runOf("other stub", { tags: ["warm-up"] }),
  ]);
  await page.getByLabel("Filter by tag").selectOption("nightly");
  await page.getByRole("link", { name: "1 warm-up" }).click();
  await page.getByRole("row", { name: /counted stub/ }).waitFor();
  expect(await page.getByRole("row", { name: /other stub|real work/ }).count()).toBe(0);
});
