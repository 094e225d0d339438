import type { ReactNode } from "react";
import { useChange } from "../api/queries";
import { Button } from "./controls";
import { Dialog } from "./Dialog";
import { Problem } from "./Loaded";

interface Props {
  title: string;
  /** The label of the button that does it. */
  verb: string;
  look?: string;
  change: () => Promise<unknown>;
  /** Called in place of `onClose` once it is done. */
  onDone?: () => void;
  onClose: () => void;
  /** What will be lost or spent. */
  children: ReactNode;
}

/** Asks before a change that cannot be taken back. */
export function Confirm(props: Props): ReactNode {
  const { title, verb, look = "danger", onClose } = props;
  const change = useChange(props.change, props.onDone ?? onClose);
  const action = (
    <Button look={look} disabled={change.isPending} onClick={change.mutate}>
      {verb}
    </Button>
  );
  return (
    <Dialog title={title} action={action} onClose={onClose}>
      <div className="stack">
        {props.children}
        <Problem error={change.error} />
      </div>
    </Dialog>
  );
}
