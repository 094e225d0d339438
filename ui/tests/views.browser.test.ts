import { appendFileSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import {
  button,
  expectAccessible,
  jsonLines,
  openSample,
  openSamples,
  openTrace,
  region,
  saveEntry,
  test,
  textOf,
} from "./browser";

const selected = (page) => page.getByRole("option", { selected: true }).and(page.locator(".step"));
const says = (agent, payload, round?) => ({ type: "message", agent, payload, round });

test("a trace's markup stays text, and a bad line is named while the rest opens", async ({
  page,
  sandbox,
}) => {
  const image = `${new URL(page.url()).origin}/from-a-trace.png`;
  const requests = [];
  page.on("request", (request) => requests.push(request.url()));
  const markup = `<img src="${image}" onerror="document.title='ran'"> ![x](${image})`;
  await openTrace(page, sandbox, [
    { type: "run", run: "a/b 100%?#", name: "<b>odd</b>" },
    "{not json",
    { ...says("<i>a</i>", markup), run: "a/b 100%?#" },
    { type: "custom", note: "kept", run: "a/b 100%?#" },
  ]);
  await textOf(region(page, "Message")).toContain("<img src=");
  await textOf(page.locator(".toasts")).toContain("trace.jsonl:2");
  await page.reload();
  await textOf(page.getByRole("heading", { level: 1 })).toBe("<b>odd</b>");
  await page.locator("[data-step]").waitFor();
  await page.keyboard.press("G");
  await textOf(region(page, "Inspector")).toContain("note: kept");
  expect(requests).not.toContain(image);
});

test("a dropped file opens", async ({ page }) => {
  await button(page, "Open the sample runs").waitFor();
  await page.evaluate(
    (text) => {
      const dataTransfer = new DataTransfer();
      dataTransfer.items.add(new File([text], "dropped.jsonl"));
      document.body.dispatchEvent(
        new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }),
      );
    },
    jsonLines([says("ann", "from a drop")]),
  );
  await textOf(region(page, "Message")).toContain("from a drop");
});

test("the timeline, transcript and inspector share a cursor, which the address keeps", async ({
  page,
}) => {
  await openSample(page, "checkout-spin");
  const canvas = page.getByRole("img", { name: /The four metrics/ });
  const { width } = await canvas.boundingBox();
  await canvas.click({ position: { x: (width * 3.5) / 15, y: 30 } });
  await textOf(selected(page)).toMatch(/^3\s+planner/);
  await page.getByLabel("Whose steps").selectOption("reviewer");
  await canvas.click({ position: { x: (width * 9.5) / 15, y: 30 } });
  await textOf(region(page, "Inspector")).toMatch(
    /reviewer model call[\s\S]*round 9[\s\S]*seen before/,
  );
  await page.keyboard.press("j");
  await textOf(region(page, "Inspector")).toContain("reviewer state write");
  await page.keyboard.press("w");
  await page.waitForURL(/step=.*to=|to=.*step=/);

  await page.reload();
  await textOf(selected(page)).toMatch(/^9\s+review blocked/);
  expect(await page.getByLabel("Whose steps").inputValue()).toBe("reviewer");
  await page.keyboard.press("r");
  await textOf(region(page, "Inspector")).toContain("checkout-spin.jsonl, line");
  await page.keyboard.press("R");
  await expectAccessible(page);
  await page.keyboard.press("?");
  await textOf(page.getByRole("dialog")).toContain("Next round");
  await expectAccessible(page);
  await page.goBack();
  await page.getByRole("table", { name: "Runs" }).waitFor();
});

test("the time axis shortens a night's pause, and says how long it was", async ({
  page,
  sandbox,
}) => {
  const work = (time, payload) => ({
    ...says("ann", payload),
    time: `2025-03-01T${time}Z`,
    duration_ms: 30_000,
  });
  await openTrace(page, sandbox, [work("00:00:00", "before"), work("08:00:30", "after")]);
  await button(page, "Time").click();
  const canvas = page.getByRole("img", { name: /The four metrics/ });
  const { width } = await canvas.boundingBox();
  await canvas.hover({ position: { x: width / 2, y: 60 } });
  await textOf(page.getByRole("tooltip")).toContain("8 h 0 min without a step");
  await canvas.click({ position: { x: width * 0.6, y: 143 } });
  await textOf(selected(page)).toContain("after");
});

test("a key's history names its writers, and ignoring keys changes the rate", async ({
  page,
  sandbox,
}) => {
  const write = (round, agent, key, value) => ({ type: "state_write", round, agent, key, value });
  await openTrace(page, sandbox, [
    write(1, "ann", "plan", "a"),
    write(1, "ann", "clock", 1),
    write(2, "bob", "plan", "a"),
    write(2, "bob", "clock", 2),
  ]);
  await page.locator("[data-step]").waitFor();
  await page.keyboard.press("ArrowRight");
  await textOf(region(page, "Timeline")).toMatch(/State change\s+50%/);
  await page.getByRole("tab", { name: "State" }).click();
  await button(page, "History of plan").click();
  await textOf(region(page, "Inspector")).toMatch(
    /round 1\s+ann\s+v1[\s\S]*round 2\s+bob\s+v2, the same/,
  );
  await button(page, "Leave this key out of the rate").first().click();
  await textOf(region(page, "Timeline")).toMatch(/State change\s+0%/);
});

