import type { ReactNode } from "react";
import type { CostBasis } from "../api/types";
import { costText } from "../lib/format";

const COST_BASES: Record<CostBasis, string> = {
  recorded: "As the trace recorded it",
  priced: "Recorded tokens at listed prices",
  estimated: "Estimated: tokens were counted from the text",
  partial: "At least this much: some calls have no known price",
  unknown: "Unknown: no cost was recorded and no price is known. Add one in Settings",
};

export function Cost({
  amount,
  basis,
}: {
  amount: number | null | undefined;
  basis: CostBasis;
}): ReactNode {
  return (
    <span className="number" title={COST_BASES[basis]}>
      {costText(amount, basis)}
    </span>
  );
}
