import react from "@vitejs/plugin-react";
import { defineConfig } from "vitest/config";

const endToEnd = {
  testTimeout: 120_000,
  hookTimeout: 120_000,
  expect: { poll: { timeout: 30_000 } },
};

export default defineConfig({
  plugins: [react()],
  // The content security policy allows fonts from the studio only, so none may be inlined.
  build: { assetsInlineLimit: 0, chunkSizeWarningLimit: 1000 },
  test: {
    projects: [
      { test: { name: "unit", include: ["src/**/*.test.{ts,tsx}"] } },
      { test: { name: "browser", include: ["tests/*.browser.test.ts"], ...endToEnd } },
      { test: { name: "window", include: ["tests/window.test.ts"], ...endToEnd } },
    ],
  },
});
