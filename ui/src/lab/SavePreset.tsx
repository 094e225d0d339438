import { type ReactNode, useState } from "react";
import { send } from "../api/client";
import { useApi, useChange } from "../api/queries";
import type { Preset } from "../api/types";
import { brakesText } from "../brakes/values";
import { Button, Field } from "../components/controls";
import { Dialog } from "../components/Dialog";
import { Problem } from "../components/Loaded";
import { toast } from "../lib/toasts";

interface Props {
  brakes: unknown;
  note?: string;
  onClose: () => void;
}

export function SavePreset({ brakes, note, onClose }: Props): ReactNode {
  const [name, setName] = useState("");
  const presets = useApi<Preset[]>("/presets").data ?? [];
  const replaced = presets.find((preset) => preset.name === name.trim() && !preset.built_in);
  const save = useChange(
    () => send<Preset>("PUT", `/presets/${encodeURIComponent(name.trim())}`, { brakes, note }),
    (saved) => {
      toast(`Saved. run, record, fork and whatif take it as --preset ${saved.name}`);
      onClose();
    },
  );
  const submit = (): void => void (name.trim() && save.mutate());
  return (
    <Dialog
      title="Save as a preset"
      onClose={onClose}
      action={
        <Button look="primary" disabled={!name.trim()} onClick={submit}>
          {replaced ? "Replace" : "Save"}
        </Button>
      }
    >
      <div className="stack">
        <p className="code mono">{brakesText(brakes)}</p>
        <Field label="Name">
          <input
            data-first-focus
            value={name}
            onChange={({ target }) => setName(target.value)}
            onKeyDown={({ key }) => key === "Enter" && submit()}
          />
        </Field>
        {replaced && <p className="note warn">This replaces {brakesText(replaced.brakes)}.</p>}
        <Problem error={save.error} />
      </div>
    </Dialog>
  );
}
