// The visible stretch of the round axis. Round N covers the positions from N to N + 1.

import { range, tickStep } from "d3-array";

export interface Span {
  from: number;
  to: number;
}

const NARROWEST = 0.02;

/** The nearest span of the same length that lies within the bounds. */
export function clampSpan(span: Span, bounds: Span): Span {
  const length = Math.min(Math.max(span.to - span.from, NARROWEST), bounds.to - bounds.from);
  const from = Math.min(Math.max(span.from, bounds.from), bounds.to - length);
  return { from, to: from + length };
}

/** Scales the span by `factor`, keeping `anchor` where it is on the screen. */
export function zoom(span: Span, factor: number, anchor: number, bounds: Span): Span {
  const scale = Math.max(factor, NARROWEST / (span.to - span.from));
  return clampSpan(
    { from: anchor - (anchor - span.from) * scale, to: anchor + (span.to - anchor) * scale },
    bounds,
  );
}

export function pan(span: Span, by: number, bounds: Span): Span {
  return clampSpan({ from: span.from + by, to: span.to + by }, bounds);
}

/** Leaves the span alone if `position` is in it, and otherwise centres it there. */
export function reveal(span: Span, position: number, bounds: Span): Span {
  if (position >= span.from && position <= span.to) return span;
  return pan(span, position - (span.from + span.to) / 2, bounds);
}

export function toX(position: number, span: Span, width: number): number {
  return ((position - span.from) / (span.to - span.from)) * width;
}

export function toPosition(x: number, span: Span, width: number): number {
  return span.from + (x / width) * (span.to - span.from);
}

/** The rounds to label: every 1, 2, 5, 10… so that the labels do not touch. */
export function ticks(span: Span, width: number): number[] {
  const labelWidth = 12 + 7 * String(Math.ceil(span.to)).length;
  // d3 takes the nearest round step, which can be this much smaller than the one asked for.
  const count = Math.max(width, 1) / (labelWidth * Math.sqrt(2.5));
  const step = Math.max(1, tickStep(span.from, span.to, count));
  return range(Math.ceil(Math.floor(span.from) / step) * step, span.to, step);
}
