// What the window says about the exporters' port, spans without a run and unfinished imports.

import { once } from "node:events";
import { createServer } from "node:net";
import { expect } from "vitest";
import { button, expectAccessible, openTrace, region, test, textOf } from "./browser";

test("the exporters' port is taken when asked for", async ({ page, sandbox }) => {
  const holder = createServer().listen(0, "127.0.0.1");
  await once(holder, "listening");
  const { port } = holder.address();
  sandbox.env.LOOPSCOPE_OTLP_PORT = String(port);
  const address = new URL(await sandbox.studio());
  const tab = await page.context().browser().newPage();
  const span = { traceId: "1".repeat(32), spanId: "1".repeat(16), name: "GET /health" };
  await fetch(`${address.origin}/v1/traces`, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({ resourceSpans: [{ scopeSpans: [{ spans: [span] }] }] }),
  });
  await tab.goto(`${address.origin}/sources${address.hash}`);
  const received = region(tab, "Received");
  await textOf(received).toContain("Stored without a run: 1 trace");
  await button(tab, `Take port ${port}`).click();
  await textOf(received).toContain("Cannot listen");
  await expectAccessible(tab);

  await once(holder.close(), "close");
  await button(tab, `Take port ${port}`).click();
  await textOf(received).toContain(`ENDPOINT=http://127.0.0.1:${port}`);
  expect(await button(tab, `Take port ${port}`).count()).toBe(0);
  await tab.close();
});

test("an incomplete run says so above its figures", async ({ page, sandbox }) => {
  await openTrace(page, sandbox, [
    { type: "run", id: "cut", user_data: { incomplete: true } },
    { type: "model_call", agent: "a", output: "Yes.", cost_usd: 84 },
  ]);
  await textOf(page.locator(".banner")).toContain("has not finished");
  await textOf(page.locator("main")).toMatch(/incomplete.*≥\$84/is);
});

test("an import that ends late leaves the user where they have gone", async ({ page, sandbox }) => {
  let release;
  const held = new Promise((resolve) => (release = resolve));
  await page.route("**/api/import/upload*", (route) => held.then(() => route.continue()));
  await openTrace(page, sandbox, [{ type: "model_call", agent: "a", output: "Yes." }]);
  await page.getByText("Reading trace.jsonl").waitFor();
  await page.getByRole("link", { name: "Settings" }).click();
  release();
  await page.getByText("Reading trace.jsonl").waitFor({ state: "detached" });
  await page.getByText("Opened 1 run").waitFor();
  expect(new URL(page.url()).pathname).toBe("/settings");
});

test("a run says which of its records were not understood", async ({ page, sandbox }) => {
  const message = { id: "m1", role: "assistant", content: "Done." };
  await openTrace(page, sandbox, [
    { type: "user", uuid: "1", sessionId: "s", message: { role: "user", content: "Tidy up." } },
    { type: "assistant", uuid: "2", sessionId: "s", message },
    { type: "progress", sessionId: "s" },
    { type: "<b>handover</b>", sessionId: "s" },
  ]);
  await button(page, "1 unknown record").click();
  const kinds = page.getByRole("dialog").getByRole("table", { name: "Records by kind" });
  await textOf(kinds).toMatch(/<b>handover<\/b>\s+Not understood\s+1/);
  await textOf(kinds).toMatch(/progress\s+Known and skipped\s+1/);
  await expectAccessible(page);
});
