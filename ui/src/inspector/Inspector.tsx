import "./inspector.css";

import type { ReactNode } from "react";
import { Boundary } from "../components/Boundary";
import { Tabs } from "../components/Tabs";
import { useCommands } from "../lib/commands";
import { useRun } from "../run/context";
import { TABS } from "./tabs";

export function Inspector(): ReactNode {
  const { run, view, change, cursor } = useRun();
  const tabs = TABS.filter(({ id }) => id !== "changes" || run.has_changes);
  const tab = tabs.find(({ id }) => id === view.get("tab")) ?? TABS[0];
  useCommands(
    "Inspector",
    tabs.map(({ id, label, key }) => ({
      title: `Inspector: ${label}`,
      keys: [key],
      run: () => change({ tab: id }),
    })),
  );
  return (
    <section className="pane inspector" aria-label="Inspector">
      <Tabs label="Inspector" tabs={tabs} selected={tab.id} onSelect={(id) => change({ tab: id })}>
        <Boundary resetOn={cursor?.step}>
          <tab.view />
        </Boundary>
      </Tabs>
    </section>
  );
}
