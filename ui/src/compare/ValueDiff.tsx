import type { ReactNode } from "react";
import { abridged, Diff } from "../components/Diff";
import { FoldAt, Text } from "../components/Text";
import { useWordDiff } from "../lib/useWordDiff";

/** One side of two prompts, with the long stretches that they share left out. */
export function ValueDiff({
  text,
  against,
  side,
}: {
  text: string;
  against: string | null | undefined;
  side: "before" | "after";
}): ReactNode {
  const [before, after] = side === "before" ? [text, against] : [against, text];
  const spans = useWordDiff(before, after);
  if (spans === undefined) return null;
  if (!spans)
    return (
      <FoldAt value={240}>
        <Text text={text} />
      </FoldAt>
    );
  return <Diff spans={abridged(spans)} side={side} />;
}
