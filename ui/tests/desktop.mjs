// The real window, driven through tauri-driver. It needs a display, such as Xvfb's.

import { execFile } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:net";
import { join } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import { promisify } from "node:util";
import { program } from "./programs.mjs";

const PATIENCE_MS = 60_000;

const run = promisify(execFile);

async function freePorts(count) {
  const servers = Array.from({ length: count }, () => createServer().listen(0, "127.0.0.1"));
  await Promise.all(servers.map((server) => once(server, "listening")));
  const ports = servers.map((server) => String(server.address().port));
  await Promise.all(servers.map((server) => once(server.close(), "close")));
  return ports;
}

async function retry(attempt) {
  for (const deadline = Date.now() + PATIENCE_MS; ; await pause(200)) {
    try {
      return await attempt();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

/** Drags `path` onto the window as a file manager would: with the mouse, through X11's protocol. */
export async function dropFromOutside(sandbox, path, whileHovering) {
  const mouse = (...moves) => run("xdotool", moves.map(String));
  await sandbox.serve(
    "/usr/bin/python3",
    [join(import.meta.dirname, "drag-source.py"), path],
    "ignore",
  );
  await mouse("mousemove", 50, 50, "sleep", 0.3, "mousedown", 1);
  for (const to of [70, 90, 200, 400, 410]) await mouse("mousemove", to, to, "sleep", 0.3);
  await whileHovering();
  await mouse("mouseup", 1);
}

export async function openWindow(sandbox) {
  const [port, nativePort] = await freePorts(2);
  const ports = ["--port", port, "--native-port", nativePort];
  // The driver does not stop the window or WebKit's helpers when it ends.
  sandbox.spawn("tauri-driver", ports, { stderr: "ignore", group: true }).stdout.resume();
  async function call(method, path, body) {
    const response = await fetch(`http://127.0.0.1:${port}${path}`, {
      method,
      body: body && JSON.stringify(body),
    });
    const { value } = await response.json();
    if (!response.ok)
      throw new Error(`${path} ${JSON.stringify(body)}: ${value.error} ${value.message}`);
    return value;
  }
  await retry(() => call("GET", "/status"));
  const capabilities = {
    alwaysMatch: { "tauri:options": { application: program("loopscope-desktop") } },
  };
  const session = `/session/${(await call("POST", "/session", { capabilities })).sessionId}`;

  async function element(xpath) {
    const found = await call("POST", `${session}/element`, { using: "xpath", value: xpath });
    return `${session}/element/${Object.values(found)[0]}`;
  }
  const script = (source, ...args) =>
    call("POST", `${session}/execute/sync`, { script: source, args });
  const click = (xpath) => retry(async () => call("POST", `${await element(xpath)}/click`, {}));
  return {
    script,
    click,
    /** Clicks the link or the enabled button whose text begins so. */
    press: (text) =>
      click(
        `//*[self::a or self::button][not(@disabled)][starts-with(normalize-space(), "${text}")]`,
      ),
    /** Replaces a field's text. */
    type: (xpath, text) =>
      retry(async () => {
        const field = await element(xpath);
        await script(
          "const field = document.evaluate(arguments[0], document).iterateNext(); field.focus(); field.select(); document.execCommand('delete')",
          xpath,
        );
        await call("POST", `${field}/value`, { text });
      }),
    key: (value) =>
      call("POST", `${session}/actions`, {
        actions: [
          {
            type: "key",
            id: "keys",
            actions: [
              { type: "keyDown", value },
              { type: "keyUp", value },
            ],
          },
        ],
      }),
    text: (selector) =>
      script(
        "return [...document.querySelectorAll(arguments[0])].map((it) => it.innerText).join(' ')",
        selector,
      ),
    screenshot: async () => Buffer.from(await call("GET", `${session}/screenshot`), "base64"),
  };
}
