import type { ReactNode } from "react";
import { count } from "../lib/format";
import { TextButton } from "./controls";

/** The end of a folded text, if `left` characters of it are still hidden. */
export function ShowMore({ left, onClick }: { left: number; onClick: () => void }): ReactNode {
  return (
    left > 0 && (
      <TextButton onClick={onClick}>… show more ({count(left)} characters left)</TextButton>
    )
  );
}
