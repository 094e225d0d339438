// What the window says about costs that are incomplete.

import { expect } from "vitest";
import { openTrace, test, textOf } from "./browser";

const call = (model, usage) => ({ type: "model_call", agent: "a", model, output: "Yes.", usage });

test("lower bounds are marked, and a cost brake without a price is not judged", async ({
  page,
  sandbox,
}) => {
  await openTrace(page, sandbox, [
    { type: "run", run: "dear" },
    call("claude-opus-5", {
      input_tokens: 9000,
      output_tokens: 2,
      output_partial: true,
      cache_write_tokens: 8000,
      cache_write_1h_tokens: 8000,
      service_tier: "fast",
      side_calls: [{ purpose: "compaction" }],
    }),
    call("brand-new", { input_tokens: 100, output_tokens: 10 }),
  ]);
  await page.locator("[data-step]").first().waitFor();
  const address = page.url().split("?")[0];
  await page.goto(`${address}?step=0`);
  await textOf(page.locator(".call-facts")).toMatch(
    /8,000 for an hour.*≥2 out.*fast tier · plus compaction: not recorded.*≥\$0\.17/s,
  );
  await page.goto(`${address}?tab=whatif&brakes=max_cost%3D5`);
  await page.getByText("max_cost could not be judged on this run").waitFor();
  expect(await page.getByText("No brake would have tripped").count()).toBe(0);
});
