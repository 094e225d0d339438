import "./runs.css";

import { FolderOpen } from "lucide-react";
import type { ReactNode } from "react";
import { useApi } from "../api/queries";
import { Empty } from "../components/basics";
import { Button, TextButton } from "../components/controls";
import { Loaded } from "../components/Loaded";
import { useSettled, useTitle } from "../lib/hooks";
import { pageParams } from "../lib/paged";
import { useView } from "../lib/route";
import { useImport } from "../sources/useImport";
import { Filters, FILTERS } from "./Filters";
import { RunTable } from "./RunTable";
import { SelectionActions } from "./SelectionActions";
import { useSelection } from "./useSelection";
import { Welcome } from "./Welcome";

export function RunsPage(): ReactNode {
  const [view, change] = useView();
  const importer = useImport();
  const typed = useSettled(view.get("q"), 120);
  const params = { ...Object.fromEntries(view), q: typed ?? "" };
  const [selected, setSelected] = useSelection(params);
  const first = useApi("/runs", { ...params, ...pageParams() });
  useTitle("Runs");

  return (
    <Loaded query={first}>
      {({ total, stored, facets }) =>
        stored === 0 ? (
          <Welcome />
        ) : (
          <>
            <header className="toolbar">
              <h1>Runs</h1>
              <span className="grow muted number">
                {total < stored && `${total.toLocaleString("en")} of `}
                {stored.toLocaleString("en")}
              </span>
              <SelectionActions runs={selected} onClear={() => setSelected([])} />
              <Button icon={FolderOpen} onClick={importer.chooseFiles}>
                Open…
              </Button>
            </header>
            <Filters view={view} change={change} facets={facets} />
            {total > 0 ? (
              <RunTable
                params={params}
                total={total}
                view={view}
                change={change}
                selected={selected}
                onSelect={setSelected}
              />
            ) : (
              <Empty>
                No run meets these filters.{" "}
                <TextButton
                  onClick={() => change(Object.fromEntries(FILTERS.map((name) => [name, null])))}
                >
                  Clear them
                </TextButton>
              </Empty>
            )}
          </>
        )
      }
    </Loaded>
  );
}
