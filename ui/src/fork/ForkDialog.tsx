import "./fork.css";

import { GitFork, Lightbulb } from "lucide-react";
import { type ReactNode, useState } from "react";
import { useLocation } from "wouter";
import { send } from "../api/client";
import { current, useAsk, useChange } from "../api/queries";
import { apiPath } from "../api/routes";
import type { ForkKind, ForkRequest, RunDetail } from "../api/types";
import { BrakeForm } from "../brakes/BrakeForm";
import { hasAny, useBrakeProblems } from "../brakes/problems";
import { Section } from "../components/basics";
import { Button, Field, TextButton } from "../components/controls";
import { Dialog } from "../components/Dialog";
import { Problem } from "../components/Loaded";
import { useKept } from "../lib/kept";
import { useSettled } from "../lib/hooks";
import { compareAddress } from "../lib/route";
import { AgentOptions } from "./AgentOptions";
import { changedBrakes, shownBrakes } from "./brakes";
import { Guards } from "./Guards";
import { isWholeModel, ModelPicker } from "./ModelPicker";
import { MoreOptions } from "./MoreOptions";
import { NativeOptions } from "./NativeOptions";
import { estimatedPrice, Preview } from "./Preview";
import { useForkDraft } from "./useForkDraft";

/** The request without fields that the user has not finished typing. */
function withoutIncomplete(draft: ForkRequest): ForkRequest {
  const models = Object.entries(draft.agent_models ?? {}).filter(([, model]) =>
    isWholeModel(model ?? ""),
  );
  return {
    ...draft,
    model: isWholeModel(draft.model ?? "") ? draft.model : undefined,
    agent_models: Object.fromEntries(models),
    native: draft.native && { ...draft.native, args: draft.native.args?.filter(Boolean) },
  };
}

export function ForkDialog({
  run,
  start,
  onClose,
}: {
  run: RunDetail;
  start: ForkRequest;
  onClose: () => void;
}): ReactNode {
  const { id, name, rounds, models } = run.summary;
  const [, navigate] = useLocation();
  const { chosen, isRestored, setDraft, discard } = useForkDraft(id, start);
  // The first preview shows whether the agent's own program can go on, which is the better fork.
  const [usual, setUsual] = useKept<{ kind: ForkKind; hasAgent: boolean } | null>(
    `usual fork ${id}`,
    null,
  );
  const prefersNative = usual?.hasAgent && usual.kind === "trace" && !chosen.trace_only;
  const draft = prefersNative ? { ...chosen, native: chosen.native ?? {} } : chosen;
  const edit = (change: ForkRequest): void => setDraft({ ...draft, ...change });
  const request = withoutIncomplete(draft);
  const asked = useSettled(request, 200);
  const preview = useAsk(apiPath("/runs/{id}/fork/preview", id), asked);
  const fork = useChange(
    () => send("POST", apiPath("/runs/{id}/fork", id), { body: request }),
    (fork) => {
      discard();
      navigate(compareAddress([id, fork.id]));
    },
  );

  // Keep the last preview while the request is incomplete, so that the form does not jump.
  const [known, setKnown] = useState(preview.data);
  if (preview.data && preview.data !== known) setKnown(preview.data);
  if (known && !usual) setUsual({ kind: known.kind, hasAgent: Boolean(known.native_agent) });

  const lacksName = [draft.model, ...Object.values(draft.agent_models ?? {})].some(
    (model) => model && !isWholeModel(model),
  );
  // Nothing is spent until the price of this very request has been shown.
  const isPriced =
    JSON.stringify(asked) === JSON.stringify(request) &&
    !preview.isPlaceholderData &&
    !preview.error;
  const canStart = isPriced && !lacksName && preview.data?.blockers.length === 0 && !fork.isPending;
  // A model that is not chosen yet is a prompt for the user, not an error to show in red.
  const lacksModel =
    models.length === 0 && !request.model && known?.blockers.some(({ kind }) => kind === "model");
  const inherited = run.header.brakes ?? {};
  const brakes = shownBrakes(inherited, draft.brakes ?? {});
  const hasBadBrake = useBrakeProblems([brakes]).some(hasAny);
  const shown = current(preview);

  const note = hasBadBrake
    ? "Correct the brake's value."
    : lacksName
      ? "Choose or type the model's name."
      : lacksModel
        ? "The trace names no model, so choose one."
        : shown && `${estimatedPrice(shown)}. The parent is never changed.`;
  const action = (
    <Button icon={GitFork} look="primary" disabled={!canStart} onClick={fork.mutate}>
      Start the fork
    </Button>
  );
  return (
    <Dialog title={`Fork ${name}`} wide note={note} action={action} onClose={onClose}>
      <div className="columns fork-form">
        <div className="stack">
          {isRestored && (
            <p className="note small">
              These are the choices that you left here.{" "}
              <TextButton look="underlined" onClick={discard}>
                Start afresh
              </TextButton>
            </p>
          )}
          {known?.native_agent && (
            <NativeOptions
              agent={known.native_agent}
              draft={draft}
              edit={edit}
              isRecorded={usual?.kind === "program"}
              isNative={!draft.trace_only && (draft.native != null || usual?.kind === "native")}
            />
          )}
          {known?.suggestions.map(({ title, request }) => (
            <Button
              key={title}
              icon={Lightbulb}
              look="suggestion"
              onClick={() =>
                request.native
                  ? edit({ native: request.native })
                  : setDraft({ ...request, prompts: { ...draft.prompts, ...request.prompts } })
              }
            >
              Try: {title}
            </Button>
          ))}
          {draft.at_event ? (
            <p>Keeps everything before the selected model call.</p>
          ) : (
            <label className="row">
              Keep up to round
              <input
                className="round-input"
                type="number"
                min={0}
                max={rounds}
                value={draft.at ?? ""}
                onChange={({ target }) =>
                  edit({
                    at:
                      target.value === ""
                        ? undefined
                        : Math.max(0, Math.floor(target.valueAsNumber)),
                  })
                }
              />
              <span className="muted">of {rounds}, and run the rest again</span>
            </label>
          )}
          {draft.edits?.map(({ event, text }) => (
            <Field key={event} label="The step, as the agents will see it">
              <textarea
                rows={6}
                value={text}
                onChange={({ target }) => edit({ edits: [{ event, text: target.value }] })}
              />
            </Field>
          ))}
          <ModelPicker
            label="Model"
            scripted={known?.models ?? []}
            value={draft.model ?? ""}
            unchanged={models.length > 0 ? `As recorded: ${models.join(", ")}` : "None is recorded"}
            onChange={(model) => edit({ model })}
          />
          <AgentOptions
            draft={draft}
            edit={edit}
            agents={known?.agents ?? []}
            scripted={known?.models ?? []}
          />
          <Section title="Brakes">
            <BrakeForm
              values={brakes}
              rounds={run.rule}
              onChange={(shown) => edit({ brakes: changedBrakes(inherited, shown) })}
            />
          </Section>
          <Guards
            switches={known?.guards ?? []}
            changes={draft.guards ?? {}}
            onChange={(guards) => edit({ guards })}
          />
          <MoreOptions
            hasBrakes={Object.keys(brakes).length > 0}
            draft={draft}
            edit={edit}
            run={run}
            preview={known}
          />
        </div>
        <div className="stack" role="status">
          <Problem error={fork.error ?? (hasBadBrake ? null : preview.error)} />
          {shown && <Preview preview={shown} lacksModel={lacksModel === true} />}
        </div>
      </div>
    </Dialog>
  );
}
