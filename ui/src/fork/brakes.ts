// A fork inherits its parent's brakes. Its request holds only the changes, with null for "off".

import type { ForkRequest } from "../api/types";
import { type BrakeValues, valuesOf } from "../brakes/values";
import { asText } from "../lib/format";

type Brakes = NonNullable<ForkRequest["brakes"]>;

export function shownBrakes(inherited: Brakes, changes: Brakes): BrakeValues {
  const set = Object.entries({ ...inherited, ...changes }).filter(([, value]) => value !== null);
  return valuesOf(Object.fromEntries(set));
}

export function changedBrakes(inherited: Brakes, shown: BrakeValues): Brakes {
  const removed = Object.keys(inherited).filter((key) => !(key in shown));
  const changed = Object.entries(shown).filter(
    ([key, value]) => !(key in inherited) || asText(inherited[key]) !== value,
  );
  return Object.fromEntries([...removed.map((key) => [key, null]), ...changed]);
}
