import { Columns2, FlaskConical, OctagonMinus, Pencil, Trash2 } from "lucide-react";
import { type ReactNode, useState } from "react";
import { useLocation } from "wouter";
import type { Summary } from "../api/types";
import { MOST_COMPARED } from "../compare/ComparePicker";
import { Button } from "../components/controls";
import { labAddress } from "../lab/view";
import { useCommands } from "../lib/commands";
import { plural } from "../lib/format";
import { compareAddress } from "../lib/route";
import { ShareButton } from "../share/ShareButton";
import { WhatIfDialog } from "../whatif/WhatIfDialog";
import { DeleteDialog } from "./DeleteDialog";
import { EditDialog } from "./EditDialog";
import { MoveDialog } from "./MoveDialog";

/** What can be done with the runs that are ticked in the list. */
export function SelectionActions({
  runs,
  onClear,
}: {
  runs: Summary[];
  onClear: () => void;
}): ReactNode {
  const [, navigate] = useLocation();
  const [dialog, setDialog] = useState<"edit" | "delete" | "whatif" | null>(null);
  const close = (): void => setDialog(null);
  const ids = runs.map(({ id }) => id);
  const [only] = runs.length === 1 ? runs : [];
  const canCompare = runs.length >= 2 && runs.length <= MOST_COMPARED;
  const compare = (): void => navigate(compareAddress(ids));
  useCommands(
    "Run list",
    runs.length === 0
      ? []
      : [
          canCompare && { title: "Compare the selected runs", keys: ["c"], run: compare },
          { title: "Try brakes on the selected runs", keys: ["W"], run: () => setDialog("whatif") },
          {
            title: only ? "Rename, tag or label…" : "Move the selected runs to a batch…",
            keys: ["e"],
            run: () => setDialog("edit"),
          },
          { title: "Delete the selected runs…", keys: ["Delete"], run: () => setDialog("delete") },
          { title: "Select none", keys: ["Escape"], run: onClear },
        ],
  );
  if (runs.length === 0) return null;
  return (
    <>
      <span className="muted">{plural(runs.length, "run")} selected</span>
      <Button
        icon={Columns2}
        look="primary"
        disabled={!canCompare}
        title={`Compare two to ${MOST_COMPARED} runs`}
        onClick={compare}
      >
        Compare
      </Button>
      <Button icon={OctagonMinus} onClick={() => setDialog("whatif")}>
        Try brakes
      </Button>
      <Button icon={FlaskConical} onClick={() => navigate(labAddress(ids))}>
        Brake lab
      </Button>
      <Button icon={Pencil} onClick={() => setDialog("edit")}>
        {only ? "Edit" : "Batch"}
      </Button>
      <ShareButton runs={ids} />
      <Button icon={Trash2} onClick={() => setDialog("delete")}>
        Delete
      </Button>
      {dialog === "whatif" && <WhatIfDialog runs={ids} onClose={close} />}
      {dialog === "edit" && only && <EditDialog run={only} onClose={close} onSaved={onClear} />}
      {dialog === "edit" && !only && <MoveDialog runs={runs} onClose={close} onSaved={onClear} />}
      {dialog === "delete" && (
        <DeleteDialog
          runs={runs}
          onClose={close}
          onDeleted={() => {
            close();
            onClear();
          }}
        />
      )}
    </>
  );
}
