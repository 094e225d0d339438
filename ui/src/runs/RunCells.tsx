// The run list's columns, and what a run shows in each.

import { CornerDownRight, StickyNote } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import type { RunOrder, RunRow } from "../api/types";
import { Cost } from "../components/Cost";
import { dateTime, shortDate, words } from "../lib/format";
import { runAddress } from "../lib/route";
import { nestedName } from "./nestedName";
import { Sparkline } from "./Sparkline";
import { Status } from "./Status";
import { Tags } from "./Tags";
import { useReadAhead } from "./useReadAhead";

export const COLUMNS: { label: string; sort?: RunOrder; look?: string; title?: string }[] = [
  { label: "Name", sort: "name" },
  { label: "Status", sort: "status" },
  { label: "Progress", title: "The state-change rate, from the first round to the last" },
  { label: "Findings", sort: "findings" },
  { label: "Rounds", sort: "rounds", look: "right" },
  { label: "Cost", sort: "cost", look: "right" },
  {
    label: "Idle cost",
    sort: "cost_since_progress",
    look: "right",
    title:
      "What was spent after the last round that brought something new, unless only a closing round followed",
  },
  { label: "Model", sort: "model", look: "optional" },
  { label: "Agents", sort: "agent", look: "wide-only" },
  {
    label: "Batch",
    sort: "batch",
    look: "wide-only",
    title: "Its batch, or else where it came from",
  },
  { label: "Date", sort: "time" },
];

export function RunCells({ run }: { run: RunRow }): ReactNode {
  const restOn = useReadAhead();
  const findings = run.findings?.map(words) ?? ["open it to see"];
  return (
    <>
      <span
        role="cell"
        className="row name"
        style={{ paddingLeft: Math.min(Math.max(run.depth - 1, 0), 5) * 16 }}
      >
        {run.depth > 0 && <CornerDownRight className="muted" />}
        <Link
          className="clip"
          href={runAddress(run.id)}
          onPointerEnter={() => restOn(run.id)}
          onPointerLeave={() => restOn(null)}
          title={run.note ? `${run.name}\n${run.note}` : run.name}
        >
          {nestedName(run)}
        </Link>
        {run.note && <StickyNote className="muted" />}
        <Tags run={run} />
      </span>
      <span role="cell" className="clip">
        <Status of={run} />
      </span>
      <span role="cell">
        <Sparkline values={run.sparkline} />
      </span>
      <span role="cell" className="clip warn small" title={findings.join(", ")}>
        {findings.join(", ")}
      </span>
      <span role="cell" className="right number">
        {run.rounds.toLocaleString("en")}
      </span>
      <span role="cell" className="right">
        <Cost amount={run.cost_usd} basis={run.cost_basis} />
      </span>
      <span role="cell" className={run.cost_since_progress_usd ? "right" : "right muted"}>
        <Cost amount={run.cost_since_progress_usd} basis={run.cost_basis} />
      </span>
      <span role="cell" className="clip muted optional">
        {run.models.join(", ")}
      </span>
      <span role="cell" className="clip muted wide-only">
        {run.agents.join(", ")}
      </span>
      <span role="cell" className="clip muted wide-only">
        {run.batches.join(", ") || (run.source?.split(/[\\/]/).at(-1) ?? run.format)}
      </span>
      <time role="cell" className="clip muted number" title={dateTime(run.time)}>
        {shortDate(run.time)}
      </time>
    </>
  );
}
