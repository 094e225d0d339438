// Reviewing a claim, as docs/review-a-claim.md describes it.

import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished } from "vitest";
import {
  button,
  expectAccessible,
  openSample,
  openTrace,
  region,
  saveEntry,
  test,
  textOf,
} from "./browser";

const origin = (page) => page.getByRole("group", { name: "Where it first appeared" });
const links = (page) => page.getByRole("list", { name: "Chain" }).getByRole("listitem");

test("trace an underlined claim to its first writer and its users", async ({ page }) => {
  await openSample(page, "checkout-spin");
  await region(page, "Transcript").locator(".flagged-claim").first().click();
  await textOf(origin(page)).toMatch(/^reviewer\s+round 4[\s\S]*FIPS-140/);
  await textOf(region(page, "Inspector")).toContain("It may still be true");
  const rows = await links(page).allInnerTexts();
  const who = (what) =>
    new Set(rows.filter((row) => what.test(row)).map((row) => row.split("\n")[0]));
  expect(who(/was shown it/)).toEqual(new Set(["planner", "coder"]));
  expect(who(/\nuse\n/)).toEqual(new Set(["reviewer", "planner", "coder"]));
  await expectAccessible(page);

  await button(page, "Fork before this").click();
  await expect
    .poll(() => page.getByLabel("The step, as the agents will see it").inputValue())
    .toContain("FIPS-140");
  await button(page, "Cancel").click();

  await page.getByLabel("Note", { exact: true }).fill("Legal did ask.");
  await button(region(page, "Inspector"), "Dismiss").click();
  await expect.poll(() => page.locator(".flagged-claim").count()).toBe(0);
  await button(page, "All claims").click();
  await textOf(page.getByRole("list", { name: "Claims" })).toMatch(/dismissed[\s\S]*Legal did ask/);
  await expectAccessible(page);
});

test("trace selected text back through its rewordings", async ({ page, sandbox }) => {
  const say = (agent, payload) => ({ type: "message", agent, payload });
  await openTrace(page, sandbox, [
    say("user", "Build a page for members."),
    say("manager", "It must support WeChat login."),
    say("architect", "We need social sign-in."),
    say("coder", "The provider for federated identity is wired up."),
  ]);
  await region(page, "Transcript").getByText("federated identity").selectText();
  await button(page, "Trace").click();
  await textOf(origin(page)).toMatch(/^coder/);
  await button(page, "Confirm this way back").click();
  await textOf(origin(page)).toMatch(/^manager[\s\S]*WeChat/);
  await textOf(links(page).last()).toContain("confirmed rewording");
});

/** A provider on loopback whose every model gives this answer. */
async function answering(content) {
  const chunk = {
    choices: [{ index: 0, delta: { role: "assistant", content }, finish_reason: "stop" }],
  };
  const server = createServer((request, response) => {
    if (request.method === "GET") return response.end(JSON.stringify({ data: [{ id: "judge" }] }));
    response.setHeader("Content-Type", "text/event-stream");
    response.end(`data: ${JSON.stringify(chunk)}\n\ndata: [DONE]\n\n`);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close());
  return `http://127.0.0.1:${server.address().port}/v1`;
}

test("a model weighs the suspects, and only what it quotes truly is shown", async ({
  page,
  sandbox,
}) => {
  const remarks = [
    { event: "b", quote: "ships on Friday", reason: "Nobody gave a date." },
    { event: "c", quote: "words of its own", reason: "This is made up." },
  ];
  const say = (id, agent, payload) => ({ type: "message", id, agent, payload });
  await openTrace(page, sandbox, [
    say("a", "user", "Plan the release."),
    say("b", "manager", "It ships on Friday."),
    say("c", "coder", "Then I skip the tests."),
  ]);
  await page.locator("[data-step]").waitFor();
  await page.getByRole("link", { name: "Settings" }).click();
  const Address = await answering(JSON.stringify({ remarks }));
  await saveEntry(page, "Add a provider…", { Name: "mine", Address });
  await button(page, "Remove mine").waitFor();
  await page.goBack();

  const findings = region(page, "Findings");
  await findings.locator("[aria-expanded]").click();
  await findings.getByText("Ask a model which steps it suspects").click();
  await findings.getByLabel("Judge: provider").selectOption("mine");
  await button(findings, "judge").click();
  await findings.getByLabel("Budget in tokens").fill("10");
  await button(findings, "Ask").click();
  await textOf(findings).toMatch(/Not asked.*1 question/);
  await findings.getByLabel("Budget in tokens").fill("100000");
  await button(findings, "Ask").click();
  await textOf(findings).toMatch(/opinion[\s\S]*1 remark[\s\S]*Nobody gave a date/);
  expect(await findings.innerText()).not.toContain("This is made up");
  await expectAccessible(page);
  await page.keyboard.press("G");
  await findings.getByRole("button", { name: /ships on Friday/ }).click();
  await textOf(region(page, "Inspector")).toContain("manager message");
});
