// Traces that several tests open.

import { button, openTrace } from "./browser";

/** A run of one message. `header` adds to its `run` line. */
export const runOf = (run, header = {}) => [
  { type: "run", run, name: run, ...header },
  { type: "message", run, agent: "ann", payload: "hello" },
];

/** A run that changes its draft for `working` rounds and then stalls, at ten cents a round. */
export function trial(run, task, working, stalled, end) {
  const rounds = Array.from({ length: working + stalled }, (_, at) => [
    { type: "model_call", agent: "maker", output: "", cost_usd: 0.1 },
    { type: "state_write", key: "draft", value: Math.min(at + 1, working) },
  ]);
  const lines = [{ type: "run", name: run, task }, ...rounds.flat(), { type: "end", ...end }];
  return lines.map((line) => ({ ...line, run }));
}

/** Opens the lab on twelve tasks, each with a success of 8 rounds and a failure that stalls. */
export async function openLab(page, sandbox, basis = "verified") {
  const trials = Array.from({ length: 12 }, (_, task) => [
    ...trial(`good-${task}`, `task ${task}`, 8, 0, { status: "succeeded", basis }),
    ...trial(`spin-${task}`, `task ${task}`, 2, 10, { status: "failed" }),
  ]);
  await openTrace(page, sandbox, trials.flat());
  await page.getByRole("link", { name: "good-11" }).waitFor();
  await page.getByRole("link", { name: "Brake lab" }).click();
}

/** Opens the samples, and the fork dialog of the loop that stalls. */
export async function openLoopFork(page) {
  await button(page, "Open the sample runs").click();
  await page.getByRole("button", { name: /^Fork at/ }).click();
  await page.getByRole("button", { name: /^Try:/ }).first().waitFor();
  return page.getByRole("dialog");
}

const shell = (agent, command, code, output) => [
  { type: "model_call", agent, model: "gpt-4o", output: "On with the cart." },
  {
    type: "tool_call",
    agent,
    tool: "bash",
    args: { command },
    result: `<returncode>${code}</returncode>\n<output>\n${output}\n</output>`,
  },
];

/** The calls of a coding run, with their answers wrapped as mini-swe-agent does. */
export const codingSteps = (agent) => [
  ...shell(agent, "cat cart.py", 0, "def total(prices): return max(prices)"),
  ...shell(agent, "python repro.py", 2, "python: can't open file 'repro.py'"),
  ...shell(agent, "sed -i 's/max/sum/' cart.py", 0, ""),
  ...shell(agent, "pytest", 0, "===== 5 passed in 0.02s ====="),
  ...shell(agent, "sed -i 's/1.0/1.1/' version.py && pytest", 0, "===== 5 passed in 0.02s ====="),
];
