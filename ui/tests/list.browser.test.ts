// Finding a run among many.

import { expect } from "vitest";
import { button, expectAccessible, openTrace, test, textOf } from "./browser";

const runOf = (run, time?) => [
  { type: "run", run, name: run, time },
  { type: "message", run, agent: "ann", payload: "hello", time },
];

test("runs are filtered to the days between two dates", async ({ page, sandbox }) => {
  const days = ["2025-03-01", "2025-03-10", "2025-03-20"];
  await openTrace(
    page,
    sandbox,
    days.flatMap((day) => runOf(`of ${day}`, new Date(`${day}T23:30`).toISOString())),
  );
  const names = () => page.getByRole("rowgroup").getByRole("link").allInnerTexts();
  await page.getByLabel("Filter by date").selectOption("Between…");
  await page.getByLabel("From", { exact: true }).fill("2025-03-02");
  await page.getByLabel("to", { exact: true }).fill("2025-03-10");
  await expect.poll(names).toEqual(["of 2025-03-10"]);
  await expectAccessible(page);

  await page.waitForURL(/until=/);
  await page.reload();
  expect(await page.getByLabel("to", { exact: true }).inputValue()).toBe("2025-03-10");
  await page.getByLabel("Filter by date").selectOption("Any date");
  await expect.poll(names).toHaveLength(3);
});

test("the sidebar shows the open run, however far down it is", async ({ page, sandbox }) => {
  await openTrace(
    page,
    sandbox,
    Array.from({ length: 130 }, (_, number) => runOf(`run-${1000 + number}`)).flat(),
  );
  await page.getByRole("heading", { name: "Patterns" }).waitFor();
  for (const name of ["run-1070", "run-1003"]) {
    await page.getByRole("link", { name: "Runs", exact: true }).click();
    await page.getByLabel("Filter by name").fill(name);
    await page.getByRole("rowgroup").getByRole("link", { name }).click();
    const current = page.getByRole("complementary").locator("[aria-current]");
    await textOf(current).toBe(name);
    const { y } = await current.boundingBox();
    expect(y > 0 && y < page.viewportSize().height).toBe(true);
  }
});

test("every cost of a cohort is marked if it is estimated", async ({ page, sandbox }) => {
  const call = {
    type: "model_call",
    agent: "ann",
    model: "gpt-4o",
    input: [{ role: "user", content: "Count these words. ".repeat(200) }],
    output: "Done.",
  };
  await openTrace(page, sandbox, [call]);
  await button(page, "Compare").waitFor();
  await page.getByRole("link", { name: "Cohorts" }).click();
  const row = page.getByRole("row", { name: /^gpt-4o/ });
  await textOf(row).toMatch(/(≈\$[\d.]+\s+){3}/);
  expect(await row.innerText()).not.toMatch(/[^≈]\$/);
});
