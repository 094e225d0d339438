import type { ReactNode } from "react";
import { useAsk } from "../api/queries";
import type { Summary } from "../api/types";
import { Section } from "../components/basics";
import { Loaded } from "../components/Loaded";
import { CostTable } from "./CostTable";

/** Where one run's money went. */
export function RunCosts({ run }: { run: Summary }): ReactNode {
  const costs = useAsk(run.model_calls > 0 ? "/costs" : null, { runs: [run.id] });
  return (
    run.model_calls > 0 && (
      <Section title="Where the money went">
        <Loaded query={costs}>{(split) => <CostTable splits={[split]} />}</Loaded>
      </Section>
    )
  );
}
