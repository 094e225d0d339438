import { QueryClient, QueryObserver } from "@tanstack/react-query";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { pause, refresh } from "./refresh";

beforeEach(() => void vi.useFakeTimers({ toFake: ["setTimeout", "performance"] }));
afterEach(() => void vi.useRealTimers());

/** Shows an answer that takes `millis`, and lists the revisions that it was given. */
function show(client: QueryClient, store: { revision: number; wait?: number }, millis: number) {
  const answers: number[] = [];
  const queryFn = async () => {
    const { revision } = store;
    await pause(millis + (store.wait ?? 0));
    answers.push(revision);
    return revision;
  };
  new QueryObserver(client, { queryKey: [millis], queryFn }).subscribe(() => undefined);
  return answers;
}

test("a slow answer is renewed seldom, holds up no quick one, and ends up current", async () => {
  const [client, store] = [new QueryClient(), { revision: 0 }];
  const [quick, slow] = [show(client, store, 10), show(client, store, 2000)];
  await vi.advanceTimersByTimeAsync(2000);
  while (store.revision < 40) {
    store.revision += 1;
    refresh(client, () => true);
    await vi.advanceTimersByTimeAsync(250);
    expect(quick.at(-1)).toBe(store.revision);
  }
  await vi.advanceTimersByTimeAsync(60_000);
  expect(slow).toHaveLength(4);
  expect(slow.at(-1)).toBe(40);
});

test("an answer that was on its way at the change is asked for again", async () => {
  const [client, store] = [new QueryClient(), { revision: 0 }];
  const answers = show(client, store, 50);
  store.revision = 1;
  refresh(client, () => true);
  await vi.advanceTimersByTimeAsync(1000);
  expect(answers).toEqual([0, 1]);
});

test("a quick answer that had to wait once does not rest for it", async () => {
  const [client, store] = [new QueryClient(), { revision: 0, wait: 0 }];
  const answers = show(client, store, 10);
  for (const wait of [0, 800, 0]) {
    await vi.advanceTimersByTimeAsync(1000);
    Object.assign(store, { revision: store.revision + 1, wait });
    refresh(client, () => true);
  }
  await vi.advanceTimersByTimeAsync(50);
  expect(answers).toEqual([0, 1, 2, 3]);
});
