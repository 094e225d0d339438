// The choices of a fork in which a coding agent's own program goes on with its session.

import type { ReactNode } from "react";
import type { ForkRequest, NativeFork } from "../api/types";
import { Choice, Field } from "../components/controls";

interface Props {
  /** Claude Code or Codex. */
  agent: string;
  draft: ForkRequest;
  edit: (change: ForkRequest) => void;
  /** Whether the run is a recording, whose program can also start again. */
  isRecorded: boolean;
  isNative: boolean;
}

export function NativeOptions({ agent, draft, edit, isRecorded, isNative }: Props): ReactNode {
  const native = draft.native ?? {};
  const change = (fields: NativeFork): void => edit({ native: { ...native, ...fields } });
  return (
    <>
      <Choice
        label="What goes on with the run"
        options={{ native: `${agent} itself`, other: isRecorded ? "A replay" : "The trace alone" }}
        chosen={isNative ? "native" : "other"}
        onChoose={(way) =>
          edit(
            way === "native"
              ? { native, trace_only: false, folder: undefined }
              : { native: undefined, trace_only: !isRecorded },
          )
        }
      />
      {isNative && (
        <>
          <Field label={`Arguments for ${agent}, such as its permissions, one to a line`}>
            <textarea
              className="mono"
              rows={2}
              value={native.args?.join("\n") ?? ""}
              onChange={({ target }) => change({ args: target.value.split("\n") })}
            />
          </Field>
          <div className="columns">
            <Field label="The project's folder">
              <input
                placeholder="Where the session ran"
                value={native.folder ?? ""}
                onChange={({ target }) => change({ folder: target.value || undefined })}
              />
            </Field>
            <Field label="The commit that it began on">
              <input
                placeholder="As the log says"
                value={native.commit ?? ""}
                onChange={({ target }) => change({ commit: target.value || undefined })}
              />
            </Field>
          </div>
        </>
      )}
    </>
  );
}
