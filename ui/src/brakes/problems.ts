import { useAsk } from "../api/queries";
import { type BrakeValues, filled } from "./values";

/** What is wrong with each value that cannot be used, by setting. */
export type BrakeProblems = Partial<Record<string, Error>>;

/** The studio's verdict on each set of brakes. */
export function useBrakeProblems(sets: BrakeValues[]): BrakeProblems[] {
  const asked = sets.map(filled);
  const isEmpty = asked.every((set) => Object.keys(set).length === 0);
  const { data } = useAsk(isEmpty ? null : "/brakes/check", asked);
  return asked.map((set, position) =>
    Object.fromEntries(
      Object.entries(data?.[position] ?? {})
        .filter(([key]) => key in set)
        .map(([key, message]) => [key, new Error(message)]),
    ),
  );
}

export function hasAny(problems: BrakeProblems | undefined): boolean {
  return Object.keys(problems ?? {}).length > 0;
}
