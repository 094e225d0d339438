// Bad input gets a sentence beside its field, and the form stays.

import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { button, expectAccessible, region, saveEntry, test, textOf } from "./browser";
import { openLab, openLoopFork } from "./runs";

const NO_COMMAS = "max_rounds takes a whole number without commas, not 1,000";

/** The sentence under the one box that is marked as wrong. */
const besideWrongBox = (page) =>
  textOf(
    page
      .locator("div:has(> label > [aria-invalid=true], > [aria-invalid=true])")
      .getByRole("alert"),
  );

test("a wrong brake is explained at its box, and the other configurations keep their figures", async ({
  page,
  sandbox,
}) => {
  await openLab(page, sandbox);
  await page.getByLabel("Value of max_rounds").fill("1,000");
  await expect.poll(() => page.url()).toContain("1%2C000");
  await page.reload();
  await besideWrongBox(page).toBe(NO_COMMAS);
  await textOf(region(page, "Configuration A")).toMatch(/–\s+of cost saved/);
  await textOf(region(page, "Configuration B")).toMatch(/35\.0%\s+of cost saved/);
  expect(await page.getByRole("alert").count()).toBe(1);
  await expectAccessible(page);

  await page.getByRole("tab", { name: "Sweep and recommend" }).click();
  await region(page, "Recommended").waitFor();
  await page.getByLabel(/^Grid/).fill("max_rounds=ten");
  await besideWrongBox(page).toContain("max_rounds takes a whole number");
  expect(await region(page, "Recommended").count()).toBe(0);
});

test("a fork with a wrong brake or guard says so there, and cannot start", async ({ page }) => {
  const dialog = await openLoopFork(page);
  const [rounds, start] = [
    dialog.getByRole("textbox", { name: "max_rounds" }),
    button(dialog, "Start the fork"),
  ];
  await rounds.fill("1,000");
  await besideWrongBox(page).toBe(NO_COMMAS);
  expect(await start.isDisabled()).toBe(true);
  await rounds.fill("1000");
  await expect.poll(() => start.isDisabled()).toBe(false);
  await dialog.getByText("Guards").click();
  await dialog.getByRole("textbox", { name: "consult", exact: true }).fill("2,5");
  await besideWrongBox(page).toContain("consult takes a number without commas");
  await dialog.getByRole("status").getByRole("alert").waitFor();
  expect(await start.isDisabled()).toBe(true);
});

test("a provider needs a usable name and an address, and a price is edited in full", async ({
  page,
  sandbox,
}) => {
  await page.getByRole("link", { name: "Settings" }).click();
  for (const [Name, Address, sentence] of [
    [" ", "http://127.0.0.1:1", "It needs a name"],
    ["scripted", "http://127.0.0.1:1", "stands for a loop file's scripted models"],
    ["mine", "", "needs an address that begins with http://"],
  ]) {
    await saveEntry(page, "Add a provider…", { Name, Address });
    await besideWrongBox(page).toContain(sentence);
    await page.keyboard.press("Escape");
  }

  const rates = { Input: "$2", Output: "3", "Cache write for an hour": "4", "Flex tier": "0.5" };
  await saveEntry(page, "Set a price…", { Model: "mine", ...rates, "Context window": "8,000" });
  await besideWrongBox(page).toContain("without commas");
  await expectAccessible(page);
  await page.getByLabel("Context window").fill("8000");
  await button(page, "Save").click();
  await page.getByText("cache write for an hour 4 · flex ×0.5 · window 8,000").waitFor();
  await saveEntry(page, "Edit the price of mine", { "Web searches": "10", "Context window": "" });
  await page.getByText("10 per thousand searches").waitFor();
  const config = readFileSync(join(sandbox.env.LOOPSCOPE_HOME, "config.toml"), "utf8");
  expect(config).toMatch(
    /input = 2.0[^]*cache_write_1h = 4.0[^]*web_searches = 10.0[^]*flex = 0.5/,
  );
  expect(config).not.toContain("context_window");
});

test("a silent provider's test says how long it waited, and leaves its address as it is", async ({
  page,
}) => {
  const silent = createServer(() => {});
  await once(silent.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void silent.close());
  const Address = `http://127.0.0.1:${silent.address().port}/v1`;
  await page.getByRole("link", { name: "Settings" }).click();
  await saveEntry(page, "Add a provider…", { Name: "silent", Address });
  await page.getByTitle("Ask silent for its models").click();
  await button(page, "Testing…").waitFor();
  await textOf(page.getByRole("alert")).toBe(`${Address} did not list its models within 10 s`);
});
