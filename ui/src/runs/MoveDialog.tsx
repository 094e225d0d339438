import { type ReactNode, useState } from "react";
import { send } from "../api/client";
import { useChange } from "../api/queries";
import { apiPath } from "../api/routes";
import type { Summary } from "../api/types";
import { Dialog } from "../components/Dialog";
import { Problem } from "../components/Loaded";
import { plural } from "../lib/format";
import { BatchField } from "./BatchField";

interface Props {
  runs: Summary[];
  onClose: () => void;
  onSaved: () => void;
}

/** Puts several runs into one batch, which is also how a batch is renamed. */
export function MoveDialog({ runs, onClose, onSaved }: Props): ReactNode {
  const [batch, setBatch] = useState("");
  const [moved, setMoved] = useState(0);
  const move = useChange(
    async () => {
      for (const [position, { id }] of runs.entries()) {
        setMoved(position);
        await send("PATCH", apiPath("/runs/{id}", id), { body: { batch } });
      }
    },
    () => {
      onClose();
      onSaved();
    },
  );
  const action = (
    <button
      type="submit"
      form="run-move"
      className="button primary"
      disabled={move.isPending || !batch.trim()}
    >
      Move
    </button>
  );
  return (
    <Dialog
      title={`Move ${plural(runs.length, "run")} to a batch`}
      action={action}
      note={move.isIdle ? undefined : `${moved} of ${runs.length} moved`}
      onClose={onClose}
    >
      <form
        id="run-move"
        className="stack"
        onSubmit={(event) => {
          event.preventDefault();
          move.mutate();
        }}
      >
        <BatchField value={batch} onChange={setBatch} />
        <p className="muted">They leave the batches that they are in now.</p>
        <Problem error={move.error} />
      </form>
    </Dialog>
  );
}
