import "./inspector.css";

import type { ReactNode } from "react";
import { Boundary } from "../components/Boundary";
import { Tabs } from "../components/Tabs";
import { useCommands } from "../lib/commands";
import { useRun } from "../run/context";
import { TABS } from "./tabs";

export function Inspector(): ReactNode {
  const { view, change, cursor } = useRun();
  const tab = TABS.find(({ id }) => id === view.get("tab")) ?? TABS[0];
  useCommands(
    "Inspector",
    TABS.map(({ id, label, key }) => ({
      title: `Inspector: ${label}`,
      keys: [key],
      run: () => change({ tab: id }),
    })),
  );
  return (
    <section className="pane inspector" aria-label="Inspector">
      <Tabs label="Inspector" tabs={TABS} selected={tab.id} onSelect={(id) => change({ tab: id })}>
        <Boundary resetOn={cursor?.step}>
          <tab.view />
        </Boundary>
      </Tabs>
    </section>
  );
}
