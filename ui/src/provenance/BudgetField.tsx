import type { ReactNode } from "react";
import { Field } from "../components/controls";

interface Props {
  unit: "usd" | "tokens";
  value: string;
  onChange: (value: string) => void;
}

/** The most that a judge may spend. Empty means no limit. */
export function BudgetField({ unit, value, onChange }: Props): ReactNode {
  return (
    <Field label={unit === "usd" ? "Budget in dollars" : "Budget in tokens"}>
      <input
        type="number"
        min={0}
        step={unit === "usd" ? "any" : 1}
        placeholder="No limit"
        value={value}
        onChange={({ target }) => onChange(target.value)}
      />
    </Field>
  );
}
