// Batches of small, made-up trials, and ways to open them.

import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { jsonLines } from "./browser";

export const LOOK_UP = { tool: "get_order", args: { order: "A-17" }, result: "Paid by card, $40." };
export const REFUND = {
  tool: "refund_order",
  args: { order: "A-17", to: "card" },
  result: "Refunded.",
};
export const NO_POLICY = {
  tool: "get_policy",
  args: { topic: "refunds" },
  error: "policy store is offline",
};

/** A support agent that makes these calls, a round and ten cents to each. `status` may be left out. */
export function trial(id, task, calls, status?, header = {}) {
  const input: object[] = [
    { role: "system", content: "You handle refunds." },
    { role: "user", content: `Please refund my order, in case ${task}.` },
  ];
  const reply = (output) => ({
    type: "model_call",
    agent: "support",
    model: "gpt-4o",
    input: [...input],
    output,
    usage: { input_tokens: 200, output_tokens: 20 },
    cost_usd: 0.1,
  });
  const rounds = calls.flatMap((call, position) => {
    const callId = `call_${position}`;
    const asked = {
      id: callId,
      type: "function",
      function: { name: call.tool, arguments: JSON.stringify(call.args) },
    };
    const output = {
      role: "assistant",
      content: `Step ${position} of ${id}.`,
      tool_calls: [asked],
    };
    const lines = [
      reply(output),
      { type: "tool_call", agent: "support", call_id: callId, ...call },
    ];
    input.push(output, { role: "tool", tool_call_id: callId, content: call.result ?? call.error });
    return lines;
  });
  return [
    { type: "run", id, name: id, task, rounds: "call", ...header },
    ...rounds,
    reply({ role: "assistant", content: "That is all I can do." }),
    ...(status ? [{ type: "end", status, basis: "verified" }] : []),
  ];
}

/** Writes a folder with a file for each trial, and gives its path. */
export function folderOf(sandbox, name, trials) {
  const folder = join(sandbox.folder, name);
  mkdirSync(folder, { recursive: true });
  for (const lines of trials) writeFileSync(join(folder, `${lines[0].id}.jsonl`), jsonLines(lines));
  return folder;
}

/** Drags files or folders from the disk onto the page, as the browser does it. */
export async function drop(page, files) {
  await page.getByRole("heading", { level: 1 }).waitFor();
  const browser = await page.context().newCDPSession(page);
  for (const type of ["dragEnter", "dragOver", "drop"]) {
    const data = { items: [], files, dragOperationsMask: 1 };
    await browser.send("Input.dispatchDragEvent", { type, x: 400, y: 300, data });
  }
  const report = page.locator(".toast", { hasText: "Opened" });
  await report.waitFor();
  await page.getByText(/^Reading /).waitFor({ state: "detached" });
  await report.getByRole("button").evaluateAll((all) => all.forEach((it) => it.click()));
}

export const goTo = (page, name) =>
  page.getByRole("navigation").getByRole("link", { name }).click();

/** The names in the run list. */
export const listed = (page) =>
  expect.poll(() => page.getByRole("table", { name: "Runs" }).getByRole("link").allInnerTexts());

/** Follows a count, expects the list to hold that many runs, and comes back. */
export async function expectToOpen(page, link, runs) {
  await link.click();
  const list = page.getByRole("table", { name: "Runs" });
  await expect.poll(() => list.getAttribute("aria-rowcount")).toBe(String(runs + 1));
  await page.goBack();
}

/** Nothing in the main area is wider than the smallest window that is supported. */
export async function expectToFit(page) {
  await page.setViewportSize({ width: 1024, height: 720 });
  const overflowing = () =>
    page
      .locator("main, main :is(.toolbar, .scroll), dialog .scroll")
      .evaluateAll((all) =>
        all.filter((it) => it.scrollWidth > it.clientWidth + 1).map((it) => it.className),
      );
  await expect.poll(overflowing).toEqual([]);
}
