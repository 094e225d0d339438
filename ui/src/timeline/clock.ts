// The time axis. A unit is a millisecond, except within the long pauses that the studio shortens.

import type { IdleGap } from "../api/types";
import type { Span } from "./viewport";

const CLOCK_STEPS = [
  1, 10, 100, 500, 1e3, 2e3, 5e3, 15e3, 30e3, 6e4, 12e4, 3e5, 9e5, 18e5, 36e5, 108e5, 216e5,
];
const LABEL_WIDTH = 70;
/** What a label may need, up to the next pause. */
const LEAST_LABEL_WIDTH = 46;

export interface TimeTick {
  position: number;
  /** Milliseconds since the run began. */
  millis: number;
}

/** The times to label, at steps that a clock has. None falls in a pause, or runs into one. */
export function timeTicks(span: Span, width: number, idle: IdleGap[]): TimeTick[] {
  const pixel = (span.to - span.from) / Math.max(width, 1);
  const least = pixel * LABEL_WIDTH;
  const every = CLOCK_STEPS.find((step) => step >= least) ?? Math.ceil(least / 432e5) * 432e5;
  const ticks: TimeTick[] = [];
  let [from, skipped] = [0, 0];
  for (const gap of [...idle, { start: Infinity, end: Infinity, idle_ms: 0 }]) {
    const last = Math.min(span.to, gap.start - pixel * LEAST_LABEL_WIDTH);
    let millis = Math.ceil((Math.max(from, span.from) + skipped) / every) * every;
    for (; millis - skipped <= last; millis += every)
      ticks.push({ position: millis - skipped, millis });
    from = gap.end;
    skipped += gap.idle_ms - (gap.end - gap.start);
  }
  return ticks;
}

/** Milliseconds from the start as `m:ss`, with hours and fractions where there are any. */
export function clock(millis: number): string {
  const two = (amount: number): string => String(Math.floor(amount)).padStart(2, "0");
  const hours = Math.floor(millis / 36e5);
  const minutes = (millis / 6e4) % 60;
  const fraction = millis % 1000 === 0 ? "" : ((millis % 1000) / 1000).toString().slice(1, 5);
  return `${hours > 0 ? `${hours}:${two(minutes)}` : Math.floor(minutes)}:${two((millis / 1000) % 60)}${fraction}`;
}
