import "./state.css";

import type { ReactNode } from "react";
import { useApi } from "../api/queries";
import { apiPath } from "../api/routes";
import { Section } from "../components/basics";
import { Fold } from "../components/Fold";
import { Loaded } from "../components/Loaded";
import { FoldAt } from "../components/Text";
import { capitalized } from "../lib/format";
import { caveatOn } from "../lib/metrics";
import { wholeNumber } from "../lib/route";
import { useRun } from "../run/context";
import { StepText } from "../run/StepLine";
import { ReadingForm } from "./ReadingForm";
import { StateKeys } from "./StateKeys";

/** The snapshot at the cursor, against the one before or any other. */
export function StateTab(): ReactNode {
  const { id, run, cursor, view, change, select } = useRun();
  const caveat = caveatOn("state_change_rate", run);
  const at = cursor?.round ?? 0;
  const typed = view.get("against");
  const from = wholeNumber(typed);
  const state = useApi(apiPath("/runs/{id}/state", id), {
    at,
    from: from && Math.min(from, run.summary.rounds),
  });
  return (
    <div className="stack padded">
      <label className="row">
        <h2>Snapshot {at}</h2>
        <span className="muted">against snapshot</span>
        <input
          className="round-input"
          type="number"
          min={0}
          max={run.summary.rounds}
          placeholder={at > 0 ? String(at - 1) : ""}
          value={typed ?? ""}
          onChange={({ target }) => change({ against: target.value || null })}
        />
      </label>
      {caveat && (
        <p className="small muted">
          {caveat.label && `${capitalized(caveat.label)}. `}
          {caveat.text}
        </p>
      )}
      <Loaded query={state}>
        {(state) => {
          const changed = new Set(state.diff.map(({ key }) => key));
          const same = Object.entries(state.state).filter(([key]) => !changed.has(key));
          return (
            <FoldAt key={state.at} value={300}>
              {changed.size === 0 && run.state_basis !== "unknown" && (
                <p className="note warn">
                  Nothing changed{state.from !== null && ` from snapshot ${state.from}`}
                  {run.state_basis === "derived" &&
                    " in the values below. The rate also counts a check that fails with a new error"}
                  .
                </p>
              )}
              <StateKeys
                title="Changed"
                entries={state.diff.map((change) => ({ name: change.key, change }))}
              />
              {state.rejected.length > 0 && (
                <Section title="Rejected writes">
                  {state.rejected.map((step) => (
                    <button
                      key={step.step}
                      type="button"
                      className="note"
                      onClick={() => select({ step: step.step })}
                    >
                      {step.agent}: <StepText step={step} />
                    </button>
                  ))}
                </Section>
              )}
              <FoldAt value={100}>
                <StateKeys
                  title="Unchanged"
                  entries={same.map(([name, value]) => ({ name, value }))}
                />
              </FoldAt>
            </FoldAt>
          );
        }}
      </Loaded>
      <Fold title="Ignored keys and the round rule">
        <ReadingForm />
      </Fold>
    </div>
  );
}
