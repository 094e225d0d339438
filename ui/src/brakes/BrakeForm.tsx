import "./brakes.css";

import { X } from "lucide-react";
import type { ReactNode } from "react";
import { useApi } from "../api/queries";
import type { RoundBasis } from "../api/types";
import { IconButton } from "../components/controls";
import { Problem } from "../components/Loaded";
import { without } from "../lib/tables";
import { AddBrake } from "./AddBrake";
import { useBrakeProblems } from "./problems";
import type { BrakeValues } from "./values";

export function BrakeForm({
  values,
  rounds,
  onChange,
}: {
  values: BrakeValues;
  /** What the runs count as a round. */
  rounds: RoundBasis | null | undefined;
  onChange: (values: BrakeValues) => void;
}): ReactNode {
  const settings = useApi("/brakes").data ?? [];
  const presets = useApi("/presets").data;
  const [problems = {}] = useBrakeProblems([values]);
  return (
    <div className="stack tight">
      {Object.entries(values).map(([key, value]) => {
        const setting = settings.find((each) => each.key === key);
        return (
          <div key={key} className="brake">
            <label className="row">
              <code className="grow">{key}</code>
              <input
                value={value}
                aria-invalid={key in problems}
                readOnly={setting?.kind === "flag"}
                onChange={({ target }) => onChange({ ...values, [key]: target.value })}
              />
            </label>
            <IconButton
              icon={X}
              label={`Remove ${key}`}
              onClick={() => onChange(without(values, key))}
            />
            {problems[key] ? (
              <Problem error={problems[key]} small />
            ) : (
              <span className="small muted">{setting?.description}</span>
            )}
          </div>
        );
      })}
      <AddBrake values={values} presets={presets} rounds={rounds} onChange={onChange} />
    </div>
  );
}
