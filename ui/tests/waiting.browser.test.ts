// Compare, while a fork waits for its server and after a filter has ended its reply.

import { execFileSync } from "node:child_process";
import { expect } from "vitest";
import { button, expectAccessible, openTrace, test, textOf } from "./browser";
import { program } from "./programs.mjs";

test("a fork says what it waits for, and a filtered reply is marked and is no round", async ({
  page,
  sandbox,
}) => {
  const input = [{ role: "user", content: "Name a tea." }];
  await openTrace(page, sandbox, [{ type: "model_call", model: "m", input, output: "Sencha." }]);
  await page.locator("[data-step]").waitFor();
  const loopscope = (...args) =>
    execFileSync(program("loopscope"), ["--json", ...args], { env: sandbox.env, encoding: "utf8" });
  const runs = () => JSON.parse(loopscope("runs"));
  const [parent] = runs();
  const compareWithFork = async (model) => {
    const options = ["--yes", "--at", "0", "--model", `openai/${model}`, "--name", model];
    sandbox.spawn(program("loopscope"), ["fork", parent.id, ...options], { stderr: "ignore" });
    await expect.poll(() => runs().some(({ name }) => name === model)).toBe(true);
    const fork = runs().find(({ name }) => name === model);
    await page.goto(new URL(`/compare?run=${parent.id}&run=${fork.id}`, page.url()).href);
  };
  const compare = page.locator(".compare");

  await compareWithFork("limited");
  await textOf(compare).toContain(
    "The rate limit of openai is reached (HTTP 429). Trying again in",
  );
  await button(compare, "Stop").click();
  await textOf(compare).toContain("cancelled");

  await compareWithFork("filtered");
  await textOf(compare).toContain("After round 0: The provider's filter ended the reply.");
  await textOf(compare).toContain("0 rounds");
  await expectAccessible(page);
});
