// The review queue, worked from the keyboard.

import { expect } from "vitest";
import { button, expectAccessible, openTrace, region, test, textOf } from "./browser";

const say = (agent, payload) => ({ type: "message", agent, payload });
const task = say("user", "Find out when the parcel comes. My order is AB-70214.");

const RUNS = [
  { type: "run", run: "aside" },
  task,
  say("clerk", "Your order is AB-70215."),
  say("clerk", "I will ask the depot."),
  { type: "run", run: "spread" },
  task,
  say("clerk", "Its number is RQ-83417."),
  say("courier", "I have RQ-83417 on my list."),
  say("manager", "So RQ-83417 is on its way."),
];

async function openRuns(page, sandbox) {
  await openTrace(page, sandbox, RUNS);
  await page.getByRole("link", { name: "spread" }).first().waitFor();
}

test("work through the queue: evidence, note, confirm, dismiss and undo", async ({
  page,
  sandbox,
}) => {
  await openRuns(page, sandbox);
  await page.getByRole("link", { name: "Review" }).click();
  const claim = region(page, "Claim");
  const counts = page.getByRole("group", { name: "Which claims" });
  await textOf(claim).toMatch(/RQ-83417.*unsupported.*2 other agents/s);
  await page.keyboard.press("j");
  await textOf(claim).toMatch(/AB-70215.*altered.*checked against.*AB-70214/is);
  await expectAccessible(page);

  await page.keyboard.press("k");
  await page.keyboard.press("n");
  await page.keyboard.type("made up, and copied");
  await page.keyboard.press("Enter");
  await page.keyboard.press("c");
  await page.keyboard.press("d");
  await page.getByText("No claim waits for a decision").waitFor();
  await textOf(counts).toMatch(/0 open\s*1 confirmed\s*1 dismissed/);

  await page.keyboard.press("u");
  await textOf(claim).toContain("AB-70215");
  await textOf(counts).toMatch(/1 open\s*1 confirmed\s*0 dismissed/);

  await page.reload();
  await button(counts, "1 confirmed").click();
  await textOf(claim).toMatch(/RQ-83417.*confirmed/s);
  expect(await page.getByLabel("Note", { exact: true }).inputValue()).toBe("made up, and copied");
  await claim.getByRole("heading", { name: "RQ-83417" }).click();
  await page.keyboard.press("Enter");
  await textOf(page.getByRole("group", { name: "Where it first appeared" })).toMatch(
    /clerk.*RQ-83417/s,
  );
});

test("a review of traced text is in the queue, and the run list filters by claims", async ({
  page,
  sandbox,
}) => {
  await openRuns(page, sandbox);
  await page.getByLabel("Filter by finding").selectOption("unsupported_claim");
  await textOf(page.locator("main header").first()).toContain("1 of 2");

  const { origin } = new URL(page.url());
  await page.goto(`${origin}/runs/aside?tab=claims&trace=depot`);
  await button(region(page, "Inspector"), "Confirm").click();
  await page.locator(".review [aria-pressed=true]").waitFor();
  await page.goto(`${origin}/review?state=confirmed`);
  await textOf(region(page, "Claim")).toMatch(/depot.*confirmed/s);
  await page.keyboard.press("Enter");
  await textOf(page.getByRole("group", { name: "Where it first appeared" })).toContain("depot");
});
