// The lab and a run fit a window of 1024 pixels.

import { expect } from "vitest";
import { button, openTrace, test } from "./browser";
import { codingSteps, openLab } from "./runs";

/** The text of those of these elements that are cut off, or stick out of their pane. */
const cutOff = (locator) =>
  locator.evaluateAll((all) =>
    all
      .filter(
        (it) =>
          it.scrollWidth > it.clientWidth + 1 ||
          it.getBoundingClientRect().right >
            it.closest(".pane, main").getBoundingClientRect().right + 1,
      )
      .map((it) => it.value ?? it.textContent),
  );

test("four configurations leave room for their values and for the strips", async ({
  page,
  sandbox,
}) => {
  await page.setViewportSize({ width: 1024, height: 700 });
  await openLab(page, sandbox);
  await button(page, "Add a configuration").click();
  await button(page, "Add a configuration").click();
  await page.getByLabel("Add a brake").first().selectOption("max_round_tokens");
  await page.getByLabel("Value of max_round_tokens").fill("12000000");
  await page.getByRole("columnheader", { name: "D stops" }).waitFor();
  expect((await page.locator(".lab-lane").first().boundingBox()).width).toBeGreaterThan(200);
  expect(
    await cutOff(page.locator(".lab-slider > :is(code, input), main :is(.button, select.filter)")),
  ).toEqual([]);
});

test("every tab and control of a run is in view", async ({ page, sandbox }) => {
  await page.setViewportSize({ width: 1024, height: 700 });
  await openTrace(page, sandbox, codingSteps("coder"));
  await page.getByLabel("Find in this run").fill("cart");
  await page.locator(".find-steps").waitFor();
  const tops = await page.getByRole("tab").evaluateAll((all) => all.map((it) => it.offsetTop));
  expect(tops).toEqual(Array(7).fill(tops[0]));
  expect(
    await cutOff(page.locator("[role=tab], main .toolbar :is(.button, .icon-button, .choice)")),
  ).toEqual([]);
});
