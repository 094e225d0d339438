import type { PointerEvent, ReactNode } from "react";
import type { TimelineColumn } from "../api/types";
import { Canvas, type Painter } from "../components/Canvas";
import { shade, stalls } from "./drawTracks";
import { extent, OVERVIEW_HEIGHT as HEIGHT } from "./layout";
import type { Viewport } from "./useViewport";
import { type Span, toPosition } from "./viewport";

interface Props {
  width: number;
  bounds: Span;
  columns: TimelineColumn[];
  viewport: Viewport;
  position: number | undefined;
}

/** The whole run's progress, with the visible stretch as a window to drag. */
export function Overview({ width, bounds, columns, viewport, position }: Props): ReactNode {
  const frame = { span: bounds, width, height: HEIGHT };
  const { from, to } = viewport.span;

  function draw(painter: Painter): void {
    const { context, color } = painter;
    for (const stall of stalls(columns)) shade(painter, frame, stall, "--mark", HEIGHT - 4);
    context.fillStyle = color("--line-strong");
    for (const column of columns) {
      const [x, columnWidth] = extent(frame, column);
      const bar = (column.state_change_rate ?? 0) * (HEIGHT - 5);
      context.fillRect(x, HEIGHT - bar, Math.max(columnWidth, 1), bar);
    }
    if (viewport.isZoomed) {
      context.globalAlpha = 0.3;
      shade(painter, frame, { start: from, end: to }, "--accent");
      context.globalAlpha = 1;
    }
    if (position !== undefined)
      shade(painter, frame, { start: position, end: position }, "--accent");
  }

  function centre({ buttons, nativeEvent }: PointerEvent): void {
    const middle = toPosition(nativeEvent.offsetX, bounds, width);
    if (buttons === 1)
      viewport.show({ from: middle - (to - from) / 2, to: middle + (to - from) / 2 });
  }

  return (
    <Canvas
      className="overview"
      width={width}
      height={HEIGHT}
      label="Progress over the whole run"
      draw={draw}
      onPointerMove={centre}
      onPointerDown={(event) => {
        event.currentTarget.setPointerCapture(event.pointerId);
        centre(event);
      }}
    />
  );
}
