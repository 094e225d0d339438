import type { UseMutationResult } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";
import { send } from "../api/client";
import { useChange } from "../api/queries";
import { apiPath } from "../api/routes";
import type { RoundRule, Scope, SettingsChange } from "../api/types";
import { Button, Field } from "../components/controls";
import { Problem } from "../components/Loaded";
import { splitList } from "../lib/format";
import { useRun } from "../run/context";
import { type NamedTool, ToolKinds } from "./ToolKinds";

export function useReading(): UseMutationResult<unknown, Error, SettingsChange> {
  const { id } = useRun();
  return useChange((change: SettingsChange) =>
    send("PUT", apiPath("/runs/{id}/settings", id), { body: change }),
  );
}

/** The choices that the metrics rest on. */
export function ReadingForm(): ReactNode {
  const { run } = useRun();
  return <Form key={JSON.stringify([run.settings, run.ignored_keys])} />;
}

/** A derived key can be a command of several lines. */
function onOneLine(key: string): string {
  return key.replaceAll("\n", "↵");
}

function Form(): ReactNode {
  const { run } = useRun();
  const { settings } = run;
  const reading = useReading();
  const [rule, setRule] = useState<string>(settings.rounds ?? "");
  const [keys, setKeys] = useState<string | null>(null);
  const [arbiters, setArbiters] = useState(settings.arbiters.join(", "));
  const [model, setModel] = useState(settings.assumed_model ?? "");
  const [tools, setTools] = useState(Object.entries(settings.tools ?? {}) as NamedTool[]);
  const keysOf = (text: string): string[] =>
    text
      .split("\n")
      .filter((line) => line.trim())
      .map((line) => run.ignored_keys.find((key) => onOneLine(key) === line) ?? line);
  const apply = (scope: Scope): void =>
    reading.mutate({
      scope,
      settings: {
        rounds: (rule as RoundRule) || null,
        ignore_keys: keys === null ? settings.ignore_keys : keysOf(keys),
        arbiters: splitList(arbiters),
        assumed_model: model.trim() || null,
        tools: Object.fromEntries(
          tools.flatMap(([tool, kind]) => (tool.trim() ? [[tool.trim(), kind]] : [])),
        ),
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
      <Field label="Keys and tools that the state-change rate ignores, one a line">
        <textarea
          className="mono"
          rows={2}
          value={keys ?? run.ignored_keys.map(onOneLine).join("\n")}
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
      <ToolKinds rows={tools} setRows={setTools} />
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
