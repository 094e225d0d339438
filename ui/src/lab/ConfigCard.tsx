import { Save, Trash2, X } from "lucide-react";
import { type ReactNode, useState } from "react";
import { send } from "../api/client";
import { useApi } from "../api/queries";
import { apiPath } from "../api/routes";
import type { LabCount, Population, Preset, Score, SettingRange } from "../api/types";
import { AddBrake } from "../brakes/AddBrake";
import { presetOption } from "../brakes/presets";
import type { BrakeProblems } from "../brakes/problems";
import { areSame, brakesText, type BrakeValues, filled, valuesOf } from "../brakes/values";
import { Swatch } from "../components/basics";
import { Confirm } from "../components/Confirm";
import { IconButton } from "../components/controls";
import { without } from "../lib/tables";
import { Figures } from "./Figures";
import { SavePreset } from "./SavePreset";
import { Slider } from "./Slider";
import { colorOf, letterOf } from "./view";

interface Props {
  position: number;
  values: BrakeValues;
  problems: BrakeProblems;
  score: Score | undefined;
  population: Population;
  ranges: SettingRange[];
  /** Whether `population` is that of an earlier request. */
  isStale: boolean;
  onChange: (values: BrakeValues) => void;
  onRemove: (() => void) | null;
  onOpen: (count: LabCount) => void;
}

export function ConfigCard(props: Props): ReactNode {
  const { position, values, ranges, onChange, onRemove } = props;
  const settings = useApi("/brakes").data ?? [];
  const presets = useApi("/presets").data ?? [];
  const [isSaving, setSaving] = useState(false);
  const [toDelete, setToDelete] = useState<Preset | null>(null);
  const [chosen, setChosen] = useState("");
  const { rounds } = props.population;
  const letter = letterOf(position);
  // Several presets may have these brakes.
  const equals = presets.filter(
    (it) => areSame(it.brakes, values) && !presetOption(it, rounds).disabled,
  );
  const preset = equals.find(({ name }) => name === chosen) ?? equals[0];

  return (
    <section className="card" aria-label={`Configuration ${letter}`}>
      <header className="row">
        <Swatch color={colorOf(position)} />
        <b>{letter}</b>
        <select
          className="grow"
          aria-label="Preset"
          value={preset?.name ?? ""}
          onChange={({ target }) => {
            setChosen(target.value);
            onChange(valuesOf(presets.find(({ name }) => name === target.value)?.brakes));
          }}
        >
          <option value="" disabled>
            Choose a preset…
          </option>
          {presets.map((it) => (
            <option key={it.name} value={it.name} {...presetOption(it, rounds)} />
          ))}
        </select>
        {preset && !preset.built_in ? (
          <IconButton
            icon={Trash2}
            label="Delete this preset"
            onClick={() => setToDelete(preset)}
          />
        ) : (
          <IconButton icon={Save} label="Save as a preset" onClick={() => setSaving(true)} />
        )}
        {onRemove && <IconButton icon={X} label={`Remove ${letter}`} onClick={onRemove} />}
      </header>
      <div className="body stack tight">
        <Figures score={props.score} population={props.population} onOpen={props.onOpen} />
        {Object.entries(values).map(([key, value]) => (
          <Slider
            key={key}
            name={key}
            setting={settings.find((it) => it.key === key)}
            highest={ranges.find((it) => it.key === key)?.highest ?? null}
            value={value}
            problem={props.problems[key] ?? null}
            onChange={(next) =>
              onChange(next === null ? without(values, key) : { ...values, [key]: next })
            }
          />
        ))}
        <AddBrake values={values} onChange={onChange} />
        {preset?.note && Object.keys(values).join() !== "max_rounds" && (
          <p className="small muted">{preset.note}</p>
        )}
      </div>
      {isSaving && (
        <SavePreset
          brakes={filled(values)}
          rounds={rounds}
          isStale={props.isStale}
          onClose={() => setSaving(false)}
        />
      )}
      {toDelete && (
        <Confirm
          title={`Delete the preset ${toDelete.name}?`}
          verb="Delete"
          change={() => send("DELETE", apiPath("/presets/{name}", toDelete.name))}
          onClose={() => setToDelete(null)}
        >
          <p className="code mono">{brakesText(toDelete.brakes)}</p>
          <p>Commands and hooks that name it will fail. This cannot be undone.</p>
        </Confirm>
      )}
    </section>
  );
}
