// The fork dialog for a recorded program.

import { once } from "node:events";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { spawn } from "node:child_process";
import { expect } from "vitest";
import { test, textOf } from "./browser";
import { program } from "./programs.mjs";

const SCRIPT = `
const body = JSON.stringify({ model: "gpt-4o", messages: [{ role: "user", content: "Hi." }] });
for (const path of ["embeddings", "chat/completions"])
  await (await fetch(process.env.OPENAI_BASE_URL + "/" + path, { method: "POST", body })).text();
`;

test("a fork starts with its parent's brake action, and says what its price leaves out", async ({
  page,
  sandbox,
}) => {
  const cwd = join(sandbox.folder, "app");
  mkdirSync(cwd);
  const options = ["--name", "indexer", "--brake", "max_rounds=9", "--on-brake", "nudge"];
  const command = [process.execPath, "--input-type=module", "-e", SCRIPT];
  const args = ["record", ...options, "--", ...command];
  await once(spawn(program("loopscope"), args, { cwd, env: sandbox.env, stdio: "ignore" }), "exit");

  await page.getByRole("link", { name: "indexer" }).click();
  await page.getByRole("button", { name: /^Fork at/ }).click();
  const dialog = page.getByRole("dialog");
  await page.getByLabel("Keep up to round").fill("1");
  await textOf(dialog).toContain("cannot be replayed (1 to openai/embeddings)");
  await textOf(dialog).toContain("No price is known");
  await page.getByLabel("Keep up to round").fill("0");
  await textOf(dialog).toContain("At least");
  expect(await page.getByLabel("When a brake trips").inputValue()).toBe("nudge");
});
