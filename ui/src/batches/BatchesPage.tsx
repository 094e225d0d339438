// Whether one batch is better than another, task by task.

import "../patterns/patterns.css";
import "./batches.css";

import { ArrowLeftRight } from "lucide-react";
import type { ReactNode } from "react";
import { useApi, useAsk } from "../api/queries";
import type { Facets } from "../api/types";
import { Empty } from "../components/basics";
import { IconButton } from "../components/controls";
import { Loaded } from "../components/Loaded";
import { useTitle } from "../lib/hooks";
import { useView } from "../lib/route";
import { inCohort, useRunFilter } from "../runs/filter";
import { byName, Filters } from "../runs/Filters";
import { NoRuns } from "../runs/NoRuns";
import { comparisonOffers } from "../share/offers";
import { SaveButton } from "../share/ShareButton";
import { Comparison } from "./Comparison";

export function BatchesPage(): ReactNode {
  const [view, change] = useView();
  const filter = useRunFilter(view);
  const all = useApi("/runs", { limit: 0 });
  const [a, b] = [view.get("a") ?? "", view.get("b") ?? ""];
  const pair = { a, b, filter };
  const compared = useAsk(a && b ? "/batches/compare" : null, pair);
  useTitle("Batches");

  return (
    <Loaded query={all}>
      {({ stored, facets }) => (
        <>
          <header className="toolbar">
            <h1>Batches</h1>
            <SidePicker
              label="Baseline"
              facets={facets}
              chosen={a}
              onChoose={(a) => change({ a })}
            />
            <IconButton
              icon={ArrowLeftRight}
              label="Swap them"
              onClick={() => change({ a: b || null, b: a || null })}
            />
            <SidePicker
              label="Candidate"
              facets={facets}
              chosen={b}
              onChoose={(b) => change({ b })}
            />
            <span className="grow" />
            {compared.data && (
              <SaveButton
                subject="this comparison"
                name={`${b}-against-${a}`}
                offers={comparisonOffers(pair)}
              />
            )}
          </header>
          <Filters view={view} change={change} facets={facets} />
          {stored === 0 ? (
            <NoRuns stored={stored} change={change} />
          ) : !a || !b ? (
            <Empty>
              Choose two batches, or two tags, to see which tasks the candidate gained and lost.
              <br />A batch is what you opened together: a folder, a file, or several files.
            </Empty>
          ) : (
            <Loaded query={compared}>
              {(comparison) => (
                <div className="scroll">
                  <div className="stack across-runs" aria-busy={compared.isPlaceholderData}>
                    <Comparison
                      comparison={comparison}
                      runsOf={(name) =>
                        facets.batches.includes(name)
                          ? { ...filter, batch: name }
                          : inCohort(filter, "tag", name)
                      }
                      view={view}
                      change={change}
                    />
                  </div>
                </div>
              )}
            </Loaded>
          )}
        </>
      )}
    </Loaded>
  );
}

function SidePicker(props: {
  label: string;
  facets: Facets;
  chosen: string;
  onChoose: (name: string | null) => void;
}): ReactNode {
  const {
    label,
    facets: { batches, tags },
    chosen,
  } = props;
  // Where a tag has a batch's name, the batch is meant.
  const groups = { Batches: batches, Tags: tags.filter((tag) => !batches.includes(tag)) };
  return (
    <label className="row side-picker">
      <span className="muted">{label}</span>
      <select
        aria-label={label}
        value={chosen}
        onChange={({ target }) => props.onChoose(target.value || null)}
      >
        <option value="">Choose…</option>
        {chosen && ![...batches, ...tags].includes(chosen) && <option>{chosen}</option>}
        {Object.entries(groups).map(([group, names]) => (
          <optgroup key={group} label={group}>
            {names.toSorted(byName).map((name) => (
              <option key={name} value={name}>
                {name}
              </option>
            ))}
          </optgroup>
        ))}
      </select>
    </label>
  );
}
