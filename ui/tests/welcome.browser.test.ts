// The first screen, and the way to it from the command.

import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect } from "vitest";
import { button, expectAccessible, jsonLines, region, test, textOf } from "./browser";
import { program, ROOT } from "./programs.mjs";

function write(path: string, text: string, mode?: number): void {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text, { mode });
}

test("the first screen offers the agents' logs, and reads them when asked", async ({
  page,
  sandbox,
}) => {
  const logs = region(page, "Logs on this machine");
  await button(page, "Open the sample runs").waitFor();
  expect(await logs.count()).toBe(0);

  const reply = { id: "m1", role: "assistant", content: "Done." };
  write(
    join(sandbox.folder, ".claude/projects/app/s.jsonl"),
    jsonLines([
      { type: "user", uuid: "1", sessionId: "s", message: { role: "user", content: "Tidy up." } },
      { type: "assistant", uuid: "2", parentUuid: "1", sessionId: "s", message: reply },
    ]),
  );
  mkdirSync(join(sandbox.folder, ".codex/sessions"), { recursive: true });
  await page.reload();
  await textOf(logs).toMatch(/Claude Code.*projects.*Codex.*sessions/s);
  await expectAccessible(page);

  await button(logs, "Watch it: Codex").click();
  await textOf(logs).toMatch(/Claude Code.*No run has been read yet.*sessions/s);
  await button(logs, "Watch it: Claude Code").click();
  await page.getByRole("link", { name: "Tidy up." }).waitFor();
});

// Only on Linux is the browser started by a program on the path, which a test can replace.
test.runIf(process.platform === "linux")(
  "the address that `loopscope open` gives the browser shows the run",
  async ({ page, sandbox }) => {
    const noted = join(sandbox.folder, "opened");
    write(join(sandbox.folder, "bin/xdg-open"), `#!/bin/sh\necho "$1" >"${noted}"\n`, 0o755);
    Object.assign(sandbox.env, { PATH: join(sandbox.folder, "bin"), DISPLAY: ":none" });
    const trace = join(ROOT, "sample-traces/checkout-spin.jsonl");
    await sandbox.serve(program("loopscope"), ["open", trace], "ignore");
    const address = (): string => (existsSync(noted) ? readFileSync(noted, "utf8") : "");
    await expect.poll(address).toContain("\n");

    const tab = await page.context().browser().newPage();
    await tab.goto(address().trim());
    await tab.locator("[data-step]").first().waitFor();
    expect(new URL(tab.url())).toMatchObject({ pathname: "/runs/sample-checkout-spin", hash: "" });
    await tab.close();
  },
);
