import type { UseMutationResult } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { send } from "../api/client";
import { useChange } from "../api/queries";
import { apiPath } from "../api/routes";
import type { RoundRule, Scope, SettingsChange } from "../api/types";
import { Button, Field } from "../components/controls";
import { Problem } from "../components/Loaded";
import { useKept } from "../lib/kept";
import { splitList } from "../lib/format";
import { useRun } from "../run/context";
import { type NamedTool, ToolKinds } from "./ToolKinds";

export function useReading(): UseMutationResult<unknown, Error, SettingsChange> {
  const { id } = useRun();
  return useChange((change: SettingsChange) =>
    send("PUT", apiPath("/runs/{id}/settings", id), { body: change }),
  );
}

/** What is typed into the form. */
interface Typed {
  rule: string;
  /** Null while they are as the run has them. */
  keys: string | null;
  arbiters: string;
  model: string;
  tools: NamedTool[];
}

/** A derived key can be a command of several lines. */
function onOneLine(key: string): string {
  return key.replaceAll("\n", "↵");
}

/** The choices that the metrics rest on. */
export function ReadingForm(): ReactNode {
  const { id, run } = useRun();
  const { settings } = run;
  const reading = useReading();
  const [draft, keep] = useKept<Typed | null>(
    `reading ${id} ${JSON.stringify([settings, run.ignored_keys])}`,
    null,
  );
  const typed = draft ?? {
    rule: settings.rounds ?? "",
    keys: null,
    arbiters: settings.arbiters.join(", "),
    model: settings.assumed_model ?? "",
    tools: Object.entries(settings.tools ?? {}) as NamedTool[],
  };
  const { rule, keys, arbiters, model, tools } = typed;
  const edit = (change: Partial<Typed>): void => keep({ ...typed, ...change });
  const keysOf = (text: string): string[] =>
    text
      .split("\n")
      .filter((line) => line.trim())
      .map((line) => run.ignored_keys.find((key) => onOneLine(key) === line) ?? line);
  const apply = (scope: Scope): void =>
    reading.mutate(
      {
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
      },
      { onSuccess: () => keep(null) },
    );
  return (
    <div className="stack tight">
      <Field label={run.rounds_recorded ? "Rounds (this trace numbers its own)" : "Rounds"}>
        <select
          value={rule}
          disabled={run.rounds_recorded}
          onChange={({ target }) => edit({ rule: target.value })}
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
          onChange={({ target }) => edit({ keys: target.value })}
        />
      </Field>
      <Field label="Agents and tools that count as arbiters">
        <input
          value={arbiters}
          placeholder="judge, ask_human"
          onChange={({ target }) => edit({ arbiters: target.value })}
        />
      </Field>
      <Field label="The model that prices calls which name none">
        <input
          value={model}
          placeholder="gpt-4o"
          onChange={({ target }) => edit({ model: target.value })}
        />
      </Field>
      <ToolKinds rows={tools} setRows={(tools) => edit({ tools })} />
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
        {draft && <span className="small warn">Not applied yet</span>}
      </div>
      <Problem error={reading.error} />
    </div>
  );
}
