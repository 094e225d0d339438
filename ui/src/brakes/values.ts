// Brakes as form values, and conversions to and from them.

import { asText } from "../lib/format";
import type { ViewChange } from "../lib/route";

/** Values by setting, as typed. The studio reads and checks them. */
export type BrakeValues = Record<string, string>;

/** Converts the studio's brakes to form values. */
export function valuesOf(brakes: unknown): BrakeValues {
  const settings = typeof brakes === "object" ? Object.entries(brakes ?? {}) : [];
  return Object.fromEntries(settings.map(([key, value]) => [key, asText(value)]));
}

/** Without the settings whose boxes are empty. */
export function filled(values: BrakeValues): BrakeValues {
  return Object.fromEntries(Object.entries(values).filter(([, value]) => value.trim()));
}

export function brakesText(brakes: unknown): string {
  const pairs = Object.entries(filled(valuesOf(brakes)));
  return pairs.map(([key, value]) => `${key}=${value}`).join(" ") || "no brakes";
}

export function areSame(brakes: unknown, others: unknown): boolean {
  const sorted = (each: unknown): string => brakesText(each).split(" ").sort().join();
  return sorted(brakes) === sorted(others);
}

/** The change of a run's address that tries these brakes on it. */
export function whatIfChange(values: BrakeValues): ViewChange {
  return { tab: "whatif", brakes: new URLSearchParams(values).toString() || null };
}

export function whatIfBrakes(view: URLSearchParams): BrakeValues {
  return Object.fromEntries(new URLSearchParams(view.get("brakes") ?? ""));
}
