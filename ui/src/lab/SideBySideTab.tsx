import { Plus } from "lucide-react";
import { type ReactNode, useRef, useState } from "react";
import { failureOf } from "../api/client";
import { current, useAsk } from "../api/queries";
import type { LabCount, RunChoice, StripOrder } from "../api/types";
import { hasAny, useBrakeProblems } from "../brakes/problems";
import { type BrakeValues, filled } from "../brakes/values";
import { Caveats, Empty } from "../components/basics";
import { Button, Choice, TextButton } from "../components/controls";
import { Problem } from "../components/Loaded";
import { Pager } from "../components/Pager";
import { ConfigCard } from "./ConfigCard";
import { PopulationLine } from "./PopulationLine";
import { Strips } from "./Strips";
import { type Counted, COUNTS, letterOf, MOST_CONFIGS } from "./view";

const PAGE = 40;
const ORDERS: Record<StripOrder, string> = {
  longest: "Longest",
  lost: "Lost",
  saved: "Most saved",
  unjudged: "Without an outcome",
};

interface Props {
  choice: RunChoice;
  configs: BrakeValues[];
  onChange: (configs: BrakeValues[]) => void;
  /** The count whose runs are listed, unless all runs are. */
  counted: Counted | null;
  onList: (counted: Counted | null) => void;
}

export function SideBySideTab({ choice, configs, onChange, counted, onList }: Props): ReactNode {
  const [order, setOrder] = useState<StripOrder>("longest");
  const list = JSON.stringify([choice, order, counted]);
  const [page, setPage] = useState({ list, offset: 0 });
  const offset = page.list === list ? page.offset : 0;
  const problems = useBrakeProblems(configs);
  const answer = useAsk("/lab/compare", {
    choice,
    // One wrong value must not take the others' figures away.
    configs: configs.map((values, at) => (hasAny(problems[at]) ? {} : filled(values))),
    order,
    only: counted?.count,
    of_config: counted?.config,
    window: { offset, limit: PAGE },
  });
  // The editor stays up between a value being refused and its box saying why.
  const [last, setLast] = useState(answer.data);
  if (answer.data && answer.data !== last) setLast(answer.data);
  const result = current(answer)?.scores.length === configs.length ? answer.data : undefined;
  const strips = useRef<HTMLElement>(null);
  const open = (count: LabCount, config?: number): void => {
    onList({ count, config });
    strips.current?.scrollIntoView({ block: "nearest" });
  };
  const remove = (position: number): void => {
    onChange(configs.toSpliced(position, 1));
    // The letters have moved.
    if (counted?.config !== undefined) onList(null);
  };

  if (answer.error && !failureOf(answer.error, "configs")) return <Problem error={answer.error} />;
  if (!last) return <Empty>Reading the runs…</Empty>;
  if (last.population.runs === 0) return <Empty>No run meets these filters.</Empty>;
  return (
    <div className="stack">
      <div className="row">
        <PopulationLine population={last.population} onOpen={open} />
        <Button
          icon={Plus}
          disabled={configs.length >= MOST_CONFIGS}
          onClick={() => onChange([...configs, configs.at(-1) ?? {}])}
        >
          Add a configuration
        </Button>
      </div>
      <div className="lab-configs">
        {configs.map((values, position) => (
          <ConfigCard
            key={position}
            position={position}
            values={values}
            problems={problems[position] ?? {}}
            score={hasAny(problems[position]) ? undefined : result?.scores[position]}
            population={last.population}
            ranges={last.ranges}
            isStale={answer.isPlaceholderData}
            onChange={(next) => onChange(configs.map((old, at) => (at === position ? next : old)))}
            onRemove={configs.length > 1 ? () => remove(position) : null}
            onOpen={(count) => open(count, position)}
          />
        ))}
      </div>
      <Caveats of={last.caveats} />
      {result && !problems.some(hasAny) && (
        <section ref={strips} className="stack tight" aria-label="Where each run is cut">
          <div className="row">
            <h3 className="grow">Where each run is cut</h3>
            <span className="small muted">First:</span>
            <Choice label="Order" options={ORDERS} chosen={order} onChoose={setOrder} />
          </div>
          {counted && (
            <p className="note accent" role="status">
              Only {COUNTS[counted.count]}
              {counted.config !== undefined && ` by ${letterOf(counted.config)}`}:{" "}
              {result.strip_count} of {result.population.runs}.{" "}
              <TextButton look="underlined" onClick={() => onList(null)}>
                Show all
              </TextButton>
            </p>
          )}
          <Strips strips={result.strips} configs={configs} mostRounds={result.most_rounds} />
          <Pager
            offset={offset}
            size={PAGE}
            total={result.strip_count}
            onChange={(offset) => setPage({ list, offset })}
          />
        </section>
      )}
    </div>
  );
}
