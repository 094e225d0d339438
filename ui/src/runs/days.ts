// Days as the user's calendar has them, and as the instants that the studio filters by.

export function midnight(daysAgo: number): string {
  const now = new Date();
  return new Date(now.getFullYear(), now.getMonth(), now.getDate() - daysAgo).toISOString();
}

/** The first or the last instant of a day written as `2026-01-31`, or null if it is none. */
export function instantOf(day: string, edge: "since" | "until"): string | null {
  const time = new Date(`${day}T${edge === "since" ? "00:00:00" : "23:59:59.999"}`);
  return /^\d{4}-\d\d-\d\d$/.test(day) && !Number.isNaN(time.getTime()) ? time.toISOString() : null;
}

/** The day of an instant, as a date field holds it. */
export function dayOf(instant: string | null): string {
  const time = new Date(instant ?? NaN);
  if (Number.isNaN(time.getTime())) return "";
  // A bare day in an address would be read as UTC, which is the day before in the west.
  if (!instant?.includes("T")) return instant ?? "";
  return new Date(time.getTime() - time.getTimezoneOffset() * 60_000).toISOString().slice(0, 10);
}
