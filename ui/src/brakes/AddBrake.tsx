import type { ReactNode } from "react";
import { useApi } from "../api/queries";
import type { Preset, RoundBasis } from "../api/types";
import { presetOption } from "./presets";
import { type BrakeValues, valuesOf } from "./values";

interface Props {
  values: BrakeValues;
  /** Offered after the single brakes. One adds all of its settings. */
  presets?: Preset[];
  /** What the runs count as a round. */
  rounds?: RoundBasis | null;
  onChange: (values: BrakeValues) => void;
}

/** The menu of the brakes that are not yet among `values`. */
export function AddBrake({ values, presets = [], rounds, onChange }: Props): ReactNode {
  const settings = useApi("/brakes").data ?? [];
  const add = (key: string): void => {
    const preset = presets.find(({ name }) => key === `preset ${name}`);
    const example = settings.find((setting) => setting.key === key)?.example ?? "";
    onChange({ ...values, ...(preset ? valuesOf(preset.brakes) : { [key]: example }) });
  };
  return (
    <select aria-label="Add a brake" value="" onChange={({ target }) => add(target.value)}>
      <option value="">Add a brake…</option>
      {settings
        .filter(({ key }) => !(key in values))
        .map(({ key, description }) => (
          <option key={key} value={key}>
            {key}: {description}
          </option>
        ))}
      {presets.length > 0 && (
        <optgroup label="Presets">
          {presets.map((preset) => (
            <option
              key={preset.name}
              value={`preset ${preset.name}`}
              {...presetOption(preset, rounds)}
            />
          ))}
        </optgroup>
      )}
    </select>
  );
}
