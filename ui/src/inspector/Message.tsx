// A chat message as the model saw or wrote it.

import { Wrench } from "lucide-react";
import type { ReactNode } from "react";
import type { ChatMessage } from "../api/types";
import { Badge, Card, Section } from "../components/basics";
import { Json, unwrapped } from "../components/Json";
import { Text, TraceImage } from "../components/Text";
import { useSwitch } from "../lib/preference";
import { Arguments } from "./Arguments";

export function useMarkdown(): [boolean, () => void] {
  return useSwitch("markdown", true);
}

/** Any value from a trace: prose, a JSON tree, or a list of content parts with images. */
export function Value({ value, prose }: { value: unknown; prose?: boolean }): ReactNode {
  const [readable] = useMarkdown();
  if (Array.isArray(value) && value.length > 0 && value.every(isPart)) {
    return value.map((part, position) => <Part key={position} part={part} prose={prose} />);
  }
  if (typeof value === "string" && !readable)
    return (
      <div className="mono">
        <Text text={value} exact />
      </div>
    );
  // Some frameworks put a short heading before a JSON object, whose shape Markdown would lose.
  const [, heading, json] =
    (typeof value === "string" && /^([^\n{]{1,60}:)\s*(\{.*\})\s*$/s.exec(value)) || [];
  if (json && typeof unwrapped(json) === "object")
    return (
      <div>
        <p>{heading}</p>
        <Json value={json} />
      </div>
    );
  if (typeof value === "string" && prose && !/^\s*(\{|\[\s*[{["])/.test(value)) {
    return (
      <div>
        <Text text={value} markdown />
      </div>
    );
  }
  return <Json value={value} />;
}

interface ContentPart {
  type: string;
  text?: unknown;
  image_url?: { url?: unknown };
  source?: { media_type?: unknown; data?: unknown };
}

function isPart(value: unknown): value is ContentPart {
  return ["text", "image", "image_url"].includes((value as ContentPart | null)?.type ?? "");
}

function Part({ part, prose }: { part: ContentPart; prose?: boolean }): ReactNode {
  if (typeof part.text === "string") return <Value value={part.text} prose={prose} />;
  if (typeof part.image_url?.url === "string") return <TraceImage url={part.image_url.url} />;
  if (typeof part.source?.data === "string") {
    return <TraceImage url={`data:${String(part.source.media_type)};base64,${part.source.data}`} />;
  }
  return <Json value={part} />;
}

export function MessageBody({ message }: { message: ChatMessage }): ReactNode {
  const { content, reasoning = [], tool_calls: calls = [] } = message;
  const parts =
    content == null || content === "" ? [] : Array.isArray(content) ? content : [content];
  const prose = message.role !== "tool";
  return (
    <>
      {reasoning.map(({ text }, position) => (
        <details key={position} className="reasoning">
          <summary>Reasoning</summary>
          {text ? (
            <Value value={text} prose />
          ) : (
            <span className="muted">The provider returned it encrypted.</span>
          )}
        </details>
      ))}
      {parts.map((part, position) => (
        <Value key={position} value={isPart(part) ? [part] : part} prose={prose} />
      ))}
      {calls.map((call, position) => (
        <div key={position} className="tool-request stack tight">
          <div className="row mono">
            <Wrench />
            <b className="clip">{call.function.name}</b>
          </div>
          <Arguments args={call.function.arguments} />
        </div>
      ))}
      {reasoning.length + parts.length + calls.length === 0 && <span className="muted">Empty</span>}
    </>
  );
}

export function Message({
  message,
  extra,
}: {
  message: ChatMessage;
  extra?: ReactNode;
}): ReactNode {
  const title = (
    <>
      <b>{message.role}</b>
      <span className="grow clip muted">{message.name}</span>
      {message.is_error && <Badge tone="bad">error</Badge>}
      {extra}
    </>
  );
  return (
    <Card title={title}>
      <MessageBody message={message} />
    </Card>
  );
}

/** A value under a heading, or nothing if there is no value. */
export function ValueSection({ title, value }: { title: string; value: unknown }): ReactNode {
  return (
    value != null && (
      <Section title={title}>
        <Value value={value} prose />
      </Section>
    )
  );
}
