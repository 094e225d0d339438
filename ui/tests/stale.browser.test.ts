// What is no longer true is no longer shown.

import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished } from "vitest";
import { button, saveEntry, test, textOf } from "./browser";
import { program } from "./programs.mjs";
import { openLab, openLoopFork } from "./runs";

test("a guard's box shows the value that the fork has", async ({ page }) => {
  const dialog = await openLoopFork(page);
  await dialog.getByText("Guards").click();
  const consult = dialog.getByRole("textbox", { name: "consult", exact: true });
  await consult.fill("7");
  await button(dialog, "Try: Consult other models when nothing changes").click();
  await expect.poll(() => consult.inputValue()).toBe("2");
  await button(dialog, "Try: Stop after two rounds without progress").click();
  await expect.poll(() => consult.inputValue()).toBe("");
});

test("the lab shows no figures beside an error", async ({ page, sandbox }) => {
  await openLab(page, sandbox);
  await page.getByRole("link", { name: "good-3", exact: true }).waitFor();
  const id = (
    await page.getByRole("link", { name: "good-3", exact: true }).getAttribute("href")
  ).slice(6);
  await page.goto(new URL(`/lab?runs=["${id}"]`, page.url()).href);
  await textOf(page.getByRole("tabpanel")).toContain("1 run of 1 task");
  await once(sandbox.spawn(program("loopscope"), ["delete", id]), "close");
  await textOf(page.getByRole("alert")).toContain("There is no run");
  await textOf(page.getByRole("tabpanel")).not.toMatch(/saved|1 run of|loopscope runs/);
});

async function listing(model) {
  const server = createServer((_, response) =>
    response.end(JSON.stringify({ data: [{ id: model }] })),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return `http://127.0.0.1:${server.address().port}/v1`;
}

test("a provider that was given another address offers that one's models", async ({ page }) => {
  const dialog = await openLoopFork(page);
  await page.keyboard.press("Escape");
  for (const [opener, model] of [
    ["Add a provider…", "old-model"],
    ["Edit mine", "new-model"],
  ]) {
    await page.getByRole("link", { name: "Settings" }).click();
    const name = opener === "Edit mine" ? {} : { Name: "mine" };
    await saveEntry(page, opener, { ...name, Address: await listing(model) });
    await dialog.waitFor({ state: "detached" });
    await page.goBack();
    await page.getByRole("button", { name: /^Fork at/ }).click();
    await dialog.getByLabel("Model: provider").selectOption("mine");
    await textOf(dialog.locator(".chips")).toBe(model);
    await page.keyboard.press("Escape");
  }
});
