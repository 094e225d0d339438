import type { Preset, RoundBasis } from "../api/types";

/** A preset in a menu. It is disabled if its round rule differs from that of the runs. */
export function presetOption(
  { name, rounds: own }: Preset,
  rounds: RoundBasis | null | undefined,
): { disabled: boolean; children: string } {
  return own && rounds && own !== "mixed" && own !== rounds
    ? { disabled: true, children: `${name} (counts rounds by ${own})` }
    : { disabled: false, children: name };
}
