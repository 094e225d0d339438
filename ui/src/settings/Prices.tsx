import { Pencil, X } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Failure } from "../api/client";
import type { ConfigSections, JsonValue } from "../api/types";
import { Button, IconButton } from "../components/controls";
import { Part } from "../components/Document";
import { Problem } from "../components/Loaded";
import { capitalized, count, UNKNOWN } from "../lib/format";
import { type Box, EntryDialog, type Typed, useRemoveEntry } from "./EntryDialog";

type PriceTable = NonNullable<ConfigSections["prices"]>;
type Price = PriceTable[string];

const COLUMNS = [
  ["input", "Input"],
  ["output", "Output"],
  ["cache_read", "Cache read"],
  ["cache_write", "Cache write"],
] as const;
const TIERS = ["fast", "priority", "flex", "batch"];

const NUMBERS: Box[] = [
  { key: "input", label: "Input", placeholder: "$ per million tokens" },
  { key: "output", label: "Output", placeholder: "$ per million tokens" },
  { key: "cache_read", label: "Cache read", placeholder: "As input" },
  { key: "cache_write", label: "Cache write", placeholder: "As input" },
  { key: "cache_write_1h", label: "Cache write for an hour", placeholder: "Twice the input" },
  { key: "web_searches", label: "Web searches", placeholder: "$ per thousand" },
  ...TIERS.map((key) => ({
    key,
    label: `${capitalized(key)} tier`,
    placeholder: "Times the rates",
  })),
  { key: "context_window", label: "Context window", placeholder: "Tokens" },
];
const BOXES: Box[] = [
  { key: "name", label: "Model" },
  ...NUMBERS.map((box) => ({ ...box, isHalf: true })),
];

function typedOf(name: string, { tiers, ...rates }: Price): Typed {
  const numbers = Object.entries({ ...rates, ...tiers });
  return { name, ...Object.fromEntries(numbers.map(([key, value]) => [key, String(value)])) };
}

function priceOf(typed: Typed): JsonValue {
  const rates: Record<string, number> = {};
  const tiers: Record<string, number> = {};
  for (const [key, text] of Object.entries({ input: "", output: "", ...typed })) {
    if (key === "name") continue;
    const digits = text.trim().replace(/^\$/, "");
    if (digits === "" && key !== "input" && key !== "output") continue;
    if (!/^(\d+\.?\d*|\.\d+)(e-\d+)?$/.test(digits))
      throw new Failure("Give a number from 0, without commas.", "usage", null, key);
    // The file may name a tier that has no box.
    const isRate = !TIERS.includes(key) && NUMBERS.some((box) => box.key === key);
    (isRate ? rates : tiers)[key] = Number(digits);
  }
  // A window that is left out would stay as it was.
  return { context_window: null, ...rates, tiers };
}

function rarerParts({ cache_write_1h, web_searches, tiers, context_window }: Price): string {
  const parts = [
    cache_write_1h !== undefined && `cache write for an hour ${cache_write_1h}`,
    web_searches !== undefined && `${web_searches} per thousand searches`,
    ...Object.entries(tiers ?? {}).map(([tier, factor]) => `${tier} ×${factor}`),
    context_window !== undefined && `window ${count(context_window)}`,
  ];
  return parts.filter(Boolean).join(" · ");
}

export function Prices({ prices }: { prices: PriceTable }): ReactNode {
  const [editing, setEditing] = useState<Typed | null>(null);
  const remove = useRemoveEntry("prices");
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
              {COLUMNS.map(([name, label]) => (
                <th key={name} className="right">
                  {label}
                </th>
              ))}
              <th>
                <span className="visually-hidden">Actions</span>
              </th>
            </tr>
          </thead>
          <tbody>
            {Object.entries(prices).map(([model, price]) => (
              <tr key={model}>
                <td>
                  <code>{model}</code>
                  <p className="small muted">{rarerParts(price)}</p>
                </td>
                {COLUMNS.map(([name]) => (
                  <td key={name} className="right">
                    {price[name] ?? UNKNOWN}
                  </td>
                ))}
                <td className="right number">
                  <IconButton
                    icon={Pencil}
                    label={`Edit the price of ${model}`}
                    onClick={() => setEditing(typedOf(model, price))}
                  />
                  <IconButton
                    icon={X}
                    label={`Remove the price of ${model}`}
                    onClick={() => remove.mutate(model)}
                  />
                </td>
              </tr>
            ))}
          </tbody>
        </table>
      )}
      <p>
        <Button onClick={() => setEditing({})}>Set a price…</Button>
      </p>
      <Problem error={remove.error} />
      {editing && (
        <EntryDialog
          section="prices"
          title={editing.name ? `The price of ${editing.name}` : "Set a price"}
          boxes={BOXES}
          start={editing}
          entryOf={priceOf}
          onClose={() => setEditing(null)}
        />
      )}
    </Part>
  );
}
