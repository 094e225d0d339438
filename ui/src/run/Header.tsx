import { Columns2, GitFork, Pencil, Trash2 } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Link, useLocation } from "wouter";
import { ComparePicker } from "../compare/ComparePicker";
import { PassingTrialButton } from "../compare/PassingTrial";
import { Button, IconButton } from "../components/controls";
import { Cost } from "../components/Cost";
import { UnknownRecords } from "../inspector/Records";
import { useCommands } from "../lib/commands";
import { duration, plural } from "../lib/format";
import { compareAddress, lastAddress, runAddress } from "../lib/route";
import { DeleteDialog } from "../runs/DeleteDialog";
import { EditDialog } from "../runs/EditDialog";
import { Status } from "../runs/Status";
import { Tags } from "../runs/Tags";
import { ShareButton } from "../share/ShareButton";
import { snapshotBefore, useRun } from "./context";

export function Header(): ReactNode {
  const { id, run, cursor, openFork } = useRun();
  const { summary } = run;
  const { parent, inherited } = summary;
  const [, navigate] = useLocation();
  const [dialog, setDialog] = useState<"edit" | "delete" | "compare" | null>(null);
  const close = (): void => setDialog(null);
  const at = snapshotBefore(cursor);
  const compare = (): void =>
    parent ? navigate(compareAddress([parent.run, id])) : setDialog("compare");

  useCommands("Run", [
    { title: "Fork: run this round again", keys: ["f"], run: () => openFork({ at }) },
    { title: parent ? "Compare with the parent" : "Compare with…", keys: ["c"], run: compare },
    { title: "Rename, tag or label…", keys: ["e"], run: () => setDialog("edit") },
    { title: "Delete this run…", run: () => setDialog("delete") },
  ]);

  return (
    <header className="toolbar run-header">
      <h1 className="clip" title={summary.name}>
        {summary.name}
      </h1>
      <Status of={summary} />
      <span className="muted number">
        {plural(summary.rounds, "round")}
        {summary.cost_usd != null && (
          <>
            {" "}
            · <Cost amount={summary.cost_usd} basis={summary.cost_basis} />
            {inherited && " new"}
          </>
        )}
        {run.duration_ms != null && !parent && ` · ${duration(run.duration_ms)}`}
      </span>
      {parent && (
        <Link className="number" href={runAddress(parent.run, { round: parent.at + 1 })}>
          forked at {parent.at}
        </Link>
      )}
      <UnknownRecords run={id} />
      <Tags run={summary} />
      <IconButton icon={Pencil} label="Rename, tag or label" onClick={() => setDialog("edit")} />
      <ShareButton runs={[id]} />
      <IconButton icon={Trash2} label="Delete this run" onClick={() => setDialog("delete")} />
      <PassingTrialButton run={id} />
      <Button icon={Columns2} onClick={compare}>
        Compare
      </Button>
      <Button
        icon={GitFork}
        look="primary"
        title={`Keep snapshot ${at}, and run again from round ${at + 1}`}
        onClick={() => openFork({ at })}
      >
        Fork at {at}
      </Button>
      {dialog === "edit" && <EditDialog run={summary} onClose={close} />}
      {dialog === "delete" && (
        <DeleteDialog
          runs={[summary]}
          onClose={close}
          onDeleted={() => navigate(lastAddress("/"))}
        />
      )}
      {dialog === "compare" && <ComparePicker runs={[id]} onClose={close} />}
    </header>
  );
}
