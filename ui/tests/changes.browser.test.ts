// A coding run in the window: what each call did, its files and checks, and how it is read.

import { readFileSync } from "node:fs";
import { expect } from "vitest";
import { button, expectAccessible, openTrace, region, test, textOf } from "./browser";

const turn = (tool, args, result) => [
  { type: "model_call", agent: "coder", output: `Next is ${tool}.` },
  { type: "tool_call", agent: "coder", tool, args, result },
];
const shell = (command, result) => turn("bash", { command }, result);

const CODING_RUN = [
  { type: "run", run: "fix-total", task: "Make the total right." },
  ...shell("cat cart.py", "def total(prices):\n    return max(prices)\n"),
  ...shell(
    "pytest | tail -2",
    "FAILED test_cart.py::test_sum - assert 3 == 5\n===== 1 failed, 4 passed in 0.02s =====",
  ),
  ...turn("Edit", { file_path: "cart.py", old_string: "max(", new_string: "sum(" }, "Updated."),
  ...shell("sed -i 's/1.0/1.1/' version.py", ""),
  ...shell("pytest", "===== 5 passed in 0.02s ====="),
  ...turn("frobnicate", { path: "notes.md" }, "The cart adds up the prices."),
  { type: "model_call", agent: "coder", output: "The total now adds the prices." },
];

async function openCodingRun(page, sandbox) {
  await openTrace(page, sandbox, CODING_RUN);
  await page.locator("[data-step]").waitFor();
  return page.url().split("?")[0];
}

test("the Changes tab follows the round, and its patch says what it leaves out", async ({
  page,
  sandbox,
}) => {
  const address = await openCodingRun(page, sandbox);
  const inspector = region(page, "Inspector");
  await page.goto(`${address}?tab=changes&round=2`);
  await textOf(inspector).toMatch(/After round 2.*1 failed, 4 passed.*test_cart\.py::test_sum/s);
  expect(await page.locator("[data-file]").count()).toBe(0);

  await page.keyboard.press("l");
  const cart = page.locator("[data-file='cart.py']");
  await textOf(cart).toMatch(/\+1 −1.*modified.*Rebuilt from/s);
  await textOf(cart.locator(".added")).toContain("return sum(prices)");

  await button(inspector, "Go to the end").click();
  const version = page.locator("[data-file='version.py']");
  await version.getByRole("button").first().click();
  await textOf(version).toContain("Changed by a command, content unknown.");
  const patch = region(page, "Final patch");
  await textOf(patch).toContain("It leaves out 1 file whose change is not known: version.py.");
  await expectAccessible(page);

  const download = page.waitForEvent("download");
  await button(patch, "Save").click();
  expect((await download).suggestedFilename()).toBe("fix-total-partial.patch");
  const saved = readFileSync(await (await download).path(), "utf8");
  expect(saved).toContain("-    return max(prices)\n+    return sum(prices)\n");
  await page.context().grantPermissions(["clipboard-read", "clipboard-write"]);
  await button(patch, "Copy").click();
  await expect.poll(() => page.evaluate("navigator.clipboard.readText()")).toBe(saved);

  await page.locator("[data-check]").last().getByRole("button").click();
  await textOf(page.locator("[data-step]")).toMatch(/What it did.*check.*1 failed, 4 passed/is);
});

test("a run without a finding says what is known, and its timeline counts the tests", async ({
  page,
  sandbox,
}) => {
  const address = await openCodingRun(page, sandbox);
  const findings = region(page, "Findings");
  await textOf(findings).toMatch(/Last check.*5 passed.*2 files changed.*The total now adds/s);
  await findings.getByRole("button", { name: /Last check/ }).click();
  await textOf(page.locator("[data-step]")).toMatch(/round 5.*5 passed/s);
  await findings.getByRole("button", { name: /2 files changed/ }).click();
  await textOf(region(page, "Inspector")).toMatch(/After round 7.*cart\.py.*version\.py/s);

  await page.goto(`${address}?round=2`);
  await textOf(page.locator(".gutter")).toMatch(/Tests passed\s+4 of 5/);
  await textOf(page.locator(".step").filter({ hasText: "tail -2" })).toMatch(/1 failed, 4 passed/);
  const plot = page.locator("canvas.layer").last();
  const { width } = await plot.boundingBox();
  await plot.hover({ position: { x: (width * 5.5) / 8, y: 140 } });
  await textOf(page.locator(".tooltip")).toMatch(/Round 5.*Tests passed\s+5/s);
});

test("a derived key can be left out, and named tools outlast other changes", async ({
  page,
  sandbox,
}) => {
  const address = await openCodingRun(page, sandbox);
  const rate = page.locator(".gutter .row").filter({ hasText: "State change" });
  await page.goto(`${address}?tab=run&round=6`);
  await page.getByLabel("Name of tool 1").fill("frobnicate");
  await page.getByLabel("What tool 1 does").selectOption("read");
  await button(page, "Apply to this run").click();
  await page.getByRole("tab", { name: "State" }).click();
  const key = page.locator(".state-key").first();
  await textOf(key).toMatch(/^read:.*notes\.md/);

  await textOf(rate).toContain("100%");
  await button(key, "Leave this key out of the rate").click();
  await textOf(rate).toMatch(/\s0%/);

  await page.getByRole("tab", { name: "Run" }).click();
  await page.getByLabel("Agents and tools that count as arbiters").fill("judge");
  const saved = page.waitForResponse(/settings/);
  await button(page, "Apply to this run").click();
  await saved;
  await page.goto(`${address}?tab=run&round=6`);
  expect(await page.getByLabel("Name of tool 1").inputValue()).toBe("frobnicate");
  expect(await page.getByLabel("What tool 1 does").inputValue()).toBe("read");
  await textOf(rate).toMatch(/\s0%/);
});

test("a run without edits or checks has no Changes tab", async ({ page, sandbox }) => {
  await openTrace(page, sandbox, shell("ls", "cart.py"));
  await page.locator("[data-step]").waitFor();
  await page.goto(`${page.url().split("?")[0]}?tab=changes`);
  await page.locator("[data-step]").waitFor();
  expect(await page.getByRole("tab", { name: "Changes" }).count()).toBe(0);
});
