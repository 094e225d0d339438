// Numbers as people read them. An unknown value is a dash, never zero.

import type { CostBasis, Interval, Totals } from "../api/types";

export const UNKNOWN = "–";

type Amount = number | null | undefined;

// `toLocaleString` would build one of these for each cell of a list.
const whole = new Intl.NumberFormat("en");
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const cents = new Intl.NumberFormat("en", { style: "currency", currency: "USD" });
const dayAndTime = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
const day = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });
const timeOfDay = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });

export function usd(amount: Amount): string {
  if (amount == null) return UNKNOWN;
  if (amount === 0) return "$0";
  if (amount < 0.0001) return "<$0.0001";
  return amount >= 0.1 ? cents.format(amount) : `$${amount.toFixed(amount >= 0.01 ? 3 : 4)}`;
}

/** What forks are expected to cost, given their price without a prompt cache. */
export function cachedPrice(uncached: number, cacheSaving: number): string {
  const [likely, most] = [usd(uncached - cacheSaving), usd(uncached)];
  return likely === most ? most : `${likely} (${most} without the prompt cache)`;
}

/** Dollars, marked where they are an estimate or only a part. */
export function costText(amount: number | null | undefined, basis: CostBasis): string {
  const mark = amount == null ? "" : basis === "estimated" ? "≈" : basis === "partial" ? "≥" : "";
  return mark + usd(amount);
}

export function percent(share: Amount): string {
  if (share == null) return UNKNOWN;
  // "None" and "all" mean something in a loop, so rounding must not produce them.
  if (share > 0 && share < 0.005) return "<1%";
  if (share < 1 && share >= 0.995) return ">99%";
  return `${Math.round(share * 100)}%`;
}

/** To a tenth of a percent, for shares that are compared with each other. */
export function finePercent(share: number | null | undefined): string {
  return share == null ? UNKNOWN : `${(share * 100).toFixed(1)}%`;
}

export function rangeText(interval: Interval | null, show: (figure: number) => string): string {
  return interval && interval.low < interval.high
    ? `${show(interval.low)} to ${show(interval.high)}`
    : "";
}

export function count(amount: Amount): string {
  if (amount == null) return UNKNOWN;
  return amount < 10_000 ? whole.format(amount) : compact.format(amount);
}

export function tokens(totals: Totals): string {
  const mark = totals.tokens_partial ? "≥" : "";
  const side = (recorded: number | null, estimated: number | null): string =>
    [recorded != null && mark + count(recorded), estimated != null && `≈${count(estimated)}`]
      .filter(Boolean)
      .join(" + ") || UNKNOWN;
  return `${side(totals.input_tokens, totals.estimated_input_tokens)} in, ${side(totals.output_tokens, totals.estimated_output_tokens)} out`;
}

export function plural(amount: number, noun: string, nouns = `${noun}s`): string {
  return `${whole.format(amount)} ${amount === 1 ? noun : nouns}`;
}

export function duration(millis: Amount): string {
  if (millis == null) return UNKNOWN;
  if (millis < 999.5) return `${Math.round(millis)} ms`;
  if (millis < 59_950) return `${(millis / 1000).toFixed(1)} s`;
  const seconds = Math.round(millis / 1000);
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
  return `${Math.floor(seconds / 3600)} h ${Math.floor((seconds % 3600) / 60)} min`;
}

function formatDate(date: Date, format: Intl.DateTimeFormat): string {
  return Number.isNaN(date.getTime()) ? UNKNOWN : format.format(date);
}

export function dateTime(time: string | number): string {
  return formatDate(new Date(time), dayAndTime);
}

/** `budget_exceeded` becomes `budget exceeded`. */
export function words(identifier: string): string {
  return identifier.replaceAll("_", " ");
}

/** A string as it is, and any other value as JSON. */
export function asText(value: unknown): string {
  return typeof value === "string" ? value : (JSON.stringify(value) ?? "");
}

/** Names as people type them, with commas between. */
export function splitList(text: string): string[] {
  return text
    .split(/[,，]/)
    .map((name) => name.trim())
    .filter(Boolean);
}

/** The time of day for today, and the date for any other day. */
export function shortDate(time: string | number): string {
  const date = new Date(time);
  const isToday = date.toDateString() === new Date().toDateString();
  return formatDate(date, isToday ? timeOfDay : day);
}

/** Only a plain first word changes, and never an address, a path or a setting's name. */
export function capitalized(text: string): string {
  return text.replace(/^\p{Ll}(?=[\p{Ll}']*[,.:;]?(?: |$))/u, (letter) => letter.toUpperCase());
}

/** The studio's words also serve the command, with its flags in brackets and its lists. */
export function withoutCommandLine(text: string): string {
  return text.replace(/ \(--[a-z-]*(?: [\w/.=,-]+)*\)| ?`loopscope [^`]+` lists [^.]*\./g, "");
}
