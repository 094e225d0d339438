import type { UseMutationResult } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";
import { send } from "../api/client";
import { runPath, useChange } from "../api/queries";
import type { RoundRule, Scope, SettingsChange } from "../api/types";
import { Button, Field } from "../components/controls";
import { Problem } from "../components/Loaded";
import { splitList } from "../lib/format";
import { useRun } from "../run/context";

export function useReading(): UseMutationResult<unknown, Error, SettingsChange> {
  const { id } = useRun();
  return useChange((change: SettingsChange) => send("PUT", runPath(id, "/settings"), change));
}

/** The choices that the metrics rest on. */
export function ReadingForm(): ReactNode {
  const { run } = useRun();
  return <Form key={JSON.stringify([run.settings, run.ignored_keys])} />;
}

function Form(): ReactNode {
  const { run } = useRun();
  const { settings } = run;
  const reading = useReading();
  const [rule, setRule] = useState<string>(settings.rounds ?? "");
  const [keys, setKeys] = useState<string | null>(null);
  const [arbiters, setArbiters] = useState(settings.arbiters.join(", "));
  const [model, setModel] = useState(settings.assumed_model ?? "");
  const apply = (scope: Scope): void =>
    reading.mutate({
      scope,
      settings: {
        rounds: (rule as RoundRule) || null,
        ignore_keys:
          keys === null ? settings.ignore_keys : keys.split("\n").filter((key) => key.trim()),
        arbiters: splitList(arbiters),
        tools: settings.tools,
        assumed_model: model.trim() || null,
      },
    });
  return (
    <div className="stack tight">
      <Field label={run.rounds_recorded ? "Rounds (this trace numbers its own)" : "Rounds"}>
        <select
          value={rule}
          disabled={run.rounds_recorded}
          onChange={({ target }) => setRule(target.value)}
        >
          <option value="">
            {run.rounds_recorded
              ? "As recorded"
              : `Automatic${settings.rounds ? "" : ` (by ${run.rule})`}`}
          </option>
          <option value="call">By call: each model call starts a round</option>
          <option value="turn">By turn: until an agent has a second turn</option>
        </select>
      </Field>
      <Field label="Keys that the state-change rate ignores, one a line">
        <textarea
          className="mono"
          rows={2}
          value={keys ?? run.ignored_keys.join("\n")}
          onChange={({ target }) => setKeys(target.value)}
        />
      </Field>
      <Field label="Agents and tools that count as arbiters">
        <input
          value={arbiters}
          placeholder="judge, ask_human"
          onChange={({ target }) => setArbiters(target.value)}
        />
      </Field>
      <Field label="The model that prices calls which name none">
        <input
          value={model}
          placeholder="gpt-4o"
          onChange={({ target }) => setModel(target.value)}
        />
      </Field>
      <div className="row wrap">
        <Button look="compact" disabled={reading.isPending} onClick={() => apply("run")}>
          Apply to this run
        </Button>
        {run.summary.source && (
          <Button
            look="compact"
            title={run.summary.source}
            disabled={reading.isPending}
            onClick={() => apply("source")}
          >
            Apply to all from its source
          </Button>
        )}
      </div>
      <Problem error={reading.error} />
    </div>
  );
}
