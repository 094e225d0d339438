import { type ReactNode, useState } from "react";
import { send } from "../api/client";
import { useChange } from "../api/queries";
import { apiPath } from "../api/routes";
import type { EndStatus, RunEdit, Summary } from "../api/types";
import { Field } from "../components/controls";
import { Dialog } from "../components/Dialog";
import { Problem } from "../components/Loaded";
import { splitList } from "../lib/format";

export function EditDialog({
  run,
  onClose,
  onSaved,
}: {
  run: Summary;
  onClose: () => void;
  onSaved?: () => void;
}): ReactNode {
  // Only what is touched is sent, so that the rest goes on following the trace.
  const [edit, setEdit] = useState<RunEdit>({});
  const save = useChange(
    () => send("PATCH", apiPath("/runs/{id}", run.id), { body: edit }),
    () => {
      onClose();
      onSaved?.();
    },
  );
  const action = (
    <button type="submit" form="run-edit" className="button primary" disabled={save.isPending}>
      Save
    </button>
  );
  return (
    <Dialog title="Edit the run" action={action} onClose={onClose}>
      <form
        id="run-edit"
        className="stack"
        onSubmit={(event) => {
          event.preventDefault();
          save.mutate();
        }}
      >
        <Field label="Name">
          <input
            data-first-focus
            defaultValue={run.name}
            onChange={({ target }) => setEdit({ ...edit, name: target.value })}
          />
        </Field>
        <Field label="Tags, with commas between">
          <input
            defaultValue={run.tags.join(", ")}
            onChange={({ target }) => setEdit({ ...edit, tags: splitList(target.value) })}
          />
        </Field>
        <Field label="Note">
          <textarea
            rows={4}
            defaultValue={run.note ?? ""}
            onChange={({ target }) => setEdit({ ...edit, note: target.value })}
          />
        </Field>
        <Field label="Outcome">
          <select
            defaultValue={run.outcome_basis === "labelled" ? run.status : "unknown"}
            onChange={({ target }) => setEdit({ ...edit, outcome: target.value as EndStatus })}
          >
            <option value="unknown">As the trace says</option>
            <option value="succeeded">Label it succeeded</option>
            <option value="failed">Label it failed</option>
          </select>
        </Field>
        <Problem error={save.error} />
      </form>
    </Dialog>
  );
}
