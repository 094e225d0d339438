// What goes wrong across many runs, and whether it goes with failure.

import "./patterns.css";

import type { ReactNode } from "react";
import { useApi, useAsk } from "../api/queries";
import type { PatternReport, PatternRequest, RunFilter } from "../api/types";
import { Caveats, Section, Sentence } from "../components/basics";
import { Loaded } from "../components/Loaded";
import { OutcomesButton } from "../lab/OutcomesButton";
import { plural } from "../lib/format";
import { useTitle } from "../lib/hooks";
import { useView } from "../lib/route";
import { useRunFilter } from "../runs/filter";
import { Filters } from "../runs/Filters";
import { NoRuns } from "../runs/NoRuns";
import { RunCount } from "../runs/RunCount";
import { patternOffers } from "../share/offers";
import { SaveButton } from "../share/ShareButton";
import { CostTable } from "./CostTable";
import { OwnQuestion, questionIn } from "./OwnQuestion";
import { PatternTable } from "./PatternTable";

export function PatternsPage(): ReactNode {
  const [view, change] = useView();
  const filter = useRunFilter(view);
  const all = useApi("/runs", { limit: 0 }).data;
  const listed = useApi("/runs", { ...filter, limit: 0 });
  const request: PatternRequest = { choice: { filter } };
  const hasRuns = Boolean(listed.data?.total);
  const plain = useAsk(hasRuns ? "/patterns" : null, request);
  // A question that cannot be asked must not take the other patterns with it, so it goes apart.
  const ask = questionIn(view);
  const asked = useAsk(hasRuns && ask ? "/patterns" : null, { ...request, ask });
  const opinion = asked.isPlaceholderData ? undefined : asked.data?.judge;
  const isAnswered = Boolean(ask && opinion?.reused);
  const found = isAnswered ? asked : plain;
  useTitle("Patterns");

  const body = (report: PatternReport, total: number): ReactNode => {
    // The list shows forks, which the report leaves out unless there is nothing else.
    const counted = report.runs < total ? { ...filter, is_fork: false } : filter;
    return (
      <div className="scroll">
        <div className="stack across-runs" aria-busy={found.isPlaceholderData}>
          <Answer report={report} filter={counted} />
          <PatternTable
            report={report}
            filter={counted}
            open={view.get("open")}
            onOpen={(open) => change({ open })}
          />
          <Caveats of={report.notes} />
          <div className="halves">
            <Section title="Where the money went">
              <CostTable splits={[report.costs]} />
            </Section>
            <div className="stack">
              <FailureReasons report={report} filter={counted} />
              <OwnQuestion request={request} priced={asked} view={view} change={change} />
            </div>
          </div>
        </div>
      </div>
    );
  };
  return (
    <>
      <header className="toolbar">
        <h1>Patterns</h1>
        <span className="grow muted clip">What goes wrong across these runs.</span>
        {hasRuns && (
          <>
            <OutcomesButton filter={filter} />
            <SaveButton
              subject="these patterns"
              name={`patterns-${filter.batch ?? "of-runs"}`}
              offers={patternOffers(isAnswered ? { ...request, ask } : request)}
            />
          </>
        )}
      </header>
      {all && <Filters view={view} change={change} facets={all.facets} />}
      <Loaded query={listed}>
        {({ total, stored }) =>
          total === 0 ? (
            <NoRuns stored={stored} change={change} />
          ) : (
            <Loaded query={found}>{(report) => body(report, total)}</Loaded>
          )
        }
      </Loaded>
    </>
  );
}

interface Counted {
  report: PatternReport;
  /** Chooses the report's runs. */
  filter: RunFilter;
}

function Answer({ report, filter }: Counted): ReactNode {
  const { runs, tasks, failed, succeeded, unjudged } = report;
  const outcomes = [
    ["failure", failed, "failed"],
    ["success", succeeded, "succeeded"],
    ["unjudged", unjudged, "without an outcome"],
  ] as const;
  return (
    <section className="stack tight" aria-label="Answer">
      <p className="answer">
        <Sentence of={report.summary} />
      </p>
      <div className="row wrap counts muted">
        <RunCount count={runs} filter={filter}>
          {plural(runs, "run")} of {plural(tasks, "task")}
        </RunCount>
        {outcomes.map(
          ([outcome, count, word]) =>
            count > 0 && (
              <RunCount key={outcome} count={count} filter={{ ...filter, outcome }}>
                {count.toLocaleString("en")} {word}
              </RunCount>
            ),
        )}
      </div>
    </section>
  );
}

function FailureReasons({ report, filter }: Counted): ReactNode {
  return (
    report.failure_reasons.length > 0 && (
      <Section title="How the failures ended">
        <table className="figures">
          <tbody>
            {report.failure_reasons.map(({ reason, runs }, position) => (
              <tr key={position}>
                <td className="plain">{reason}</td>
                <td className="right number">
                  <RunCount count={runs} filter={{ ...filter, outcome: "failure", reason }}>
                    {plural(runs, "run")}
                  </RunCount>
                </td>
              </tr>
            ))}
          </tbody>
        </table>
      </Section>
    )
  );
}
