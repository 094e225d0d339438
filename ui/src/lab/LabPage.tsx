import "./lab.css";

import type { ReactNode } from "react";
import { Link } from "wouter";
import { useApi } from "../api/queries";
import { type BrakeValues, valuesOf } from "../brakes/values";
import { Empty } from "../components/basics";
import { Check, TextButton } from "../components/controls";
import { Loaded } from "../components/Loaded";
import { Tabs } from "../components/Tabs";
import { plural } from "../lib/format";
import { useTitle } from "../lib/hooks";
import { useView } from "../lib/route";
import { Filters } from "../runs/Filters";
import { ExperimentsTab } from "./ExperimentsTab";
import { OutcomesButton } from "./OutcomesButton";
import { SideBySideTab } from "./SideBySideTab";
import { SweepTab } from "./SweepTab";
import { choiceIn, configsIn, MOST_CONFIGS } from "./view";

const TABS = [
  { id: "compare", label: "Side by side" },
  { id: "sweep", label: "Sweep and recommend" },
  { id: "live", label: "Live experiments" },
] as const;

export function LabPage(): ReactNode {
  const [view, change] = useView();
  const list = useApi("/runs", { limit: 1 });
  const tab = TABS.find(({ id }) => id === view.get("tab"))?.id ?? "compare";
  const [choice, configs] = [choiceIn(view), configsIn(view)];
  const setConfigs = (next: BrakeValues[]): void => change({ configs: JSON.stringify(next) });
  const setBeside = (brakes: unknown): void => {
    setConfigs([...configs.slice(0, MOST_CONFIGS - 1), valuesOf(brakes)]);
    change({ tab: null });
  };
  useTitle("Brake lab");

  return (
    <Loaded query={list}>
      {({ stored, facets }) => (
        <>
          <header className="toolbar">
            <h1>Brake lab</h1>
            <span className="grow muted clip">
              {tab === "live"
                ? "Real forks, which call models and cost money."
                : "What brakes would have done to recorded runs. No model is called."}
            </span>
            {!choice.runs && (
              <Check
                label="Include forks"
                checked={choice.forks}
                onChange={(forks) => change({ forks: forks ? 1 : null })}
              />
            )}
            <OutcomesButton />
          </header>
          {choice.runs ? (
            <div className="toolbar slim">
              {plural(choice.runs.length, "selected run")}.
              <TextButton onClick={() => change({ runs: null })}>Use all runs</TextButton>
            </div>
          ) : (
            <Filters view={view} change={change} facets={facets} />
          )}
          <Tabs label="Brake lab" tabs={TABS} selected={tab} onSelect={(tab) => change({ tab })}>
            {stored === 0 ? (
              <Empty>
                There are no runs to try brakes on. <Link href="/">Open some.</Link>
              </Empty>
            ) : (
              <div className="padded lab">
                {tab === "compare" && (
                  <SideBySideTab choice={choice} configs={configs} onChange={setConfigs} />
                )}
                {tab === "sweep" && (
                  <SweepTab choice={choice} view={view} change={change} onPick={setBeside} />
                )}
                {tab === "live" && <ExperimentsTab choice={choice} configs={configs} />}
              </div>
            )}
          </Tabs>
        </>
      )}
    </Loaded>
  );
}
