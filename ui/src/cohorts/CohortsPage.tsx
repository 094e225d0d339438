import type { ReactNode } from "react";
import { Link } from "wouter";
import { withParams } from "../api/client";
import { useApi } from "../api/queries";
import type { Cohort, GroupBy } from "../api/types";
import { Empty } from "../components/basics";
import { Choice } from "../components/controls";
import { Cost } from "../components/Cost";
import { Loaded } from "../components/Loaded";
import { count, percent, UNKNOWN } from "../lib/format";
import { useSettled, useTitle } from "../lib/hooks";
import { useView } from "../lib/route";
import { Filters } from "../runs/Filters";

const GROUPS: Record<GroupBy, string> = {
  model: "Model",
  agent: "Agent",
  source: "Source",
  format: "Format",
  tag: "Tag",
  brake: "Brakes",
};

const cost =
  (field: Extract<keyof Cohort, `cost${string}_usd`>) =>
  (cohort: Cohort): ReactNode => <Cost amount={cohort[field]} basis={cohort.cost_basis} />;

const COLUMNS: { label: string; title?: string; cell: (cohort: Cohort) => ReactNode }[] = [
  { label: "Runs", cell: ({ runs }) => count(runs) },
  {
    label: "Success",
    title:
      "A success needs a check or your label. A run that failed or was stopped counts against it",
    cell: ({ success_rate, judged }) =>
      success_rate === null ? (
        UNKNOWN
      ) : (
        <>
          {percent(success_rate)} <span className="muted">of {count(judged)}</span>
        </>
      ),
  },
  {
    label: "Unjudged",
    title: "Runs with no outcome, or only the agent's word for a success. They are in no rate",
    cell: ({ runs, judged }) => count(runs - judged),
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
    title: "What was spent after each run's last round that changed any state",
    cell: cost("cost_since_progress_usd"),
  },
  { label: "Total", cell: cost("cost_usd") },
];

export function CohortsPage(): ReactNode {
  const [view, change] = useView();
  const { by = "model", ...chosen } = Object.fromEntries(view) as Record<string, string> & {
    by?: GroupBy;
  };
  const filters = { ...chosen, q: useSettled(view.get("q"), 120) };
  const facets = useApi("/runs", { limit: 0 }).data?.facets;
  const cohorts = useApi("/cohorts", { ...filters, by });
  useTitle("Cohorts");

  const name = (group: string | null): ReactNode => {
    if (group === null) return <span className="muted">None</span>;
    return by === "brake" ? (
      group
    ) : (
      <Link href={withParams("/", { ...filters, [by]: group })}>{group}</Link>
    );
  };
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
            <Empty>
              There are no runs to group. Loosen the filters, or{" "}
              <Link href="/sources">add a source</Link>.
            </Empty>
          ) : (
            <div className="scroll padded">
              <table>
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
                      <td>{name(cohort.group)}</td>
                      {COLUMNS.map(({ label, cell }) => (
                        <td key={label} className="right number">
                          {cell(cohort)}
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
