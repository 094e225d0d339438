import { current, useAsk } from "../api/queries";
import type { WhatIfReport } from "../api/types";
import { hasAny, useBrakeProblems } from "../brakes/problems";
import { type BrakeValues, filled, whatIfBrakes, whatIfChange } from "../brakes/values";
import { useSettled } from "../lib/hooks";
import { useRun } from "../run/context";

interface Answer {
  data: WhatIfReport | undefined;
  /** Null for a wrong value, which the form explains beside its box. */
  error: Error | null;
  isRefused: boolean;
}

/** What `brakes` would have done to `runs`, asked once the typing has paused. */
export function useWhatIfReport(runs: string[], typed: BrakeValues): Answer {
  const brakes = useSettled(filled(typed), 200);
  const isRefused = useBrakeProblems([typed]).some(hasAny);
  const report = useAsk(Object.keys(brakes).length > 0 ? "/whatif" : null, { runs, brakes });
  return isRefused
    ? { data: undefined, error: null, isRefused }
    : { data: current(report), error: report.error, isRefused };
}

/** The brakes that are being tried on the open run. They live in the address. */
export function useWhatIf(): {
  brakes: BrakeValues;
  setBrakes: (brakes: BrakeValues) => void;
  report: Answer;
} {
  const { id, view, change } = useRun();
  const brakes = whatIfBrakes(view);
  return {
    brakes,
    setBrakes: (brakes) => change(whatIfChange(brakes)),
    report: useWhatIfReport([id], brakes),
  };
}
