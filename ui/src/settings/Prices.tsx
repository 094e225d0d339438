import { X } from "lucide-react";
import type { ReactNode } from "react";
import type { ConfigSections } from "../api/types";
import { IconButton } from "../components/controls";
import { Part } from "../components/Document";
import { InlineForm } from "../components/InlineForm";
import { UNKNOWN } from "../lib/format";
import { useEntries } from "./useEntries";

type PriceTable = NonNullable<ConfigSections["prices"]>;

const RATES = [
  ["input", "Input"],
  ["output", "Output"],
  ["cache_read", "Cache read"],
  ["cache_write", "Cache write"],
] as const;

export function Prices({ prices }: { prices: PriceTable }): ReactNode {
  const entries = useEntries<PriceTable[string]>("prices");
  const add = ({ model = "", ...typed }: Record<string, string>): Promise<unknown> => {
    const rates = Object.entries(typed)
      .filter(([, rate]) => rate !== "")
      .map(([name, rate]) => [name, Number(rate)]);
    return entries.add(model, Object.fromEntries(rates));
  };
  return (
    <Part
      title="Prices"
      about="Most public models are priced from a built-in table. Add your own, or override one, in dollars per million tokens."
    >
      {Object.keys(prices).length > 0 && (
        <table>
          <thead>
            <tr>
              <th>Model</th>
              {RATES.map(([name, label]) => (
                <th key={name} className="right">
                  {label}
                </th>
              ))}
              <th>
                <span className="visually-hidden">Remove</span>
              </th>
            </tr>
          </thead>
          <tbody>
            {Object.entries(prices).map(([model, price]) => (
              <tr key={model}>
                <td>
                  <code>{model}</code>
                </td>
                {RATES.map(([name]) => (
                  <td key={name} className="right">
                    {price[name] ?? UNKNOWN}
                  </td>
                ))}
                <td className="right">
                  <IconButton
                    icon={X}
                    label={`Remove the price of ${model}`}
                    onClick={() => entries.remove(model)}
                  />
                </td>
              </tr>
            ))}
          </tbody>
        </table>
      )}
      <InlineForm label="Set a price" submit="Set the price" busy={entries.busy} onSubmit={add}>
        <input name="model" required aria-label="Model" placeholder="Model" style={{ flex: 2 }} />
        {RATES.map(([name, label], position) => (
          <input
            key={name}
            name={name}
            type="number"
            min={0}
            step="any"
            required={position < 2}
            aria-label={label}
            placeholder={label}
          />
        ))}
      </InlineForm>
      {entries.feedback}
    </Part>
  );
}
