import "./lab.css";

import { type ReactNode, useState } from "react";
import { Link } from "wouter";
import { useApi } from "../api/queries";
import type { LabCount } from "../api/types";
import { areSame, type BrakeValues, valuesOf } from "../brakes/values";
import { Empty } from "../components/basics";
import { Check, TextButton } from "../components/controls";
import { Loaded } from "../components/Loaded";
import { Tabs } from "../components/Tabs";
import { useKept } from "../lib/kept";
import { plural } from "../lib/format";
import { useTitle } from "../lib/hooks";
import { useView } from "../lib/route";
import { Filters } from "../runs/Filters";
import { ExperimentsTab } from "./ExperimentsTab";
import { OutcomesButton } from "./OutcomesButton";
import { ReplaceConfig } from "./ReplaceConfig";
import { SideBySideTab } from "./SideBySideTab";
import { SweepTab } from "./SweepTab";
import { choiceIn, configsIn, countedIn, FIRST_CONFIGS, listing, MOST_CONFIGS } from "./view";

const TABS = [
  { id: "compare", label: "Side by side" },
  { id: "sweep", label: "Sweep and recommend" },
  { id: "live", label: "Live experiments" },
] as const;

export function LabPage(): ReactNode {
  const [view, change] = useView();
  const list = useApi("/runs", { limit: 1 });
  const tab = TABS.find(({ id }) => id === view.get("tab"))?.id ?? "compare";
  const choice = choiceIn(view);
  // A selection of runs leads here without any configurations.
  const [kept, keep] = useKept("lab configurations", FIRST_CONFIGS);
  const configs = configsIn(view) ?? kept;
  const setConfigs = (next: BrakeValues[]): void => {
    keep(next);
    change({ configs: JSON.stringify(next) });
  };
  const [homeless, setHomeless] = useState<{ brakes: unknown; count?: LabCount } | null>(null);
  const putAt = (config: number, brakes: unknown, count?: LabCount): void => {
    setConfigs(configs.toSpliced(config, 1, valuesOf(brakes)));
    change(listing(count ? { count, config } : null));
    setHomeless(null);
  };
  const setBeside = (brakes: unknown, count?: LabCount): void => {
    const same = configs.findIndex((config) => areSame(config, brakes));
    const place = same >= 0 ? same : configs.length;
    if (place < MOST_CONFIGS) putAt(place, brakes, count);
    else setHomeless({ brakes, count });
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
            <OutcomesButton filter={choice.filter} />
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
                  <SideBySideTab
                    choice={choice}
                    configs={configs}
                    onChange={setConfigs}
                    counted={countedIn(view)}
                    onList={(counted) => change(listing(counted))}
                  />
                )}
                {tab === "sweep" && (
                  <SweepTab choice={choice} view={view} change={change} onPick={setBeside} />
                )}
                {tab === "live" && <ExperimentsTab choice={choice} configs={configs} />}
              </div>
            )}
          </Tabs>
          {homeless && (
            <ReplaceConfig
              brakes={homeless.brakes}
              configs={configs}
              onChoose={(config) => putAt(config, homeless.brakes, homeless.count)}
              onClose={() => setHomeless(null)}
            />
          )}
        </>
      )}
    </Loaded>
  );
}
