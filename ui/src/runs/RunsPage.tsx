import "./runs.css";

import { FolderOpen, Shapes } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { useApi } from "../api/queries";
import { Button, TextButton } from "../components/controls";
import { Loaded, Problem } from "../components/Loaded";
import { plural } from "../lib/format";
import { useTitle } from "../lib/hooks";
import { pageParams } from "../lib/paged";
import { useView } from "../lib/route";
import { useImport } from "../sources/useImport";
import { inCohort, listAddress, patternsAddress, useRunFilter } from "./filter";
import { Filters, NO_FILTERS } from "./Filters";
import { NoRuns } from "./NoRuns";
import { RunTable } from "./RunTable";
import { SelectionActions } from "./SelectionActions";
import { useSelection } from "./useSelection";
import { Welcome } from "./Welcome";

export function RunsPage(): ReactNode {
  const [view, change] = useView();
  const importer = useImport();
  const filter = useRunFilter(view);
  const params = { ...Object.fromEntries(view), ...filter };
  const [selected, setSelected] = useSelection(filter);
  const first = useApi("/runs", { ...params, ...pageParams() });
  // If the studio refuses the filter, its controls stay, so that it can be put right.
  const unfiltered = useApi(first.error ? "/runs" : null, { limit: 0 });
  useTitle("Runs");

  return (
    <Loaded query={first.error ? unfiltered : first}>
      {({ total, stored, hidden_warm_ups: warmUps, facets }) =>
        stored === 0 ? (
          <Welcome />
        ) : (
          <>
            <header className="toolbar run-list-header">
              <h1>Runs</h1>
              <span className="grow muted number">
                {total < stored && `${total.toLocaleString("en")} of `}
                {!first.error && stored.toLocaleString("en")}
                {!first.error && warmUps > 0 && (
                  <>
                    {", without "}
                    <Link href={listAddress(inCohort(filter, "tag", "warm-up"))}>
                      {plural(warmUps, "warm-up")}
                    </Link>
                  </>
                )}
              </span>
              <SelectionActions runs={selected} onClear={() => setSelected([])} />
              {selected.length === 0 && (
                <>
                  {total > 1 && (
                    <Link className="button" href={patternsAddress(filter)}>
                      <Shapes />
                      What goes wrong in these?
                    </Link>
                  )}
                  <Button icon={FolderOpen} onClick={importer.chooseFiles}>
                    Open…
                  </Button>
                </>
              )}
            </header>
            <Filters view={view} change={change} facets={facets} />
            {first.error ? (
              <div className="stack tight padded">
                <Problem error={first.error} />
                <p>
                  <TextButton
                    onClick={() => change({ ...NO_FILTERS, sort: null, ascending: null })}
                  >
                    Show all runs
                  </TextButton>
                </p>
              </div>
            ) : total > 0 ? (
              <RunTable
                params={params}
                total={total}
                view={view}
                change={change}
                selected={selected}
                onSelect={setSelected}
              />
            ) : (
              <NoRuns stored={stored} change={change} />
            )}
          </>
        )
      }
    </Loaded>
  );
}
