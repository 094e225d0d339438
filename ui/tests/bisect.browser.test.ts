// A bisection on its run's timeline.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { button, expectAccessible, region, test, textOf } from "./browser";
import { program } from "./programs.mjs";

// The recorded model is answered in words that lose the work, from round 5 on.
const SCRIPT = `
import { writeFileSync } from "node:fs";
for (let round = 1; round <= 8; round++) {
  const body = JSON.stringify({ model: "gpt-4o", messages: [{ role: "user", content: "Step " + round }] });
  const reply = await (await fetch(process.env.OPENAI_BASE_URL + "/chat/completions", { method: "POST", body })).json();
  if (round === 5 && reply.model === "gpt-4o") writeFileSync("lost", "");
}
`;

test("a bisection appears on the timeline, with its forks one click away", async ({
  page,
  sandbox,
}) => {
  const cwd = join(sandbox.folder, "app");
  mkdirSync(cwd);
  const run = (...args) =>
    once(spawn(program("loopscope"), args, { cwd, env: sandbox.env, stdio: "ignore" }), "exit");
  await run("record", "--name", "job", "--", process.execPath, "--input-type=module", "-e", SCRIPT);
  await page.getByRole("link", { name: "job" }).click();
  await page.locator("[data-step]").first().waitFor();

  const id = new URL(page.url()).pathname.split("/")[2];
  const options = ["--model", "openai/gpt-4o-mini", "--samples", "1", "--yes"];
  expect(await run("bisect", id, "--verify", "test ! -e lost", ...options)).toEqual([0, null]);
  const bar = region(region(page, "Timeline"), "Bisection");
  await textOf(bar).toContain("The run was saved from snapshot 4 (1 of 1 passed), but not from 5");
  await expectAccessible(page);

  await button(bar, "Details").click();
  await textOf(page.getByRole("dialog")).toContain("of forks from snapshot 5 may still pass");
  await button(page.getByRole("dialog"), "Close").click();
  await bar.getByRole("link", { name: "Fork 2 from snapshot 5: failed" }).click();
  await page.getByRole("heading", { name: "job bisect @5 #2" }).waitFor();
});
