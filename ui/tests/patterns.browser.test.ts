// From a batch to what goes wrong in it, and on to a test of the cure.

import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { expect } from "vitest";
import { button, expectAccessible, region, test, textOf } from "./browser";
import {
  drop,
  expectToFit,
  expectToOpen,
  folderOf,
  goTo,
  LOOK_UP,
  NO_POLICY,
  REFUND,
  trial,
} from "./trials";

const PATTERN = /Error of get_policy/;
const numbers = Array.from({ length: 12 }, (_, number) => number);

/** Twelve runs pass. Twelve meet an error, of which ten fail and two are stopped. */
function night({ hasOutcomes = true } = {}) {
  const ending = (status) => (hasOutcomes ? status : undefined);
  return numbers.flatMap((n) => [
    trial(`good-${n}`, `easy-${n}`, [LOOK_UP, REFUND], ending("succeeded")),
    trial(
      `bad-${n}`,
      `hard-${n}`,
      [LOOK_UP, NO_POLICY],
      ending(n < 10 ? "failed" : "budget_exceeded"),
    ),
  ]);
}

const link = (scope, name) => scope.getByRole("link", { name, exact: true });

test("a dropped batch leads to a pattern, an example, an experiment and its result", async ({
  page,
  sandbox,
}) => {
  await drop(page, [folderOf(sandbox, "night-1", night())]);
  await textOf(region(page, "Answer")).toContain("12 of 24 runs with an outcome failed");
  expect(await page.getByLabel("Filter by batch").inputValue()).toBe("night-1");
  const row = page.getByRole("row", { name: PATTERN }).first();
  await textOf(row).toMatch(/12\s+100% 76–100%\s+0% 0–24%[\s\S]*goes with failure/);
  await textOf(page.getByRole("table", { name: "Where the money went" })).toMatch(
    /Total\s+recorded \$7\.20/,
  );

  await row.getByRole("button").click();
  const pattern = region(page, "Pattern");
  await expectToFit(page);
  await expectAccessible(page);
  await pattern
    .getByRole("link", { name: /^bad-\d+, round 2$/ })
    .first()
    .click();
  await textOf(region(page, "Inspector")).toContain("policy store is offline");
  await page.goBack();

  await button(pattern, "Test a cure…").click();
  await button(page.getByRole("dialog"), "Show the price").click();
  await textOf(page.getByRole("alert")).toContain("Arm A changes nothing yet");
  await page
    .getByLabel("Add to the system prompt of A")
    .fill("The policy store is gone. Refund to the card.");
  await page.keyboard.press("Escape");
  await button(pattern, "Test a cure…").click();
  await page.getByLabel("Name", { exact: true }).fill("No policy store");
  await page.getByLabel("Runs", { exact: true }).last().fill("2");
  await page.getByLabel("Samples").fill("1");
  await page.getByLabel("Model: provider").selectOption("openai");
  await button(page, "approve").click();
  await button(page.getByRole("dialog"), "Show the price").click();
  await textOf(region(page, "Price")).toMatch(
    /2 runs × 2 arms × 1 sample[\s\S]*bad-\d+ after round 1/,
  );
  await expectToFit(page);
  await expectAccessible(page);
  await button(page, "Start 4 forks").click();

  const experiment = region(page, "Experiment No policy store");
  await textOf(experiment).toMatch(
    /finished[\s\S]*4 of 4 trials done[\s\S]*after round 1[\s\S]*Pattern came back/,
  );
  await textOf(experiment.getByRole("row", { name: /^A: added prompt/ })).toMatch(
    /openai\/approve · a prompt that ends with “The policy store is gone. Refund to the card.”\s+2\s+0%/,
  );
  await expectToFit(page);
  await expectAccessible(page);

  // The list now has forks, and the status `failed` would miss the runs that were stopped.
  await page.getByLabel("Filter by batch").selectOption("");
  await page.getByText("Left out as forks").waitFor();
  await expectToOpen(page, link(region(page, "Answer"), "24 runs of 24 tasks"), 24);
  await expectToOpen(page, link(row, "100%"), 12);
});

