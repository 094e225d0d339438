// What a tool call did, and how that ended.

import type { ReactNode } from "react";
import type { EffectLine, Step } from "../api/types";
import { Badge, Section, type Tone } from "../components/basics";
import { plural, words } from "../lib/format";

function toneOf({ kind, succeeded }: EffectLine): Tone {
  if (succeeded === false) return "bad";
  return kind === "check" ? (succeeded ? "good" : "neutral") : succeeded ? "accent" : "neutral";
}

function ending({ kind, result, succeeded }: EffectLine): string | null {
  if (result !== null || (kind !== "edit" && kind !== "act")) return result;
  if (succeeded === null) return "outcome unknown";
  return succeeded ? (kind === "edit" ? "applied" : "took effect") : "took no effect";
}

/** For a line of the transcript: its edits as one, its last check, and a read that brought nothing. */
export function EffectBadges({ effects }: { effects: EffectLine[] }): ReactNode {
  const edits = effects.filter(({ kind }) => kind === "edit");
  const edit = edits.find(({ succeeded }) => succeeded === false) ?? edits[0];
  const checks = effects.filter(({ kind }) => kind === "check");
  const check = checks.find(({ succeeded }) => succeeded === false) ?? checks.at(-1);
  const idle = effects.every(({ result }) => result?.startsWith("nothing")) && effects[0];
  return (
    <>
      {edit && (
        <Badge tone={toneOf(edit)} title={edits.map(({ subject }) => subject).join("\n")}>
          {edit.succeeded === false
            ? "edit rejected"
            : edits.length > 1
              ? plural(edits.length, "edit")
              : (edit.result ?? "edit")}
        </Badge>
      )}
      {check && (
        <Badge tone={toneOf(check)} title={check.subject ?? undefined}>
          {check.result}
        </Badge>
      )}
      {idle && <Badge>{idle.result}</Badge>}
    </>
  );
}

/** Whether its badges already say that the step failed. */
export function badgesShowFailure({ effects }: Step): boolean {
  return effects.some(
    ({ kind, succeeded }) => succeeded === false && (kind === "edit" || kind === "check"),
  );
}

export function Effects({ step: { effects, error } }: { step: Step }): ReactNode {
  if (effects.length === 0 && !error) return null;
  return (
    <Section title="What it did">
      {effects.map((effect, position) => (
        <div key={position} className="row">
          <span className="muted">{words(effect.kind)}</span>
          <code className="grow clip" title={effect.subject ?? undefined}>
            {effect.subject}
          </code>
          {ending(effect) && <Badge tone={toneOf(effect)}>{ending(effect)}</Badge>}
        </div>
      ))}
      {error && <p className="note bad small mono">{error}</p>}
    </Section>
  );
}
