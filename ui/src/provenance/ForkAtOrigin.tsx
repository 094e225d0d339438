import { GitFork, RotateCcw } from "lucide-react";
import type { ReactNode } from "react";
import { send } from "../api/client";
import { useChange } from "../api/queries";
import { apiPath } from "../api/routes";
import type { ReviewedChain } from "../api/types";
import { Button } from "../components/controls";
import { Problem } from "../components/Loaded";
import { editableText } from "../fork/editableText";
import { snapshotBefore, useRun } from "../run/context";

/** Ways to fork the run where a claim began. */
export function ForkAtOrigin({ chain: { origin, given } }: { chain: ReviewedChain }): ReactNode {
  const { id, openFork } = useRun();
  const edit = useChange(async () => {
    const text = editableText(
      await send("GET", apiPath("/runs/{id}/steps/{step}", id, origin.index)),
    );
    // Words that are not in an editable text, such as a tool's arguments, must be written anew.
    if (!text?.includes(origin.quote.text))
      return openFork(
        given?.model_call ? { at_event: given.model_call } : { at: snapshotBefore(origin) },
      );
    const point = given?.next_call ? { at_event: given.next_call } : { at: origin.round };
    openFork({ ...point, edits: [{ event: origin.event, text }] });
  });
  const call = given?.model_call;
  return (
    <div className="row wrap">
      <Button
        icon={GitFork}
        look="compact"
        title="Edit the message before any agent reads it"
        onClick={edit.mutate}
      >
        Fork before this
      </Button>
      {call && (
        <Button
          icon={RotateCcw}
          look="compact"
          title="Fork before the model call that wrote it"
          onClick={() => openFork({ at_event: call })}
        >
          Make the call again
        </Button>
      )}
      <Problem error={edit.error} />
    </div>
  );
}
