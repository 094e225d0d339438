import { createElement, type ReactNode, useState } from "react";
import stripAnsi from "strip-ansi";
import type { DiffSpan, OverlapSpan } from "../api/types";
import { ShowMore } from "./ShowMore";

const FIRST_CHARACTERS = 6000;

/** Marked stretches of one text, folded like any long text. */
function Spans<Span extends { text: string }>(props: {
  spans: Span[];
  className?: string;
  mark: (span: Span) => "span" | "ins" | "del" | "mark";
}): ReactNode {
  const [limit, setLimit] = useState(FIRST_CHARACTERS);
  const shown: ReactNode[] = [];
  let length = 0;
  for (const span of props.spans) {
    const text = stripAnsi(span.text.slice(0, limit - length));
    if (length < limit) shown.push(createElement(props.mark(span), { key: shown.length }, text));
    length += span.text.length;
  }
  return (
    <div className={`plain ${props.className ?? ""}`}>
      {shown}
      <ShowMore left={length - limit} onClick={() => setLimit(limit * 6)} />
    </div>
  );
}

const CONTEXT = 90;

/** Leaves out the middle of each long stretch that both sides share. */
export function abridged(spans: DiffSpan[]): DiffSpan[] {
  return spans.map(({ kind, text }) => ({
    kind,
    text:
      kind === "equal" && text.length > CONTEXT * 4
        ? `${text.slice(0, CONTEXT)}\n⋯\n${text.slice(-CONTEXT)}`
        : text,
  }));
}

const TAGS = { equal: "span", insert: "ins", delete: "del" } as const;

/** A word diff, whole or as only one of its two sides. */
export function Diff({ spans, side }: { spans: DiffSpan[]; side?: "before" | "after" }): ReactNode {
  const hidden = side && (side === "before" ? "insert" : "delete");
  return (
    <Spans
      className={side && "one-side"}
      spans={spans.filter(({ kind }) => kind !== hidden)}
      mark={({ kind }) => TAGS[kind]}
    />
  );
}

export function Overlap({ spans }: { spans: OverlapSpan[] }): ReactNode {
  return <Spans spans={spans} mark={({ repeated }) => (repeated ? "mark" : "span")} />;
}
