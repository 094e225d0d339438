// The fork dialog for an imported session of a coding agent. A script stands in for its program.

import { mkdirSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { expect } from "vitest";
import { test as base, button, expectAccessible, openTrace, textOf } from "./browser";

// It notes its arguments and the file as it finds it.
const PROGRAM = '#!/bin/sh\necho "$* $(cat a.py)" > found.txt\n';

const test = base.extend({
  sandbox: async ({ sandbox }, provide) => {
    for (const folder of ["bin", "app"]) mkdirSync(join(sandbox.folder, folder));
    writeFileSync(join(sandbox.folder, "bin/claude"), PROGRAM, { mode: 0o755 });
    writeFileSync(join(sandbox.folder, "app/a.py"), "three\n");
    sandbox.env.PATH = join(sandbox.folder, "bin") + delimiter + sandbox.env.PATH;
    await provide(sandbox);
  },
});

function log(cwd) {
  const edit = (id, old_string, new_string) => {
    const input = { file_path: "a.py", old_string, new_string };
    const content = [{ type: "tool_use", id, name: "Edit", input }];
    return [
      { role: "assistant", id, model: "claude-haiku-4-5", content },
      { role: "user", content: [{ type: "tool_result", tool_use_id: id, content: "Updated." }] },
    ];
  };
  const task = { role: "user", content: "Count on." };
  return [task, ...edit("a", "one", "two"), ...edit("b", "two", "three")].map((message, at) => ({
    type: message.role,
    message,
    cwd,
    sessionId: "session",
    uuid: `u${at}`,
    parentUuid: at > 0 ? `u${at - 1}` : null,
  }));
}

test("the agent's own program is the first offer, and starts with what the user allows", async ({
  page,
  sandbox,
}) => {
  await openTrace(page, sandbox, log(join(sandbox.folder, "app")));
  await page.getByRole("button", { name: /^Fork at/ }).click();
  const dialog = page.getByRole("dialog");
  await textOf(dialog).toContain("The agent's own program goes on");
  await button(dialog, "The trace alone").click();
  await textOf(dialog).toContain("Tools are answered from the recording");
  await button(dialog, "Claude Code itself").click();

  await page.getByLabel("The project's folder").fill(join(sandbox.folder, "gone"));
  await textOf(dialog).toContain("gone on this machine");
  expect(await button(dialog, "Start the fork").isDisabled()).toBe(true);
  await page.getByLabel("The project's folder").fill("");
  await page.getByLabel("Keep up to round").fill("1");
  await textOf(dialog).toContain("as it was after round 1");
  await button(dialog, "Try: Let Claude Code edit files and run commands").click();
  await textOf(dialog).toContain("--model=claude-haiku-4-5' --allowedTools");
  await expectAccessible(page);

  await dialog.getByText("Name, longest reply and check").click();
  await page.getByLabel("A shell command").fill("grep 'Bash,Edit,Write two' found.txt");
  await textOf(dialog).toContain("decides the outcome: grep");
  await button(dialog, "Start the fork").click();
  await page.waitForURL(/compare/);
  await textOf(page.getByRole("main")).toMatch(/succeeded/i);
});
