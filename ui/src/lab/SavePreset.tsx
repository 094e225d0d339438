import { type ReactNode, useState } from "react";
import { send } from "../api/client";
import { useApi, useChange } from "../api/queries";
import { apiPath } from "../api/routes";
import type { PresetRequest, RoundBasis } from "../api/types";
import { brakesText } from "../brakes/values";
import { Button, Check, Field } from "../components/controls";
import { Dialog } from "../components/Dialog";
import { Problem } from "../components/Loaded";
import { toast } from "../lib/toasts";

interface Props {
  brakes: PresetRequest["brakes"];
  /** What the runs that the brakes were tried on count as a round. */
  rounds: RoundBasis | null;
  note?: string;
  /** Whether a newer answer, which may change these, is on its way. */
  isStale: boolean;
  onClose: () => void;
}

export function SavePreset({ brakes, rounds, note, isStale, onClose }: Props): ReactNode {
  const [typed, setTyped] = useState("");
  const [agreedFor, setAgreedFor] = useState<string | null>(null);
  const name = typed.trim();
  const presets = useApi("/presets").data ?? [];
  const taken = presets.find((preset) => preset.name === name && !preset.built_in);
  const replace = agreedFor === name;
  const save = useChange(
    () =>
      send("PUT", apiPath("/presets/{name}", name), {
        body: {
          brakes,
          rounds: rounds ?? undefined,
          note,
          replace,
        },
      }),
    (saved) => {
      toast(`Saved the preset ${saved.name}.`);
      onClose();
    },
  );
  const canSave = name !== "" && !isStale && !save.isPending && (!taken || replace);
  const submit = (): void => void (canSave && save.mutate());
  return (
    <Dialog
      title="Save as a preset"
      onClose={onClose}
      note={isStale ? "The runs are being read again…" : undefined}
      action={
        <Button look="primary" disabled={!canSave} onClick={submit}>
          {taken ? "Replace" : "Save"}
        </Button>
      }
    >
      <div className="stack">
        <p className="code mono">{brakesText(brakes)}</p>
        <Field label="Name">
          <input
            data-first-focus
            value={typed}
            onChange={({ target }) => setTyped(target.value)}
            onKeyDown={({ key }) => key === "Enter" && submit()}
          />
        </Field>
        {taken && (
          <div className="note warn stack tight">
            <p>
              This name is taken by <code>{brakesText(taken.brakes)}</code>.
            </p>
            <Check
              label={`Replace ${name}`}
              checked={replace}
              onChange={(agrees) => setAgreedFor(agrees ? name : null)}
            />
          </div>
        )}
        <Problem error={save.error} />
      </div>
    </Dialog>
  );
}