test("a watched run is followed until the user scrolls", async ({ page, sandbox }) => {
  const folder = join(sandbox.folder, "logs");
  const file = join(folder, "growing.jsonl");
  mkdirSync(folder);
  writeFileSync(file, jsonLines([{ type: "run", name: "growing" }, says("writer", "第一稿", 1)]));
  await page.getByRole("link", { name: "Sources" }).first().click();
  await page.getByLabel("The path of a folder to watch").fill(folder);
  await button(page, "Watch").click();
  await page.getByRole("link", { name: "growing" }).waitFor();
  await expectAccessible(page);
  await page.getByRole("link", { name: "growing" }).click();
  await textOf(selected(page)).toContain("第一稿");

  appendFileSync(
    file,
    jsonLines(Array.from({ length: 150 }, (_, n) => says("writer", `draft ${n + 2}`, n + 2))),
  );
  await textOf(selected(page)).toContain("draft 151");
  await selected(page).hover();
  await page.mouse.wheel(0, -20);
  await page.waitForURL(/step=/);
  appendFileSync(file, jsonLines([says("writer", "the last draft", 152)]));
  await textOf(region(page, "Timeline")).toContain("Round 151 of 152");
  await page.getByLabel("Find in this run").fill("一稿");
  await textOf(selected(page)).toContain("第一稿");
});

test("runs are sorted, renamed, compared and deleted from the keyboard", async ({ page }) => {
  await openSamples(page);
  await page.getByLabel("Filter by name").fill("checkout");
  await expect.poll(() => page.getByRole("row").count()).toBe(3);
  await button(page, "Rounds").click();
  await textOf(page.getByRole("row").nth(1)).toContain("checkout-spin");
  await page.keyboard.press("j");
  await page.keyboard.press("x");
  await page.getByText("1 run selected").waitFor();
  await page.keyboard.press("e");
  await page.getByLabel("Name", { exact: true }).fill("checkout, stuck");
  await page.keyboard.press("Enter");
  await textOf(page.getByRole("row").nth(1)).toContain("checkout, stuck");

  await page.keyboard.press("A");
  await page.getByText("2 runs selected").waitFor();
  await page.keyboard.press("c");
  await textOf(page.getByRole("main")).toMatch(/part in round 5[\s\S]*Prompt of reviewer/i);
  await page.getByRole("main").getByRole("link", { name: "checkout, stuck" }).click();
  await button(page, "Delete this run").click();
  await button(page, "Delete").click();
  await page.getByRole("link", { name: "checkout-converges" }).waitFor();
  await expect.poll(() => page.getByRole("link", { name: "checkout, stuck" }).count()).toBe(0);
});

async function forkOnto(page, model) {
  await openSample(page, "report-tool-loop");
  await page.keyboard.press("f");
  await page.getByLabel("Model: provider").selectOption("ollama");
  await page.getByRole("textbox", { name: "Model", exact: true }).fill(model);
  await button(page, "Start the fork").click();
}

test("a waiting fork asks its question, and goes on with the answer", async ({ page }) => {
  await forkOnto(page, "tool");
  await textOf(region(page, "The run's question")).toContain("something new");
  await expectAccessible(page);
  await page.getByLabel("The tool's result").fill("forty-two");
  await button(page, "Send as the result").click();
  await region(page, "The run's question").getByText("forty-two").waitFor({ state: "detached" });
  await page.getByRole("link", { name: "Search" }).click();
  await page.getByLabel("Search all runs").fill("said: forty-two");
  await page.getByRole("link", { name: /The tool said/ }).waitFor();
});

test("a fork whose key is refused says so, and keeps its rounds", async ({ page }) => {
  await forkOnto(page, "fail");
  await textOf(page.getByRole("main")).toContain("Incorrect API key");
});

test("a price from the settings applies at once, and a wrong setting is explained", async ({
  page,
  sandbox,
}) => {
  await openTrace(page, sandbox, [
    {
      type: "model_call",
      agent: "a",
      model: "my-own",
      output: "hi",
      usage: { input_tokens: 1e6, output_tokens: 1e6 },
    },
  ]);
  await textOf(region(page, "Timeline")).toMatch(/Cost\s+–/);
  await page.getByRole("link", { name: "Settings" }).click();
  await saveEntry(page, "Set a price…", { Model: "my-own", Input: "2", Output: "3" });
  await page.getByRole("cell", { name: "my-own", exact: true }).waitFor();
  const Address = sandbox.env.OPENAI_BASE_URL.replace("//", "//me:secret@");
  await saveEntry(page, "Add a provider…", { Name: "mine", Address });
  await textOf(page.getByRole("alert")).toContain("may not hold a password");
  await expectAccessible(page);
  await page.goBack();
  await textOf(region(page, "Timeline")).toMatch(/Cost\s+\$5.00/);
});

test("a page without the token, or without its studio, says what to do", async ({
  page,
  sandbox,
}) => {
  await button(page, "Open the sample runs").waitFor();
  await page.evaluate("localStorage.clear()");
  await page.reload();
  await textOf(page.getByRole("main")).toContain("Open the whole address");
  await sandbox.stop();
  await textOf(page.getByRole("main")).toContain("Start Loopscope again");
});
