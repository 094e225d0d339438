// The fork's less common choices.

import type { ReactNode } from "react";
import type {
  BrakeAction,
  FolderChoice,
  ForkPreview,
  ForkRequest,
  OnMiss,
  RunDetail,
} from "../api/types";
import { Check, Field, Select } from "../components/controls";
import { Fold } from "../components/Fold";

interface Props {
  draft: ForkRequest;
  edit: (change: ForkRequest) => void;
  run: RunDetail;
  preview: ForkPreview | undefined;
  hasBrakes: boolean;
}

const ON_BRAKE: Record<BrakeAction, string> = {
  stop: "Stop",
  nudge: "Nudge the agent, and stop if that does not help",
  wrap_up: "Allow one last call for a final answer",
  pause: "Pause and ask me",
  escalate: "Put it before the arbiter, or else me",
  consult: "Have the agent weigh other views first",
};

const FOLDERS: Record<FolderChoice, string> = {
  saved: "A copy of its folder as it was recorded",
  today: "A copy of its folder as it is now",
  in_place: "The folder itself",
};

export function MoreOptions({ draft, edit, run, preview, hasBrakes }: Props): ReactNode {
  const kind = preview?.kind ?? "trace";
  const onMiss: Partial<Record<OnMiss, string>> =
    kind === "trace"
      ? { ask: "Wait, and ask me", simulate: "Let the model make up the tool's result" }
      : { ask: "Wait, and ask me", live: "Go on with live models" };
  const needsConsent =
    draft.allow_command ||
    [...(preview?.caveats ?? []), ...(preview?.blockers ?? [])].some(
      ({ kind }) => kind === "command_not_run" || kind === "consent",
    );
  const losesTools = [...(preview?.caveats ?? []), ...(preview?.blockers ?? [])].some(
    ({ kind }) => kind === "dropped_tools",
  );
  const graph = (change: object): void => {
    const next = { entry: "", ...draft.graph, ...change };
    edit({ graph: next.entry ? next : undefined });
  };
  return (
    <>
      {hasBrakes && (
        <Select
          label="When a brake trips"
          chosen={draft.on_brake ?? preview?.on_brake ?? "stop"}
          options={ON_BRAKE}
          onChoose={(on_brake) => edit({ on_brake })}
        />
      )}
      {kind !== "loop" && kind !== "native" && (
        <Select
          label="When the recording has no answer"
          chosen={draft.on_miss ?? "ask"}
          options={onMiss}
          onChoose={(on_miss) => edit({ on_miss })}
        />
      )}
      {needsConsent && (
        <Check
          label="I trust the command shown, and allow it to run"
          checked={draft.allow_command}
          onChange={(allow_command) => edit({ allow_command })}
        />
      )}
      {losesTools && (
        <Check
          label="Go on without the provider's own tools"
          checked={draft.drop_tools}
          onChange={(drop_tools) => edit({ drop_tools })}
        />
      )}
      {(kind === "program" || !preview?.native_agent) &&
        (kind !== "trace" || draft.trace_only || preview?.command) && (
          <Check
            label="Fork the trace alone, and run no program"
            checked={draft.trace_only}
            onChange={(trace_only) => edit({ trace_only })}
          />
        )}
      {kind === "program" && (
        <Select
          label="Where the program runs"
          chosen={draft.folder ?? "saved"}
          options={FOLDERS}
          onChoose={(folder) => edit({ folder })}
        />
      )}
      {(kind === "checkpoint" || (kind === "trace" && draft.verify)) && (
        <Check
          label={`Run the ${kind === "trace" ? "check" : "graph"} in the folder itself, not in a copy`}
          checked={draft.folder === "in_place"}
          onChange={(isInPlace) => edit({ folder: isInPlace ? "in_place" : undefined })}
        />
      )}
      {run.summary.format.includes("langgraph") && (
        <Fold title="Resume your own graph from its checkpoint">
          <div className="stack tight">
            <Field label="The graph">
              <input
                placeholder="module:name"
                value={draft.graph?.entry ?? ""}
                onChange={({ target }) => graph({ entry: target.value })}
              />
            </Field>
            <Field label="Its folder">
              <input
                disabled={!draft.graph}
                value={draft.graph?.folder ?? ""}
                onChange={({ target }) => graph({ folder: target.value || undefined })}
              />
            </Field>
            <Field label="Its Python">
              <input
                disabled={!draft.graph}
                placeholder="python3"
                value={draft.graph?.python ?? ""}
                onChange={({ target }) => graph({ python: target.value || undefined })}
              />
            </Field>
          </div>
        </Fold>
      )}
      <Fold title="Name, longest reply and check">
        <div className="stack tight">
          <Field label="Name">
            <input
              placeholder={preview?.name}
              value={draft.name ?? ""}
              onChange={({ target }) => edit({ name: target.value || undefined })}
            />
          </Field>
          <Field label="Longest reply, in tokens">
            <input
              type="number"
              min={1}
              value={draft.max_output_tokens ?? ""}
              onChange={({ target }) =>
                edit({ max_output_tokens: Math.floor(target.valueAsNumber) || undefined })
              }
            />
          </Field>
          <Field label="A shell command whose exit status decides the outcome">
            <input
              className="mono"
              value={draft.verify ?? ""}
              onChange={({ target }) => edit({ verify: target.value || undefined })}
            />
          </Field>
        </div>
      </Fold>
    </>
  );
}
