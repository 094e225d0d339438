import { renderToStaticMarkup } from "react-dom/server";
import { expect, test } from "vitest";
import { FoldAt, Text, TraceImage } from "./Text";

test("HTML, links and remote images in a trace stay text", () => {
  const text =
    "<script>alert(1)</script>\n\n![x](https://example.com/a.png) [y](javascript:alert(1)) **bold**";
  const html = renderToStaticMarkup(<Text text={text} markdown />);
  expect(html).not.toMatch(/<(script|img|a|link)\b/);
  expect(html).toContain("&lt;script&gt;");
  expect(html).toContain("https://example.com/a.png");
  expect(html).toContain("<strong>bold</strong>");
});

test("only raster images that the trace holds are shown", () => {
  expect(renderToStaticMarkup(<TraceImage url="data:image/png;base64,AAAA" />)).toContain("<img");
  expect(renderToStaticMarkup(<TraceImage url="data:image/svg+xml;base64,AAAA" />)).not.toContain(
    "<img",
  );
});

test("huge text is folded", () => {
  expect(renderToStaticMarkup(<Text text={"x".repeat(5_000_000)} />).length).toBeLessThan(4000);
});

test("many short lines are folded sooner than their length asks", () => {
  const html = renderToStaticMarkup(
    <FoldAt value={150}>
      <Text text={"a\nb\nc\nd\ne\nf"} />
    </FoldAt>,
  );
  expect(html).toContain(">a\nb\nc<");
  expect(html).toContain("6 characters left");
});

test("terminal colours are left out, except from exact text", () => {
  const text = "\u001b[31mfailed\u001b[0m";
  expect(renderToStaticMarkup(<Text text={text} />)).toContain(">failed<");
  expect(renderToStaticMarkup(<Text text={text} exact />)).toContain("␛[31mfailed");
});
