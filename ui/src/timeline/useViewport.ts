import { useEffect, useEffectEvent, useState } from "react";
import { useSettled } from "../lib/hooks";
import { useRun } from "../run/context";
import { clampSpan, pan, reveal, type Span, zoom } from "./viewport";

export interface Viewport {
  span: Span;
  isZoomed: boolean;
  /** Null shows the whole run, however it grows. */
  show: (span: Span | null) => void;
  zoomBy: (factor: number, anchor: number) => void;
  panBy: (distance: number) => void;
}

/** The visible stretch. It is kept in the address, and keeps the cursor's `position` in view. */
export function useViewport(bounds: Span, position: number | undefined): Viewport {
  const { view, change } = useRun();
  const [chosen, setChosen] = useState<Span | null>(() => {
    const [from, to] = [Number(view.get("from")), Number(view.get("to"))];
    return to > from ? { from, to } : null;
  });
  const adjust = (next: (span: Span) => Span | null): void =>
    setChosen((old) => {
      const span = next(clampSpan(old ?? bounds, bounds));
      return span && span.to - span.from < bounds.to - bounds.from ? clampSpan(span, bounds) : null;
    });

  const [revealed, setRevealed] = useState(position);
  if (position !== revealed) {
    setRevealed(position);
    if (position !== undefined && revealed !== undefined)
      adjust((span) => reveal(span, position, bounds));
  }

  const settled = useSettled(chosen, 200);
  const remember = useEffectEvent((span: Span | null) => {
    if (span || view.has("to")) change({ from: span?.from.toFixed(3), to: span?.to.toFixed(3) });
  });
  useEffect(() => remember(settled), [settled]);

  return {
    span: clampSpan(chosen ?? bounds, bounds),
    isZoomed: chosen !== null,
    show: (span) => adjust(() => span),
    zoomBy: (factor, anchor) => adjust((span) => zoom(span, factor, anchor, bounds)),
    panBy: (distance) => adjust((span) => pan(span, distance, bounds)),
  };
}
