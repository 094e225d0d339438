import type { ReactNode } from "react";
import { TextButton } from "../components/controls";

/** A count that lists its runs. With none, there is nothing to list. */
export function Count(props: { of: number; onOpen: () => void; children: ReactNode }): ReactNode {
  return props.of > 0 ? (
    <TextButton look="count" onClick={props.onOpen}>
      {props.children}
    </TextButton>
  ) : (
    props.children
  );
}
