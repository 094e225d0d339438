import type { ReactNode } from "react";
import { send } from "../api/client";
import { useChange } from "../api/queries";
import { apiPath } from "../api/routes";
import type { EndStatus, RunEdit, Summary } from "../api/types";
import { Field, TextButton } from "../components/controls";
import { Dialog } from "../components/Dialog";
import { Problem } from "../components/Loaded";
import { splitList } from "../lib/format";
import { useKept } from "../lib/kept";
import { BatchField } from "./BatchField";

/** An edit as it is typed. */
type Draft = Omit<RunEdit, "tags"> & { tags?: string };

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
  const [draft, setDraft] = useKept<Draft>(`edit ${run.id}`, {});
  const tags = draft.tags === undefined ? undefined : [...new Set(splitList(draft.tags))];
  const save = useChange(
    () => send("PATCH", apiPath("/runs/{id}", run.id), { body: { ...draft, tags } }),
    () => {
      setDraft({});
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
            value={draft.name ?? run.name}
            onChange={({ target }) => setDraft({ ...draft, name: target.value })}
          />
        </Field>
        <Field label="Tags, with commas between">
          <input
            value={draft.tags ?? run.tags.join(", ")}
            onChange={({ target }) => setDraft({ ...draft, tags: target.value })}
          />
        </Field>
        <BatchField
          value={draft.batch ?? run.batches[0] ?? ""}
          onChange={(batch) => setDraft({ ...draft, batch })}
        />
        {run.batches.length > 1 && (
          <p className="small muted">
            It is also in {run.batches.slice(1).join(", ")}. If you change its batch, it is in that
            one alone.
          </p>
        )}
        <Field label="Note">
          <textarea
            rows={4}
            value={draft.note ?? run.note ?? ""}
            onChange={({ target }) => setDraft({ ...draft, note: target.value })}
          />
        </Field>
        <Field label="Outcome">
          <select
            value={draft.outcome ?? (run.outcome_basis === "labelled" ? run.status : "unknown")}
            onChange={({ target }) => setDraft({ ...draft, outcome: target.value as EndStatus })}
          >
            <option value="unknown">As the trace says</option>
            <option value="succeeded">Label it succeeded</option>
            <option value="failed">Label it failed</option>
          </select>
        </Field>
        {Object.keys(draft).length > 0 && (
          <p className="small muted">
            These changes are not saved yet.{" "}
            <TextButton look="underlined" onClick={() => setDraft({})}>
              Discard them
            </TextButton>
          </p>
        )}
        <Problem error={save.error} />
      </form>
    </Dialog>
  );
}
