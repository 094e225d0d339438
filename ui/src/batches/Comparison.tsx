import type { ReactNode } from "react";
import { Link } from "wouter";
import { useApi } from "../api/queries";
import type { BatchComparison, BatchSide, BatchVerdict, RunFilter } from "../api/types";
import { Badge, Caveats, Section, Sentence, type Tone } from "../components/basics";
import { costText, percent, plural } from "../lib/format";
import type { ViewChange } from "../lib/route";
import { CostTable } from "../patterns/CostTable";
import { patternsAddress } from "../runs/filter";
import { RunCount } from "../runs/RunCount";
import { FigureRow, FigureTable, points } from "./Figures";
import { Tasks } from "./Tasks";

const TONES: Record<BatchVerdict, Tone> = { better: "good", worse: "bad", unclear: "neutral" };

interface Props {
  comparison: BatchComparison;
  /** The filter that chooses a side's runs. */
  runsOf: (name: string) => RunFilter;
  view: URLSearchParams;
  change: (change: ViewChange) => void;
}

export function Comparison({ comparison, runsOf, view, change }: Props): ReactNode {
  const { a, b, verdict, tasks, patterns } = comparison;
  const names = [a.name, b.name];
  return (
    <>
      <section className="stack tight" aria-label="Verdict">
        <p className="answer">
          <Badge tone={TONES[verdict]}>{verdict}</Badge> <Sentence of={comparison.summary} />
        </p>
        <SideCounts side={a} filter={runsOf(a.name)} />
        <SideCounts side={b} filter={runsOf(b.name)} />
      </section>
      {tasks.length > 0 && (
        <div className="stack tight">
          <FigureTable label="Paired figures" heading="Mean over the tasks of both" names={names}>
            <FigureRow
              title="Success"
              figure={comparison.success_rate}
              show={percent}
              showChange={points}
              higherIsBetter
            />
            <FigureRow
              title="Cost per run"
              figure={comparison.cost_usd}
              show={(amount) => costText(amount, comparison.cost_basis)}
            />
            <FigureRow
              title="Rounds per run"
              figure={comparison.rounds}
              show={(rounds) => rounds.toFixed(1)}
            />
          </FigureTable>
          <p className="small muted">
            Ranges are 95% intervals. A difference is clear if its range leaves out zero.
            {comparison.cost_usd && ` Costs are ${comparison.cost_basis}.`}
          </p>
        </div>
      )}
      <Caveats of={comparison.notes} />
      <Tasks
        comparison={comparison}
        runsOf={runsOf}
        chosen={view.get("tasks")}
        onChoose={(tasks) => change({ tasks })}
      />
      {tasks.length > 0 && (
        <Section title="Patterns that came or went">
          {patterns.length === 0 ? (
            <p className="muted">None is clearly more common in one batch.</p>
          ) : (
            <FigureTable
              label="Patterns that came or went"
              heading="Share of the runs that have it"
              names={names}
            >
              {patterns.map(({ signature, title, rate }) => (
                <FigureRow
                  key={signature}
                  title={
                    <Link
                      href={patternsAddress(runsOf(rate.b > rate.a ? b.name : a.name), signature)}
                    >
                      <Sentence of={title} />
                    </Link>
                  }
                  figure={rate}
                  show={percent}
                  showChange={points}
                />
              ))}
            </FigureTable>
          )}
        </Section>
      )}
      <Section title="Where the money went">
        <CostTable splits={[a.costs, b.costs]} names={names} />
      </Section>
    </>
  );
}

function SideCounts({ side, filter }: { side: BatchSide; filter: RunFilter }): ReactNode {
  const { name, runs, failed, succeeded } = side;
  // The list shows forks, which a comparison leaves out unless there is nothing else.
  const listed = useApi("/runs", { ...filter, limit: 0 }).data?.total ?? runs;
  const counted = runs < listed ? { ...filter, is_fork: false } : filter;
  return (
    <div className="row wrap counts muted">
      <b className="clip">{name}</b>
      <RunCount count={runs} filter={counted}>
        {plural(runs, "run")}
      </RunCount>
      <span>
        <RunCount count={succeeded} filter={{ ...counted, outcome: "success" }}>
          {succeeded} succeeded
        </RunCount>
      </span>
      <span>
        <RunCount count={failed} filter={{ ...counted, outcome: "failure" }}>
          {failed} failed
        </RunCount>
      </span>
      <Link href={patternsAddress(filter)}>
        {failed + succeeded < runs ? "Its patterns, and set outcomes" : "Its patterns"}
      </Link>
    </div>
  );
}
