// The type checker is the test here: it fails on each `@ts-expect-error` that finds no error.

import { afterEach, expect, expectTypeOf, test, vi } from "vitest";
import { send } from "./client";
import { apiQuery } from "./queries";
import { apiPath } from "./routes";
import type { StepDetail } from "./types";

afterEach(() => vi.unstubAllGlobals());

test("a request goes to its filled path, with its parameters and its body", async () => {
  const fetch = vi.fn<typeof globalThis.fetch>(async () => new Response("{}"));
  vi.stubGlobal("fetch", fetch);
  vi.stubGlobal("localStorage", { getItem: () => "token" });
  const step = await send("GET", apiPath("/runs/{id}/steps/{step}", "a/{b} $&", 3));
  expectTypeOf(step).toEqualTypeOf<StepDetail>();
  await send("POST", "/compare", { query: { limit: 0, offset: null }, body: { runs: ["a"] } });
  expect(fetch.mock.calls.map(([url, init]) => [init?.method, url, init?.body])).toEqual([
    ["GET", "/api/runs/a%2F%7Bb%7D%20%24%26/steps/3", undefined],
    ["POST", "/api/compare?limit=0", '{"runs":["a"]}'],
  ]);
});

export function wrongCalls(): void {
  // @ts-expect-error There is no such route.
  apiQuery("/run");
  // @ts-expect-error Its place is not filled.
  apiQuery("/runs/{id}");
  // @ts-expect-error A step is a number.
  apiPath("/runs/{id}/steps/{step}", "a", "b");
  // @ts-expect-error The route has no such parameter.
  apiQuery("/runs", { limits: 1 });
  // @ts-expect-error The route has no parameters.
  apiQuery("/info", { limit: 1 });
  // @ts-expect-error A search needs `q`.
  apiQuery("/search");
  // @ts-expect-error The route does not take this method.
  void send("PUT", "/runs");
  // @ts-expect-error The route needs a body.
  void send("POST", "/import");
  // @ts-expect-error That is another route's body.
  void send("POST", "/import", { body: { path: "/logs" } });
  // @ts-expect-error That is another route's answer.
  void send("GET", "/info").then((answer: StepDetail) => answer);
}
