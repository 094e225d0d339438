import { send } from "../api/client";
import { apiPath } from "../api/routes";
import type { StepKind } from "../api/types";
import { type Command, useCommands } from "../lib/commands";
import { wholeNumber } from "../lib/route";
import { toast } from "../lib/toasts";
import { useRun } from "./context";
import { stepFilterIn } from "./stepFilter";

const JUMPS: [only: StepKind, noun: string, key: string][] = [
  ["errors", "error", "q"],
  ["edits", "edit", "u"],
  ["checks", "check", "y"],
];

/** Offers the keys that go to the next error, edit and check, and with Shift to the previous one. */
export function useJumps(): void {
  const { id, view, cursor, select } = useRun();
  const { agent } = stepFilterIn(view);
  async function jump(only: StepKind, noun: string, backwards: boolean): Promise<void> {
    // The address runs ahead of the cursor.
    const from = wholeNumber(view.get("step")) ?? cursor?.step ?? 0;
    const query = { agent, only, from, backwards };
    const step = await send("GET", apiPath("/runs/{id}/next", id), { query });
    if (step === null) toast(`${agent ?? "This run"} has no ${noun}.`);
    else select({ step });
  }
  useCommands(
    "Run",
    JUMPS.flatMap(([only, noun, key]) =>
      [false, true].map((backwards): Command => ({
        title: `${backwards ? "Previous" : "Next"} ${noun}`,
        keys: [backwards ? key.toUpperCase() : key],
        run: () => void jump(only, noun, backwards).catch((error: Error) => toast(error.message)),
      })),
    ),
  );
}
