import type { UseQueryResult } from "@tanstack/react-query";
import { useAsk } from "../api/queries";
import type { WhatIfReport } from "../api/types";
import { type BrakeValues, filled, whatIfBrakes, whatIfChange } from "../brakes/values";
import { useSettled } from "../lib/hooks";
import { useRun } from "../run/context";

/** What `brakes` would have done to `runs`, asked once the typing has paused. */
export function useWhatIfReport(runs: string[], typed: BrakeValues): UseQueryResult<WhatIfReport> {
  const brakes = useSettled(filled(typed), 200);
  return useAsk(Object.keys(brakes).length > 0 ? "/whatif" : null, { runs, brakes });
}

/** The brakes that are being tried on the open run. They live in the address. */
export function useWhatIf(): {
  brakes: BrakeValues;
  setBrakes: (brakes: BrakeValues) => void;
  report: UseQueryResult<WhatIfReport>;
} {
  const { id, view, change } = useRun();
  const brakes = whatIfBrakes(view);
  return {
    brakes,
    setBrakes: (brakes) => change(whatIfChange(brakes)),
    report: useWhatIfReport([id], brakes),
  };
}
