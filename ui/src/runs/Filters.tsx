import "./runs.css";

import { X } from "lucide-react";
import { type ReactNode, useRef } from "react";
import type { CountedAs, Facets } from "../api/types";
import { TextButton } from "../components/controls";
import { useCommands } from "../lib/commands";
import { words } from "../lib/format";
import type { ViewChange } from "../lib/route";
import { DateFilter } from "./DateFilter";

const CHOICES: Record<string, keyof Facets> = {
  batch: "batches",
  status: "statuses",
  finding: "findings",
  model: "models",
  agent: "agents",
  format: "formats",
  source: "sources",
  tag: "tags",
};

const OUTCOMES: Record<string, string> = {
  success: "Successes",
  failure: "Failures",
  judged: "With an outcome",
  unjudged: "Without an outcome",
} satisfies Record<CountedAs, string>;

/** The filters that have no menu, since only links set them, each with its words. */
const LINKED: Record<string, (value: string, view: URLSearchParams) => string> = {
  outcome: (value) => OUTCOMES[value] ?? `Outcome: ${value}`,
  pattern: (value) => `Pattern: ${value}`,
  reason: (value) => `Ended: ${value}`,
  task: (value) => `Task: ${value}`,
  parent: (value) => `Forks of ${value}`,
  is_fork: (value) => (value === "true" ? "Only forks" : "Without forks"),
  cohort_by: (by, view) =>
    view.has("cohort") ? `With ${by} ${view.get("cohort")}` : `With no ${by}`,
};

const SHOWN = ["q", "since", "until", ...Object.keys(CHOICES), ...Object.keys(LINKED)];

export const FILTERS = [...SHOWN, "cohort", "warm_ups"];

export const NO_FILTERS: ViewChange = Object.fromEntries(FILTERS.map((name) => [name, null]));

export const byName = new Intl.Collator("en", { numeric: true }).compare;

export function Filters({
  view,
  change,
  facets,
}: {
  view: URLSearchParams;
  change: (change: ViewChange) => void;
  facets: Facets;
}): ReactNode {
  const box = useRef<HTMLInputElement>(null);
  const clear = (): void => change(NO_FILTERS);
  const isFiltered = SHOWN.some((name) => view.has(name));
  useCommands("Run list", [
    { title: "Filter the runs", keys: ["/"], run: () => box.current?.select() },
    isFiltered && { title: "Clear the filters", run: clear },
  ]);
  return (
    <div className="toolbar slim filters" role="search">
      <input
        ref={box}
        type="search"
        className="grow"
        aria-label="Filter by name"
        placeholder="Filter  /"
        value={view.get("q") ?? ""}
        onChange={({ target }) => change({ q: target.value || null })}
        onKeyDown={({ key, currentTarget }) =>
          ["Enter", "Escape", "ArrowDown"].includes(key) && currentTarget.blur()
        }
      />
      {Object.entries(CHOICES).map(([name, facet]) => (
        <Facet
          key={name}
          name={name}
          values={name === "status" ? facets[facet] : facets[facet].toSorted(byName)}
          chosen={view.get(name)}
          onChoose={(value) => change({ [name]: value })}
        />
      ))}
      <DateFilter view={view} change={change} />
      {Object.entries(LINKED).map(([name, describe]) => {
        const value = view.get(name);
        const text = value !== null && describe(value, view);
        return (
          text && (
            <button
              key={name}
              type="button"
              className="row filter set linked"
              aria-label={`Remove the filter ${text}`}
              title={text}
              onClick={() =>
                change({ [name]: null, ...(name === "cohort_by" && { cohort: null }) })
              }
            >
              <span className="clip">{text}</span>
              <X />
            </button>
          )
        );
      })}
      {isFiltered && <TextButton onClick={clear}>Clear</TextButton>}
    </div>
  );
}

export function Facet(props: {
  name: string;
  values: string[];
  chosen: string | null;
  onChoose: (value: string | null) => void;
}): ReactNode {
  const { name, values, chosen, onChoose } = props;
  // An address may name a value that no run has, or only the beginning of one.
  const offered = chosen && !values.includes(chosen) ? [...values, chosen] : values;
  return (
    offered.length > 0 && (
      <select
        className={chosen ? "filter set" : "filter"}
        aria-label={`Filter by ${name}`}
        title={chosen ?? undefined}
        value={chosen ?? ""}
        onChange={({ target }) => onChoose(target.value || null)}
      >
        <option value="">Any {name}</option>
        {offered.map((value) => (
          <option key={value} value={value}>
            {name === "status" || name === "finding" ? words(value) : value}
          </option>
        ))}
      </select>
    )
  );
}
