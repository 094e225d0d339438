import type { ReactNode } from "react";
import type { CostBasis, SideCall, Usage } from "../api/types";
import { costText, count, plural } from "../lib/format";

const COST_BASES: Record<CostBasis, string> = {
  recorded: "As the trace recorded it",
  priced: "Recorded tokens at listed prices",
  estimated: "Estimated: tokens were counted from the text, or a rate was assumed",
  partial: "At least this much: a price or a token count is missing",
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

/** What a call's cost depends on beside its own tokens. */
export function Surcharges({ usage }: { usage: Usage }): ReactNode {
  const all = [
    usage.service_tier && `${usage.service_tier} tier`,
    usage.us_only && "US only",
    usage.web_searches && plural(usage.web_searches, "web search", "web searches"),
    ...(usage.side_calls ?? []).map(sideCallText),
  ].filter(Boolean);
  return all.length > 0 && <span className="muted">{all.join(" · ")}</span>;
}

function sideCallText({ purpose, model, usage }: SideCall): string {
  const used =
    usage.input_tokens == null
      ? "not recorded"
      : `${count(usage.input_tokens)} in, ${count(usage.output_tokens)} out`;
  return `plus ${purpose.replaceAll("_", " ")}${model ? ` by ${model}` : ""}: ${used}`;
}
