import { ChevronDown, ChevronRight } from "lucide-react";
import { Fragment, type ReactNode, useState } from "react";
import type { CountedAs, Interval, Pattern, PatternReport, RunFilter } from "../api/types";
import { Badge, Sentence, Swatch } from "../components/basics";
import { TextButton } from "../components/controls";
import { Cost } from "../components/Cost";
import { useCommands } from "../lib/commands";
import { percent, rangeText, UNKNOWN } from "../lib/format";
import { RunCount } from "../runs/RunCount";
import { PatternDetail, runsWith } from "./PatternDetail";

const FIRST_ROWS = 12;

interface Props {
  report: PatternReport;
  /** Chooses the report's runs. */
  filter: RunFilter;
  /** The signature of the pattern whose examples show. */
  open: string | null;
  onOpen: (signature: string | null) => void;
}

export function PatternTable({ report, filter, open, onOpen }: Props): ReactNode {
  const { patterns, failed, succeeded } = report;
  const [showsAll, setShowsAll] = useState(false);
  const position = patterns.findIndex(({ signature }) => signature === open);
  const move = (by: number): void => onOpen(patterns[position + by]?.signature ?? open);
  useCommands("Patterns", [
    { title: "Next pattern", keys: ["j"], run: () => move(1) },
    { title: "Previous pattern", keys: ["k"], run: () => move(-1) },
    position >= 0 && { title: "Close the pattern", keys: ["Escape"], run: () => onOpen(null) },
  ]);
  if (patterns.length === 0)
    return (
      <p className="note">No pattern: no rule matched these runs, and no tool error recurs.</p>
    );

  const hasRates = failed + succeeded > 0;
  const hasCosts = patterns.some(({ cost_usd }) => cost_usd !== null);
  const shown = patterns.filter(
    (pattern, at) =>
      showsAll || at < FIRST_ROWS || at <= position || pattern.explains_failure || pattern.opinion,
  );
  return (
    <div className="stack tight">
      <table className="figures patterns" aria-label="Patterns">
        <thead>
          <tr>
            <th>Pattern</th>
            <th className="right runs">Runs</th>
            {hasRates && (
              <>
                <th className="rate">
                  <Swatch color="--escalation" /> In {failed.toLocaleString("en")} failed
                </th>
                <th className="rate wide">
                  <Swatch color="--series-0" /> In {succeeded.toLocaleString("en")} succeeded
                </th>
                <th className="intervals">
                  <span className="row">
                    <span className="grow">0</span>100%
                  </span>
                </th>
              </>
            )}
            {hasCosts && <th className="right cost">Cost</th>}
            {hasRates && <th className="evidence">Evidence</th>}
          </tr>
        </thead>
        <tbody>
          {shown.map((pattern) => {
            const isOpen = pattern.signature === open;
            return (
              <Fragment key={pattern.signature}>
                <Row
                  pattern={pattern}
                  filter={runsWith(pattern, filter)}
                  hasRates={hasRates}
                  hasCosts={hasCosts}
                  isOpen={isOpen}
                  onToggle={() => onOpen(isOpen ? null : pattern.signature)}
                />
                {isOpen && (
                  <tr className="detail">
                    <td colSpan={(hasRates ? 6 : 2) + Number(hasCosts)}>
                      <PatternDetail pattern={pattern} filter={filter} />
                    </td>
                  </tr>
                )}
              </Fragment>
            );
          })}
        </tbody>
      </table>
      <p className="row small muted">
        <span className="grow">
          {hasRates && "Ranges are 95% intervals. "}
          {hasCosts && "Patterns overlap, so their costs do not add up."}
        </span>
        {shown.length < patterns.length && (
          <TextButton onClick={() => setShowsAll(true)}>
            Show all {patterns.length} patterns
          </TextButton>
        )}
      </p>
    </div>
  );
}

function Row(props: {
  pattern: Pattern;
  filter: RunFilter | null;
  hasRates: boolean;
  hasCosts: boolean;
  isOpen: boolean;
  onToggle: () => void;
}): ReactNode {
  const { pattern, filter, hasRates, isOpen } = props;
  const rate = (interval: Interval | null, count: number, outcome: CountedAs): ReactNode => (
    <td className="number">
      <RunCount count={count} filter={filter && { ...filter, outcome }}>
        {interval ? percent(interval.value) : UNKNOWN}
      </RunCount>{" "}
      <span className="small muted">{rangeText(interval, percent).replace("% to ", "–")}</span>
    </td>
  );
  return (
    <tr data-open={isOpen}>
      <td>
        <button type="button" className="row title" aria-expanded={isOpen} onClick={props.onToggle}>
          {isOpen ? <ChevronDown className="muted" /> : <ChevronRight className="muted" />}
          <span className={isOpen ? "plain" : "plain excerpt"}>
            {pattern.opinion && (
              <>
                <Badge tone="accent" title={pattern.opinion}>
                  a model's opinion
                </Badge>{" "}
              </>
            )}
            <Sentence of={pattern.title} />
          </span>
        </button>
      </td>
      <td className="right number">
        <RunCount count={pattern.runs} filter={filter} />
      </td>
      {hasRates && (
        <>
          {rate(pattern.rate_in_failed, pattern.failed, "failure")}
          {rate(pattern.rate_in_succeeded, pattern.succeeded, "success")}
          <td>
            <svg className="rates" aria-hidden>
              <Whisker interval={pattern.rate_in_failed} y={5} color="--escalation" />
              <Whisker interval={pattern.rate_in_succeeded} y={13} color="--series-0" />
            </svg>
          </td>
        </>
      )}
      {props.hasCosts && (
        <td className="right">
          <Cost amount={pattern.cost_usd} basis={pattern.cost_basis} />
        </td>
      )}
      {hasRates && (
        <td>
          {pattern.explains_failure ? (
            <Badge tone="bad">{pattern.verdict}</Badge>
          ) : (
            <span className="small muted">{pattern.verdict}</span>
          )}
        </td>
      )}
    </tr>
  );
}

function Whisker(props: { interval: Interval | null; y: number; color: string }): ReactNode {
  const { interval, y } = props;
  const x = (share: number): string => `${share * 100}%`;
  return (
    interval && (
      <g color={`var(${props.color})`}>
        <line x1={x(interval.low)} x2={x(interval.high)} y1={y} y2={y} />
        <circle cx={x(interval.value)} cy={y} r={3} />
      </g>
    )
  );
}
