import "./cohorts.css";

import type { ReactNode } from "react";
import { Link } from "wouter";
import { useApi } from "../api/queries";
import type { Cohort, GroupBy, RunFilter } from "../api/types";
import { Choice } from "../components/controls";
import { Cost } from "../components/Cost";
import { Loaded } from "../components/Loaded";
import { percent, UNKNOWN } from "../lib/format";
import { useTitle } from "../lib/hooks";
import { useView } from "../lib/route";
import { inCohort, listAddress, useRunFilter } from "../runs/filter";
import { Filters } from "../runs/Filters";
import { NoRuns } from "../runs/NoRuns";
import { RunCount } from "../runs/RunCount";

const GROUPS: Record<GroupBy, string> = {
  model: "Model",
  batch: "Batch",
  agent: "Agent",
  source: "Source",
  format: "Format",
  tag: "Tag",
  brake: "Brakes",
};

const cost =
  (field: Extract<keyof Cohort, `cost${string}_usd`>) =>
  (cohort: Cohort): ReactNode => <Cost amount={cohort[field]} basis={cohort.cost_basis} />;

interface Column {
  label: string;
  title?: string;
  /** `filter` chooses the cohort's runs. */
  cell: (cohort: Cohort, filter: RunFilter) => ReactNode;
}

const COLUMNS: Column[] = [
  { label: "Runs", cell: ({ runs }, filter) => <RunCount count={runs} filter={filter} /> },
  {
    label: "Success",
    title:
      "A success needs a check or your label. A run that failed or was stopped counts against it",
    cell: ({ success_rate, successes, judged }, filter) =>
      success_rate === null ? (
        UNKNOWN
      ) : (
        <>
          <RunCount count={successes} filter={{ ...filter, outcome: "success" }}>
            {percent(success_rate)}
          </RunCount>{" "}
          <span className="muted">of</span>{" "}
          <RunCount count={judged} filter={{ outcome: "judged", ...filter }} />
        </>
      ),
  },
  {
    label: "Unjudged",
    title: "Runs with no outcome, or only the agent's word for a success. They are in no rate",
    cell: ({ runs, judged }, filter) => (
      <RunCount count={runs - judged} filter={{ ...filter, outcome: "unjudged" }} />
    ),
  },
  { label: "Median rounds", cell: ({ median_rounds }) => median_rounds ?? UNKNOWN },
  { label: "Median cost", cell: cost("cost_p50_usd") },
  { label: "90th percentile", cell: cost("cost_p90_usd") },
  { label: "Worst", cell: cost("cost_max_usd") },
  {
    label: "Per success",
    title: "What the judged runs cost, failures included, over their successes",
    cell: cost("cost_per_success_usd"),
  },
  {
    label: "Idle cost",
    title:
      "What was spent after each run's last round that brought something new, unless only a closing round followed",
    cell: cost("cost_since_progress_usd"),
  },
  { label: "Total", cell: cost("cost_usd") },
];

export function CohortsPage(): ReactNode {
  const [view, change] = useView();
  const by = (Object.keys(GROUPS) as GroupBy[]).find((by) => by === view.get("by")) ?? "model";
  const filter = useRunFilter(view);
  const { facets, stored = 0 } = useApi("/runs", { limit: 0 }).data ?? {};
  const cohorts = useApi("/cohorts", { ...filter, by });
  useTitle("Cohorts");

  const runsOf = ({ group }: Cohort): RunFilter => inCohort(filter, by, group);
  return (
    <>
      <header className="toolbar">
        <h1>Cohorts</h1>
        <Choice label="Group by" options={GROUPS} chosen={by} onChoose={(by) => change({ by })} />
        <span className="grow muted clip">A run with several values is in each group.</span>
      </header>
      {facets && <Filters view={view} change={change} facets={facets} />}
      <Loaded query={cohorts}>
        {(cohorts) =>
          cohorts.length === 0 ? (
            <NoRuns stored={stored} change={change} />
          ) : (
            <div className="scroll padded">
              <table className="cohorts">
                <thead>
                  <tr>
                    <th>{GROUPS[by]}</th>
                    {COLUMNS.map(({ label, title }) => (
                      <th key={label} className="right" title={title}>
                        {label}
                      </th>
                    ))}
                  </tr>
                </thead>
                <tbody>
                  {cohorts.map((cohort) => (
                    <tr key={cohort.group ?? ""}>
                      <td className="cohort">
                        <Link href={listAddress(runsOf(cohort))}>{cohort.group ?? "None"}</Link>
                      </td>
                      {COLUMNS.map(({ label, cell }) => (
                        <td key={label} className="right number">
                          {cell(cohort, runsOf(cohort))}
                        </td>
                      ))}
                    </tr>
                  ))}
                </tbody>
              </table>
            </div>
          )
        }
      </Loaded>
    </>
  );
}
