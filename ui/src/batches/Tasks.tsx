// The tasks of two batches, by how their outcome changed.

import { type ReactNode, useState } from "react";
import { Link } from "wouter";
import type { BatchComparison, RunFilter, TaskPair, TaskSide } from "../api/types";
import { Badge } from "../components/basics";
import { Choice } from "../components/controls";
import { Pager } from "../components/Pager";
import { useCommands } from "../lib/commands";
import { costText } from "../lib/format";
import { compareAddress } from "../lib/route";
import { listAddress } from "../runs/filter";

const PAGE = 15;
const KINDS = ["lost", "gained", "unchanged", "unjudged", "only_in_a", "only_in_b"] as const;

type Kind = (typeof KINDS)[number];

interface Props {
  comparison: BatchComparison;
  runsOf: (name: string) => RunFilter;
  chosen: string | null;
  onChoose: (kind: Kind) => void;
}

export function Tasks({ comparison, runsOf, chosen, onChoose }: Props): ReactNode {
  const { a, b } = comparison;
  const kinds = KINDS.filter((kind) => comparison[kind].length > 0);
  const kind = kinds.find((kind) => kind === chosen) ?? kinds[0];
  if (!kind) return null;
  const words: Record<Kind, string> = {
    lost: "lost",
    gained: "gained",
    unchanged: "unchanged",
    unjudged: "without an outcome",
    only_in_a: "only in the baseline",
    only_in_b: "only in the candidate",
  };
  const options = Object.fromEntries(
    kinds.map((kind) => [kind, `${comparison[kind].length} ${words[kind]}`]),
  );
  return (
    <section className="stack tight" aria-label="Tasks">
      <div className="row wrap">
        <h3>Tasks</h3>
        <Choice<Kind> label="Which tasks" options={options} chosen={kind} onChoose={onChoose} />
      </div>
      <TaskTable
        key={JSON.stringify([kind, a.name, b.name, comparison[kind].length])}
        comparison={comparison}
        runsOf={runsOf}
        kind={kind}
      />
    </section>
  );
}

function TaskTable({
  comparison,
  runsOf,
  kind,
}: Pick<Props, "comparison" | "runsOf"> & { kind: Kind }): ReactNode {
  const [offset, setOffset] = useState(0);
  const pairs = new Map(comparison.tasks.map((pair) => [pair.task, pair]));
  const names = comparison[kind];
  const move = (by: number): void => {
    const links = [...document.querySelectorAll<HTMLElement>(".tasks a.task")];
    links[links.indexOf(document.activeElement as HTMLElement) + by]?.focus();
  };
  useCommands("Batches", [
    { title: "Next task", keys: ["j"], run: () => move(1) },
    { title: "Previous task", keys: ["k"], run: () => move(-1) },
  ]);
  const addressOf = (task: string, pair: TaskPair | undefined): string =>
    pair
      ? compareAddress([pair.a.example, pair.b.example])
      : listAddress({ ...runsOf(comparison[kind === "only_in_a" ? "a" : "b"].name), task });
  return (
    <>
      <table className="figures tasks">
        <thead>
          <tr>
            <th>Task</th>
            {[comparison.a, comparison.b].map(({ name }, position) => (
              <th key={position} className="clip trials" title={name}>
                {name}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {names.slice(offset, offset + PAGE).map((task) => {
            const pair = pairs.get(task);
            return (
              <tr key={task}>
                <td className="clip">
                  <Link
                    className="task clip"
                    title={pair ? `Open a run of each side by side: ${task}` : task}
                    href={addressOf(task, pair)}
                  >
                    {task}
                  </Link>
                </td>
                {[pair?.a, pair?.b].map((side, position) => (
                  <td key={position} className="clip">
                    {side && <Trials side={side} comparison={comparison} />}
                  </td>
                ))}
              </tr>
            );
          })}
        </tbody>
      </table>
      <Pager offset={offset} size={PAGE} total={names.length} onChange={setOffset} />
    </>
  );
}

function Trials({ side, comparison }: { side: TaskSide; comparison: BatchComparison }): ReactNode {
  const { failed, succeeded, rounds, cost_usd: cost } = side;
  const judged = failed + succeeded;
  const tone = judged === 0 ? "neutral" : failed === 0 ? "good" : succeeded === 0 ? "bad" : "warn";
  const single = failed > 0 ? "failed" : "succeeded";
  return (
    <>
      <Badge tone={tone}>
        {judged === 0
          ? "no outcome"
          : judged === 1
            ? single
            : `${succeeded} of ${judged} succeeded`}
      </Badge>{" "}
      <span className="small muted">
        {Number(rounds.toFixed(1))} {rounds === 1 ? "round" : "rounds"}
        {cost !== null && ` · ${costText(cost, comparison.cost_basis)}`}
      </span>
    </>
  );
}
