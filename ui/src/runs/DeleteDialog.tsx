import type { ReactNode } from "react";
import { send } from "../api/client";
import { useChange } from "../api/queries";
import type { Summary } from "../api/types";
import { Button } from "../components/controls";
import { Dialog } from "../components/Dialog";
import { Problem } from "../components/Loaded";
import { plural } from "../lib/format";

export function DeleteDialog({
  runs,
  onClose,
  onDeleted,
}: {
  runs: Summary[];
  onClose: () => void;
  onDeleted: () => void;
}): ReactNode {
  const remove = useChange(
    () => send("DELETE", "/runs", { runs: runs.map(({ id }) => id) }),
    onDeleted,
  );
  const action = (
    <Button look="danger" disabled={remove.isPending} onClick={remove.mutate}>
      Delete
    </Button>
  );
  return (
    <Dialog
      title={`Delete ${runs.length === 1 ? runs[0]?.name : plural(runs.length, "run")}?`}
      action={action}
      onClose={onClose}
    >
      <div className="stack">
        <p>
          Notes and labels go too, and this cannot be undone. The original files stay, and so do
          forks.
        </p>
        <Problem error={remove.error} />
      </div>
    </Dialog>
  );
}
