// Text from a trace. It is untrusted: no HTML is made of it, and no address in it is followed.

import { createContext, memo, type ReactNode, use, useState } from "react";
import Markdown, { type Components } from "react-markdown";
import { ShowMore } from "./ShowMore";
import remarkGfm from "remark-gfm";
import stripAnsi from "strip-ansi";

/** How many characters of a text show before it is unfolded. */
export const FoldAt = createContext(3000);

const LINE_CHARACTERS = 50;
const LONGEST_MARKDOWN = 20_000;
const EMBEDDED_IMAGE = /^data:image\/(png|jpeg|gif|webp);base64,/;

/** An image that the trace itself holds. One at an address is only named. */
export function TraceImage({ url }: { url: string }): ReactNode {
  if (EMBEDDED_IMAGE.test(url))
    return <img className="embedded-image" src={url} alt="From the trace" />;
  return <span className="muted">[image not loaded: {url.slice(0, 200)}]</span>;
}

const inert: Components = {
  a: ({ href, children }) => (
    <>
      <u>{children}</u>
      {href && href !== children && <span className="muted"> ({href})</span>}
    </>
  ),
  img: ({ src }) => <TraceImage url={src ?? ""} />,
};

const Rendered = memo(function Rendered({ text }: { text: string }) {
  return (
    <div className="markdown">
      <Markdown remarkPlugins={[remarkGfm]} components={inert} urlTransform={(url) => url}>
        {text}
      </Markdown>
    </div>
  );
});

/** The offset at which `room` characters are used up, counting a short line as a full one. */
function foldPoint(text: string, room: number): number {
  const lines = text.slice(0, room).split("\n");
  const kept = lines.slice(0, Math.ceil(room / LINE_CHARACTERS));
  // One more line takes no more room than the button would.
  return lines.length > kept.length + 1 ? kept.join("\n").length : room;
}

/** Long text is folded, so that a huge tool result cannot freeze the view. */
export function Text({
  text,
  markdown,
  exact,
}: {
  text: string;
  markdown?: boolean;
  exact?: boolean;
}): ReactNode {
  const [limit, setLimit] = useState(foldPoint(text, use(FoldAt)));
  const shown = exact
    ? text.slice(0, limit).replaceAll("\u001b", "␛")
    : stripAnsi(text.slice(0, limit));
  return (
    <>
      {markdown && shown.length <= LONGEST_MARKDOWN ? (
        <Rendered text={shown} />
      ) : (
        <span className="plain">{shown}</span>
      )}
      <ShowMore
        left={text.length - limit}
        onClick={() => setLimit(Math.max(limit * 6, LONGEST_MARKDOWN))}
      />
    </>
  );
}
