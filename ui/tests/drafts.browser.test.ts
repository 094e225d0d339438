// Nothing that was typed or chosen in the lab, a fork's dialog or the inspector is lost.

import { expect } from "vitest";
import { button, expectAccessible, region, test, textOf } from "./browser";
import { openLab, openLoopFork } from "./runs";

const valueOf = (locator) => expect.poll(() => locator.inputValue());

test("the lab keeps its configurations, and replaces one only when told", async ({
  page,
  sandbox,
}) => {
  await openLab(page, sandbox);
  await button(page, "Add a configuration").click();
  await button(page, "Add a configuration").click();
  const fourth = region(page, "Configuration D").getByLabel("Value of no_progress");
  await fourth.fill("9");
  await page.getByRole("link", { name: "Settings" }).click();
  await page.getByRole("link", { name: "Brake lab" }).click();
  await valueOf(fourth).toBe("9");

  await page.getByRole("tab", { name: "Sweep and recommend" }).click();
  await button(page, "See it side by side").click();
  await button(page, "Replace B").waitFor();
  await expectAccessible(page);
  await button(page, "Replace B").click();
  await valueOf(region(page, "Configuration B").getByLabel("Value of no_progress")).toBe("2");
  await valueOf(fourth).toBe("9");
});

test("an edited prompt outlasts Escape, and a typed setting a change of tabs", async ({ page }) => {
  const dialog = await openLoopFork(page);
  const prompt = dialog.getByLabel("System prompt of coder");
  await dialog.getByText("Model and prompt of coder").click();
  await prompt.fill("Read the review twice.");
  await page.keyboard.press("Escape");
  await page.keyboard.press("g");
  await button(page, "Fork at 0").click();
  await dialog.getByText("Model and prompt of coder").click();
  await valueOf(prompt).toBe("Read the review twice.");
  await valueOf(dialog.getByLabel("Keep up to round")).toBe("0");
  await button(dialog, "Start afresh").click();
  await valueOf(prompt).not.toContain("twice");
  await page.keyboard.press("Escape");

  const arbiters = page.getByLabel("Agents and tools that count as arbiters");
  await page.getByRole("tab", { name: "Run", exact: true }).click();
  await arbiters.fill("reviewer");
  await page.getByRole("tab", { name: "State" }).click();
  await page.getByRole("tab", { name: "Run", exact: true }).click();
  await valueOf(arbiters).toBe("reviewer");
  await textOf(region(page, "Inspector")).toContain("Not applied yet");
});
