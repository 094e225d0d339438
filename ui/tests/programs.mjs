// The built programs, started on a data folder of their own and out of reach of any real provider.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

export const ROOT = resolve(import.meta.dirname, "../..");

export function program(name, profile = "debug") {
  const file = process.platform === "win32" ? `${name}.exe` : name;
  const path = resolve(ROOT, process.env.CARGO_TARGET_DIR ?? "target", profile, file);
  if (!existsSync(path)) throw new Error(`${path} is not built. Run scripts/test.`);
  return path;
}

export class Sandbox {
  folder = mkdtempSync(join(tmpdir(), "loopscope-ui-"));
  children = [];
  env = {
    ...Object.fromEntries(
      ["PATH", "SYSTEMROOT", "DISPLAY", "XAUTHORITY"].flatMap((name) =>
        process.env[name] ? [[name, process.env[name]]] : [],
      ),
    ),
    HOME: this.folder,
    LOOPSCOPE_HOME: join(this.folder, "home"),
    LOOPSCOPE_OTLP_PORT: "0",
  };

  /** With `group`, whatever the program starts is stopped with it. That needs Unix. */
  spawn(path, args = [], { stderr = "inherit", group = false } = {}) {
    const stdio = ["ignore", "pipe", "pipe"];
    const child = spawn(path, args, { env: this.env, stdio, detached: group });
    child.stderr.on("data", (text) => stderr === "inherit" && process.stderr.write(text));
    this.children.push({ child, group });
    return child;
  }

  /** Starts a server, and returns the address that it prints. */
  async serve(path, args, stderr) {
    for await (const line of createInterface(this.spawn(path, args, { stderr }).stdout))
      return line;
    throw new Error(`${path} ended without an address`);
  }

  /** Points every provider that needs no key at the scripted models. */
  async scriptModels() {
    const address = await this.serve(program("scripted-model"));
    for (const provider of ["OPENAI", "OLLAMA", "LLAMACPP", "VLLM"])
      this.env[`${provider}_BASE_URL`] = `${address}/v1`;
    this.env.ANTHROPIC_BASE_URL = address;
  }

  studio(profile) {
    return this.serve(program("loopscope", profile), ["serve"], "ignore");
  }

  async stop() {
    const running = this.children
      .splice(0)
      .filter(({ child }) => child.exitCode === null && child.signalCode === null);
    for (const { child, group } of running) {
      if (group) process.kill(-child.pid, "SIGKILL");
      else child.kill();
    }
    // A group shares its leader's stderr, so after "close" none of it writes to the folder.
    await Promise.all(running.map(({ child }) => once(child, "close")));
  }

  async remove() {
    await this.stop();
    rmSync(this.folder, { recursive: true, force: true, maxRetries: 5 });
  }
}

export function launchChromium() {
  const candidates = ["chromium", "chromium-browser", "google-chrome"].flatMap((name) =>
    process.env.PATH.split(delimiter).map((folder) => join(folder, name)),
  );
  const executablePath = process.env.CHROMIUM ?? candidates.find(existsSync);
  if (!executablePath) throw new Error("No Chromium was found. Set CHROMIUM to its path.");
  return chromium.launch({ executablePath, args: ["--disable-quic"] });
}
