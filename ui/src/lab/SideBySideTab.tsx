import { Plus } from "lucide-react";
import { type ReactNode, useState } from "react";
import { useAsk } from "../api/queries";
import type { RunChoice, StripOrder } from "../api/types";
import { type BrakeValues, filled } from "../brakes/values";
import { Caveats, Empty } from "../components/basics";
import { Button, Choice } from "../components/controls";
import { Problem } from "../components/Loaded";
import { Pager } from "../components/Pager";
import { ConfigCard } from "./ConfigCard";
import { PopulationLine } from "./PopulationLine";
import { Strips } from "./Strips";
import { MOST_CONFIGS } from "./view";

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
}

export function SideBySideTab({ choice, configs, onChange }: Props): ReactNode {
  const [order, setOrder] = useState<StripOrder>("longest");
  const list = JSON.stringify([choice, order]);
  const [page, setPage] = useState({ list, offset: 0 });
  const offset = page.list === list ? page.offset : 0;
  const answer = useAsk("/lab/compare", {
    choice,
    configs: configs.map(filled),
    order,
    window: { offset, limit: PAGE },
  });
  // The sliders keep their ranges while a typed value is being refused.
  const [last, setLast] = useState(answer.data);
  if (answer.data && answer.data !== last) setLast(answer.data);
  const result = answer.data?.scores.length === configs.length ? answer.data : undefined;

  if (!last)
    return answer.error ? <Problem error={answer.error} /> : <Empty>Reading the runs…</Empty>;
  if (last.population.runs === 0) return <Empty>No run meets these filters.</Empty>;
  return (
    <div className="stack">
      <div className="row">
        <PopulationLine population={last.population} />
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
            score={result?.scores[position]}
            population={last.population}
            ranges={last.ranges}
            isStale={answer.isPlaceholderData}
            onChange={(next) => onChange(configs.map((old, at) => (at === position ? next : old)))}
            onRemove={
              configs.length > 1 ? () => onChange(configs.filter((_, at) => at !== position)) : null
            }
          />
        ))}
      </div>
      <Problem error={answer.error} />
      <Caveats of={last.caveats} />
      {result && (
        <section className="stack tight" aria-label="Where each run is cut">
          <div className="row">
            <h3 className="grow">Where each run is cut</h3>
            <span className="small muted">First:</span>
            <Choice label="Order" options={ORDERS} chosen={order} onChoose={setOrder} />
          </div>
          <Strips strips={result.strips} configs={configs} mostRounds={result.most_rounds} />
          <Pager
            offset={offset}
            size={PAGE}
            total={result.population.runs}
            onChange={(offset) => setPage({ list, offset })}
          />
        </section>
      )}
    </div>
  );
}
