import { type ReactNode, useRef } from "react";
import type { Facets } from "../api/types";
import { useCommands } from "../lib/commands";
import { words } from "../lib/format";
import type { ViewChange } from "../lib/route";
import { DateFilter } from "./DateFilter";

const CHOICES: Record<string, keyof Facets> = {
  status: "statuses",
  finding: "findings",
  model: "models",
  agent: "agents",
  format: "formats",
  source: "sources",
  tag: "tags",
};

export const FILTERS = ["q", "since", "until", "parent", ...Object.keys(CHOICES)];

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
  useCommands("Run list", [
    { title: "Filter the runs", keys: ["/"], run: () => box.current?.select() },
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
          values={facets[facet]}
          chosen={view.get(name)}
          onChoose={(value) => change({ [name]: value })}
        />
      ))}
      <DateFilter view={view} change={change} />
    </div>
  );
}

function Facet(props: {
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
