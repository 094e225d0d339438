import type { ReactNode } from "react";
import type { ForkAgent, ForkRequest } from "../api/types";
import { Badge } from "../components/basics";
import { Field } from "../components/controls";
import { Fold } from "../components/Fold";
import { ModelPicker } from "./ModelPicker";

interface Props {
  draft: ForkRequest;
  edit: (change: ForkRequest) => void;
  agents: ForkAgent[];
  scripted: string[];
}

/** Each agent's own model and system prompt. */
export function AgentOptions({ draft, edit, agents, scripted }: Props): ReactNode {
  return agents.map(({ agent, prompt }) => {
    const isEdited = Boolean(draft.agent_models?.[agent]) || draft.prompts?.[agent] !== undefined;
    return (
      <Fold
        key={agent}
        title={
          <>
            {agents.length > 1 ? "Model and prompt" : "Prompt"} of {agent}{" "}
            {isEdited && <Badge tone="accent">{draft.agent_models?.[agent] || "edited"}</Badge>}
          </>
        }
      >
        <div className="stack tight">
          {agents.length > 1 && (
            <ModelPicker
              label={`Model of ${agent}`}
              unchanged="As above"
              scripted={scripted}
              value={draft.agent_models?.[agent] ?? ""}
              onChange={(model) =>
                edit({ agent_models: { ...draft.agent_models, [agent]: model } })
              }
            />
          )}
          <Field label={`System prompt of ${agent}`}>
            <textarea
              rows={6}
              placeholder="The trace records none"
              value={draft.prompts?.[agent] ?? prompt ?? ""}
              onChange={({ target }) =>
                edit({ prompts: { ...draft.prompts, [agent]: target.value } })
              }
            />
          </Field>
        </div>
      </Fold>
    );
  });
}
