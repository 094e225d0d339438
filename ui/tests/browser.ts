// A page on a fresh studio for each test. A test fails if the page throws or reaches elsewhere.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import axe from "axe-core";
import { afterAll, test as base, beforeAll, expect } from "vitest";
import { launchChromium, ROOT, Sandbox } from "./programs.mjs";

let browser;
beforeAll(async () => void (browser = await launchChromium()));
afterAll(() => browser?.close());

export const test = base.extend({
  // oxlint-disable-next-line no-empty-pattern
  sandbox: async ({}, provide) => {
    const sandbox = new Sandbox();
    await provide(sandbox);
    await sandbox.remove();
  },
  page: async ({ sandbox }, provide) => {
    await sandbox.scriptModels();
    const address = await sandbox.studio();
    const page = await browser.newPage({ viewport: { width: 1280, height: 720 } });
    const faults = [];
    page.on("pageerror", (error) => faults.push(error.stack));
    page.on(
      "console",
      (message) => /Content Security Policy/.test(message.text()) && faults.push(message.text()),
    );
    page.on(
      "request",
      (request) =>
        new URL(request.url()).origin !== new URL(address).origin && faults.push(request.url()),
    );
    await page.goto(address);
    await provide(page);
    await page.close();
    expect(faults).toEqual([]);
  },
});

export const button = (scope, name) => scope.getByRole("button", { name, exact: true });
export const region = (page, name) => page.getByRole("region", { name, exact: true });
export const textOf = (locator) => expect.poll(() => locator.innerText());

async function openFiles(page, paths) {
  const chooser = page.waitForEvent("filechooser");
  await button(page, "Open your own…").click();
  await (await chooser).setFiles(paths);
}

export async function openSamples(page) {
  const names = ["checkout-converges", "checkout-spin", "report-tool-loop", "slogan-zh"];
  await openFiles(
    page,
    names.map((name) => join(ROOT, "sample-traces", `${name}.jsonl`)),
  );
  await page.getByText("Opened 4 runs").waitFor();
  await page.getByText("Reading 4 files").waitFor({ state: "detached" });
  // On a slow machine the report may have gone by itself.
  await button(page, "Dismiss").evaluateAll((all) => all.forEach((it) => it.click()));
  await page.getByRole("link", { name: "checkout-spin" }).waitFor();
}

export async function openSample(page, name) {
  await openSamples(page);
  await page.getByRole("link", { name }).click();
  await page.locator("[data-step]").waitFor();
}

export function jsonLines(lines) {
  return lines
    .map((line) => `${typeof line === "string" ? line : JSON.stringify(line)}\n`)
    .join("");
}

/** Opens a file of these lines through the file chooser. */
export async function openTrace(page, sandbox, lines) {
  const path = join(sandbox.folder, "trace.jsonl");
  writeFileSync(path, jsonLines(lines));
  await openFiles(page, [path]);
}

/** Fills the dialog that `opener` opens under Settings, and saves. */
export async function saveEntry(page, opener, boxes) {
  await button(page, opener).click();
  const dialog = page.getByRole("dialog");
  for (const [label, value] of Object.entries(boxes)) {
    if (label === "Its API") await dialog.getByLabel(label).selectOption(value);
    else await dialog.getByLabel(label, { exact: true }).fill(value);
  }
  await button(dialog, "Save").click();
}

export async function expectAccessible(page) {
  await page.locator(".loading").first().waitFor({ state: "detached" });
  await page.evaluate(axe.source);
  for (const colorScheme of ["dark", "light"]) {
    await page.emulateMedia({ colorScheme });
    await page.locator(`html[data-theme=${colorScheme}]`).waitFor();
    const { violations } = await page.evaluate("axe.run({ resultTypes: ['violations'] })");
    const serious = violations.filter(
      ({ impact }) => impact === "serious" || impact === "critical",
    );
    expect(
      serious.flatMap(({ id, nodes }) =>
        nodes.map((node) => `${colorScheme} ${id}: ${node.html} ${node.failureSummary}`),
      ),
    ).toEqual([]);
  }
}
