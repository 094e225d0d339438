import { readFileSync, writeFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { expect } from "vitest";
import { button, expectAccessible, openTrace, saveEntry, test, textOf } from "./browser";

const MEANWHILE = `# Written by hand.
[providers.theirs]
base_url = "http://127.0.0.1:1/theirs"

[prices."org/theirs"]
input = 7
output = 8
`;

test("a new provider or price keeps those added meanwhile, and replaces one only when told", async ({
  page,
  sandbox,
}) => {
  await page.getByRole("link", { name: "Settings" }).click();
  await button(page, "Add a provider…").waitFor();
  const path = join(sandbox.env.LOOPSCOPE_HOME, "config.toml");
  const config = () => readFileSync(path, "utf8");
  const addProvider = (Name) =>
    saveEntry(page, "Add a provider…", { Name, Address: "http://127.0.0.1:1/mine" });
  const setPrice = (Model) => saveEntry(page, "Set a price…", { Model, Input: "2", Output: "3" });

  writeFileSync(path, MEANWHILE);
  await addProvider("mine");
  await page.getByRole("cell", { name: "mine", exact: true }).waitFor();
  writeFileSync(path, `${config()}\n[prices.later]\ninput = 1\noutput = 1\n`);
  await setPrice("my-own");
  await page.getByRole("cell", { name: "my-own", exact: true }).waitFor();
  for (const kept of ["# Written by hand.", "1/theirs", "input = 7", "[prices.later]"])
    expect(config()).toContain(kept);

  await addProvider("theirs");
  await textOf(page.getByRole("alert")).toContain("There is already a provider theirs");
  await expectAccessible(page);
  await button(page, "Cancel").click();
  await setPrice("org/theirs");
  await textOf(page.getByRole("alert")).toContain("There is already a price");
  expect(config()).toContain("input = 7");
  await button(page, "Replace it").click();
  await expect.poll(config).not.toContain("input = 7");
  await button(page, "Remove mine").click();
  await expect.poll(config).not.toContain("1/mine");
  expect(config()).toContain("1/theirs");
});

test("a saved report has no secret unless the user asks for it", async ({ page, sandbox }) => {
  await openTrace(page, sandbox, [
    { type: "run", task: "Log in with hunter2." },
    { type: "tool_call", agent: "a", tool: "login", args: { password: "hunter2" }, result: "ok" },
  ]);
  const save = async (change) => {
    await button(page, "Save a report or an export…").click();
    await change();
    const saved = page.waitForEvent("download");
    await button(page, "Save").click();
    return readFile(await (await saved).path(), "utf8");
  };
  const untick = (label) => () => page.getByLabel(label).uncheck();
  expect(await save(async () => {})).not.toContain("hunter2");
  expect(await save(untick("Hide e-mail addresses too"))).not.toContain("hunter2");
  expect(await save(untick("Hide keys and passwords"))).toContain("hunter2");
});

test("providers of Gemini's and Azure's APIs can be added, and answer", async ({
  page,
  sandbox,
}) => {
  await page.getByRole("link", { name: "Settings" }).click();
  for (const api of ["gemini", "azure", "azure-responses"]) {
    const Address = sandbox.env.ANTHROPIC_BASE_URL;
    await saveEntry(page, "Add a provider…", { Name: `my-${api}`, Address, "Its API": api });
    await page.getByTitle(`Ask my-${api} for its models`).click();
    await page.getByText(`my-${api} answers`).waitFor();
    const config = readFileSync(join(sandbox.env.LOOPSCOPE_HOME, "config.toml"), "utf8");
    expect(config).toContain(`api = "${api}"`);
  }
});
