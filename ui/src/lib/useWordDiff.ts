import { useAsk } from "../api/queries";
import type { DiffSpan } from "../api/types";

/**
 * The studio's word diff of two texts. It is `undefined` while it loads, and `null` where the texts
 * share too little for a diff to help or one of them is absent.
 */
export function useWordDiff(
  before: string | null | undefined,
  after: string | null | undefined,
): DiffSpan[] | null | undefined {
  const hasBoth = before != null && after != null;
  const { data, error } = useAsk(hasBoth ? "/diff" : null, {
    before: before ?? "",
    after: after ?? "",
  });
  return hasBoth && !error ? data : null;
}
