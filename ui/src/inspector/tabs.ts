// The inspector's tabs. Each reads the run and the cursor through `useRun`.

import type { ComponentType } from "react";
import { ChangesTab } from "../changes/ChangesTab";
import { ClaimsTab } from "../provenance/ClaimsTab";
import { StateTab } from "../state/StateTab";
import { WhatIfTab } from "../whatif/WhatIfTab";
import { RunTab } from "./RunTab";
import { SourceTab } from "./SourceTab";
import { StepTab } from "./StepTab";

export interface InspectorTab {
  id: string;
  label: string;
  /** The key that opens it. */
  key: string;
  view: ComponentType;
}

export const TABS: [InspectorTab, ...InspectorTab[]] = [
  { id: "step", label: "Step", key: "i", view: StepTab },
  { id: "changes", label: "Changes", key: "E", view: ChangesTab },
  { id: "state", label: "State", key: "S", view: StateTab },
  { id: "claims", label: "Claims", key: "C", view: ClaimsTab },
  { id: "whatif", label: "What if", key: "W", view: WhatIfTab },
  { id: "source", label: "Source", key: "r", view: SourceTab },
  { id: "run", label: "Run", key: "R", view: RunTab },
];
