import { type ReactNode, useState } from "react";
import { TextButton } from "../components/controls";
import { useRun } from "./context";

const SHOWN_AT_FIRST = 8;

/** Links that open these steps in the inspector. */
export function StepLinks({ steps }: { steps: number[] }): ReactNode {
  const { inspect } = useRun();
  const [limit, setLimit] = useState(SHOWN_AT_FIRST);
  const distinct = [...new Set(steps)];
  return (
    <>
      {distinct.slice(0, limit).map((step) => (
        <TextButton key={step} onClick={() => inspect({ step })}>
          step {step}
        </TextButton>
      ))}
      {distinct.length > limit && (
        <TextButton onClick={() => setLimit(limit * 6)}>{distinct.length - limit} more</TextButton>
      )}
    </>
  );
}
