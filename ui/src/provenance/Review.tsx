// The reviewer's decision on a claim, with a note.

import { Check, X } from "lucide-react";
import type { ReactNode } from "react";
import { send } from "../api/client";
import { useChange } from "../api/queries";
import { apiPath } from "../api/routes";
import type { ClaimDecision, ReviewedChain, ReviewEdit } from "../api/types";
import { Problem } from "../components/Loaded";
import { useKept } from "../lib/kept";
import { useRun } from "../run/context";
import type { Subject } from "./claims";

export function Review({
  chain: { review },
  subject,
}: {
  chain: ReviewedChain;
  subject: Subject;
}): ReactNode {
  const { id } = useRun();
  const saved = review?.note ?? "";
  const [note, setNote] = useKept(`claim note ${id} ${JSON.stringify(subject)} ${saved}`, saved);
  const save = useChange((edit: ReviewEdit) =>
    send("PUT", apiPath("/runs/{id}/chain/review", id), { query: subject, body: edit }),
  );
  const decision = review?.decision ?? null;
  const choice = (chosen: ClaimDecision, label: string, meaning: string): ReactNode => (
    <button
      type="button"
      className="button compact"
      title={meaning}
      aria-pressed={decision === chosen}
      onClick={() => save.mutate({ decision: decision === chosen ? null : chosen, note })}
    >
      {chosen === "confirmed" ? <Check /> : <X />}
      {label}
    </button>
  );
  return (
    <form
      className="row wrap review"
      onSubmit={(event) => {
        event.preventDefault();
        save.mutate({ decision, note });
      }}
    >
      {choice("confirmed", "Confirm", "This is a real fault")}
      {choice("dismissed", "Dismiss", "This is a false alarm, or does no harm")}
      <input
        className="grow small"
        aria-label="Note"
        placeholder="A note, kept with the run"
        value={note}
        onChange={({ target }) => setNote(target.value)}
      />
      {note !== saved && (
        <button type="submit" className="button compact">
          Save
        </button>
      )}
      <Problem error={save.error} />
    </form>
  );
}
