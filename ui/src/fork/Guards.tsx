import { type ReactNode, useState } from "react";
import type { ForkRequest, GuardSwitch, JsonValue } from "../api/types";
import { Badge, Sentence } from "../components/basics";
import { Fold } from "../components/Fold";
import { asText, splitList } from "../lib/format";

type Changes = NonNullable<ForkRequest["guards"]>;

interface Props {
  switches: GuardSwitch[];
  /** Only what the user changed, with null for "off". */
  changes: Changes;
  onChange: (changes: Changes) => void;
}

function typed(value: JsonValue | undefined): string {
  return value == null || value === false
    ? ""
    : Array.isArray(value)
      ? value.join(", ")
      : asText(value);
}

function parsed(kind: GuardSwitch["kind"], text: string): JsonValue {
  if (text.trim() === "") return null;
  if (kind === "list") return splitList(text);
  // JSON would turn NaN into null, which means "off". As text it is refused.
  return kind === "text" || !Number.isFinite(Number(text)) ? text : Number(text);
}

interface BoxProps {
  guard: GuardSwitch;
  value: JsonValue | undefined;
  onChange: (value: JsonValue) => void;
}

/** Shows the text as it was typed for as long as that stands for the fork's value. */
function Box({ guard: { kind }, value, onChange }: BoxProps): ReactNode {
  const [text, setText] = useState("");
  return (
    <input
      placeholder="off"
      aria-invalid={isNoNumber(kind, value)}
      value={typed(parsed(kind, text)) === typed(value) ? text : typed(value)}
      onChange={({ target }) => {
        setText(target.value);
        onChange(parsed(kind, target.value));
      }}
    />
  );
}

function isNoNumber(kind: GuardSwitch["kind"], value: JsonValue | undefined): boolean {
  return (kind === "count" || kind === "share") && typeof value === "string";
}

export function Guards({ switches, changes, onChange }: Props): ReactNode {
  const valueOf = ({ key, value }: GuardSwitch): JsonValue | undefined =>
    key in changes ? changes[key] : value;
  const on = switches.filter((guard) => typed(valueOf(guard)) !== "");
  if (switches.length === 0) return null;
  return (
    <Fold
      title={
        <>
          Guards{" "}
          {on.map(({ key }) => (
            <Badge key={key} tone="accent">
              {key}
            </Badge>
          ))}
        </>
      }
    >
      <div className="stack tight">
        {switches.map((guard) => {
          const { key, kind, description } = guard;
          return (
            <div key={key}>
              <label className="row guard">
                <code className="grow">{key}</code>
                {kind === "flag" ? (
                  <input
                    type="checkbox"
                    checked={valueOf(guard) === true}
                    onChange={({ target }) => onChange({ ...changes, [key]: target.checked })}
                  />
                ) : (
                  <Box
                    guard={guard}
                    value={valueOf(guard)}
                    onChange={(value) => onChange({ ...changes, [key]: value })}
                  />
                )}
              </label>
              {isNoNumber(kind, valueOf(guard)) && (
                <p className="small bad" role="alert">
                  <code>{key}</code> takes a number without commas, such as{" "}
                  {kind === "count" ? 3 : 0.5}.
                </p>
              )}
              <p className="small muted">
                <Sentence of={description} />
              </p>
            </div>
          );
        })}
      </div>
    </Fold>
  );
}