test("a folder of SWE-bench reports labels the chosen batch alone", async ({ page, sandbox }) => {
  await drop(page, [
    folderOf(sandbox, "old/results", [
      trial("earlier", "hard-0", [LOOK_UP], undefined, { name: "bad-0" }),
    ]),
  ]);
  await drop(page, [folderOf(sandbox, "new/results", night({ hasOutcomes: false }))]);
  await textOf(region(page, "Answer")).toContain("ranked by cost");
  expect(await page.getByLabel("Filter by batch").inputValue()).toBe("results (2)");

  const logs = join(sandbox.folder, "logs");
  for (const [{ id }] of night()) {
    const resolved = id.startsWith("good");
    const failure = resolved ? [] : ["test_refund_to_card"];
    const report = { resolved, patch_exists: true, tests_status: { FAIL_TO_PASS: { failure } } };
    mkdirSync(join(logs, id), { recursive: true });
    writeFileSync(join(logs, id, "report.json"), JSON.stringify({ [id]: report }, null, 2));
    writeFileSync(join(logs, id, "test_output.txt"), "collected 1 item");
  }
  const chooser = page.waitForEvent("filechooser");
  await button(page, "Set outcomes from a folder of SWE-bench reports…").click();
  await (await chooser).setFiles(logs);
  await textOf(page.getByRole("dialog")).toContain("Labelled 24 runs");
  await page.keyboard.press("Escape");
  await textOf(page.getByRole("row", { name: PATTERN }).first()).toContain("goes with failure");
  const reason = page.getByRole("row", { name: /should have fixed still fail/ });
  await expectToOpen(page, link(reason, "12 runs"), 12);

  await button(page, "Save a report…").click();
  const saved = page.waitForEvent("download");
  await button(page, "Save").click();
  expect(await readFile(await (await saved).path(), "utf8")).toContain("Error of get_policy");

  await page.getByRole("dialog").waitFor({ state: "detached" });
  await page.keyboard.press("j");
  await region(page, "Pattern").getByRole("list").getByRole("link").first().click();
  await page.getByRole("tab", { name: "Run", exact: true }).click();
  await textOf(region(page, "Inspector")).toMatch(
    /Still failing\s+test_refund_to_card[\s\S]*results \(2\)[\s\S]*Failed and rejected calls/,
  );
  await expectAccessible(page);
});

test("a question of one's own is priced first, and its row is a model's opinion", async ({
  page,
  sandbox,
}) => {
  let calls = 0;
  const judge = createServer(async (request, response) => {
    response.setHeader("content-type", "application/json");
    if (request.method === "GET")
      return void response.end(JSON.stringify({ data: [{ id: "gpt-4o" }] }));
    calls += 1;
    const { messages } = JSON.parse(await text(request));
    const line = messages
      .at(-1)
      .content.split("\n")
      .find((it) => it.includes("store is offline"));
    const said = line
      ? {
          answer: "yes",
          event: JSON.parse(line).event,
          quote: "store is offline",
          reason: "It had no policy.",
        }
      : { answer: "no" };
    const choice = {
      message: { role: "assistant", content: JSON.stringify(said) },
      finish_reason: "stop",
    };
    response.end(
      JSON.stringify({ choices: [choice], usage: { prompt_tokens: 400, completion_tokens: 20 } }),
    );
  }).listen(0, "127.0.0.1");
  await once(judge, "listening");
  sandbox.env.OPENAI_BASE_URL = `http://127.0.0.1:${judge.address().port}/v1`;
  const tab = await page.context().browser().newPage();
  await tab.goto(await sandbox.studio());
  await drop(tab, [folderOf(sandbox, "night-1", night())]);

  await tab.getByLabel("A question about each run").fill("Did it act without the policy?");
  await tab.getByLabel("Judge: provider").selectOption("openai");
  await button(tab, "gpt-4o").click();
  await button(tab, "Show the price").click();
  await textOf(tab.getByRole("form", { name: "Your own question" })).toMatch(
    /sends 24 runs.*about \$0\.\d+/,
  );
  await tab.getByLabel("Budget in dollars").fill("0.0001");
  await button(tab, "Ask about 24 runs").click();
  await tab.getByText("Not asked, as the budget").waitFor();
  expect(calls).toBe(0);

  await tab.getByLabel("Budget in dollars").fill("5");
  await button(tab, "Ask about 24 runs").click();
  const row = tab.getByRole("row", { name: /^a model's opinion Did it act without the policy/ });
  await textOf(row).toMatch(/12\s+100%/);
  await textOf(region(tab, "Pattern")).toContain("It may be wrong");
  await expectAccessible(tab);
  await goTo(tab, "Runs");
  await goTo(tab, "Patterns");
  await tab.reload();
  await row.waitFor();
  expect(calls).toBe(24);
  await tab.close();
  judge.close();
});
