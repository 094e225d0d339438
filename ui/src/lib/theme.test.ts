import { afterEach, expect, test, vi } from "vitest";

vi.mock("react", () => ({ useSyncExternalStore: (_subscribe, snapshot) => snapshot() }));
afterEach(() => vi.unstubAllGlobals());

/** As in Chromium, a frame announces a change only if nobody has read the new value yet. */
class MediaQuery extends EventTarget {
  actual = false;
  lastRead = false;

  get matches() {
    this.lastRead = this.actual;
    return this.actual;
  }

  drawFrame() {
    if (this.lastRead === this.actual) return;
    this.dispatchEvent(Object.assign(new Event("change"), { matches: this.matches }));
  }
}

test("the page follows the system's theme when a render falls within the change", async () => {
  const system = new MediaQuery();
  const dataset = {};
  vi.stubGlobal("matchMedia", () => system);
  vi.stubGlobal("document", { cookie: "", documentElement: { dataset } });
  const theme = await import("./theme");
  theme.followTheme();
  expect(dataset.theme).toBe("light");

  system.actual = true;
  theme.useTheme();
  system.drawFrame();

  expect(dataset.theme).toBe("dark");
  expect(theme.useTheme()).toBe("dark");
});
