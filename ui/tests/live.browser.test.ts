import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { button, region, test, textOf } from "./browser";
import { ROOT } from "./programs.mjs";

test("a loop is paused, continued, stopped and resumed, and its new lanes come into view", async ({
  page,
  sandbox,
}) => {
  const path = join(sandbox.folder, "loop.toml");
  const spin = readFileSync(join(ROOT, "sample-traces/spin/loop.toml"), "utf8");
  writeFileSync(path, spin.replaceAll(/^priced_as.*/gm, '$&\ndelay = "700ms"'));
  await page.getByRole("link", { name: "Sources" }).first().click();
  await page.getByLabel("The path of a loop file").fill(path);
  await button(page, "Run").click();
  await textOf(region(page, "Timeline")).toContain("reviewer");
  await expect
    .poll(() => page.locator(".lanes").evaluate((list) => list.scrollHeight - list.clientHeight))
    .toBe(0);

  const [header, live] = [page.locator(".run-header"), page.locator(".live")];
  for (const [label, status] of Object.entries({
    Pause: "waiting",
    Continue: "running",
    Stop: "cancelled",
    Resume: "running",
  })) {
    await button(live, label).click();
    await textOf(header).toContain(status);
  }
});
