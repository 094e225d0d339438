// A loop's own events and marks in the window, and what the timeline says of checks.

import { once } from "node:events";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { expect } from "vitest";
import { button, expectAccessible, openTrace, test, textOf } from "./browser";
import { program, ROOT } from "./programs.mjs";

async function loopscope(sandbox, ...args) {
  const child = sandbox.spawn(program("loopscope"), [...args, "--json"], { stderr: "ignore" });
  const [printed] = await Promise.all([text(child.stdout), once(child, "close")]);
  return JSON.parse(printed);
}

test("a loop's reminders, questions, tool starts and marks are shown in words", async ({
  page,
  sandbox,
}) => {
  const { id } = await loopscope(sandbox, "run", join(ROOT, "tests/fixtures/v1/loops/loop.toml"));
  await loopscope(sandbox, "answer", id, "No.");
  await page.setViewportSize({ width: 1440, height: 1700 });
  await page.goto(new URL(`/runs/${id}`, page.url()).href);
  const shown = page.locator("[data-step]");
  for (const [line, detail] of [
    [/starts list_orders/, /Tool\s+list_orders\s+Idempotency key/],
    [/list_orders.*shortened/s, /only the start.*Whole answer in\s+\.results/s],
    [/refund_all.*refused/s, /the tool did not run/],
    [/→ clerk north star/, /Added to the context.*Goal: Refund order 7/is],
    [/refundable true.*checked/s, /Source\s+policy\s+Evidence\s+“within 30 days”/],
    [/asks a person clerk wants to call wipe/, /In a fork\s+it is asked again/],
    [/wipe.*declined$/s, /A person declined/],
    [/refund.*held$/s, /must take advice first/],
    [/The advice holds.*weighs advice/s, /Reply by\s+a script/],
    [/refund.*not repeated/s, /This is the earlier result/],
    [/succeeded The verifier passed/, /Final reply\s+Order 7 is refunded/i],
  ]) {
    await page.locator(".step").filter({ hasText: line }).first().click();
    await textOf(shown).toMatch(detail);
  }
  await textOf(page.getByRole("listbox", { name: "Steps" })).not.toMatch(/guard:|idempotency_key/);
  await expectAccessible(page);
});

test("another program's events with our names are shown as they are", async ({ page, sandbox }) => {
  await openTrace(page, sandbox, [
    { type: "reminder", agent: "a", guard: "night", text: { at: "22:00" } },
    { type: "snapshot", state: { door: "locked" }, partial: true },
  ]);
  await page.locator(".step").first().click();
  await textOf(page.locator("[data-step]")).toMatch(/guard: night.*at: 22:00/s);
  await textOf(page.locator(".step").last()).toMatch(/door$/);
});

/** Where the timeline has a mark in the colour of a passed check, as rounds. */
function roundsWithTicks(rounds) {
  const found = new Set();
  const probe = document.createElement("canvas").getContext("2d");
  probe.fillStyle = getComputedStyle(document.documentElement).getPropertyValue("--good");
  probe.fillRect(0, 0, 1, 1);
  const good = probe.getImageData(0, 0, 1, 1).data;
  for (const canvas of document.querySelectorAll("canvas.layer")) {
    const { data, width } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    for (let at = 0; at < data.length; at += 4)
      if ([0, 1, 2].every((channel) => Math.abs(data[at + channel] - good[channel]) < 8))
        found.add(Math.floor((((at / 4) % width) / width) * (rounds + 1)));
  }
  return [...found].toSorted();
}

test("only a check that is known to have passed gets a tick", async ({ page, sandbox }) => {
  const pytest = (result) => ({
    type: "tool_call",
    tool: "bash",
    args: { command: "pytest | tail" },
    result,
  });
  const checks = [
    pytest("===== 5 passed in 0.02s ====="),
    pytest(undefined),
    pytest("===== 1 failed in 0.02s ====="),
    { type: "verification", detail: "No verdict." },
    { type: "verification", passed: true },
  ];
  await openTrace(
    page,
    sandbox,
    checks.map((check, index) => ({ ...check, agent: "a", round: index + 1 })),
  );
  await expect.poll(() => page.evaluate(roundsWithTicks, checks.length)).toEqual([1, 5]);
  await textOf(page.locator(".step").nth(3)).toContain("result unknown");
  await button(page, "Legend").click();
  await page.getByText("Unknown result").waitFor();
});
