import {
  type PointerEvent,
  type ReactNode,
  type RefObject,
  useCallback,
  useEffect,
  useEffectEvent,
  useRef,
  useState,
} from "react";
import type { Bisection, Timeline, TimelineColumn } from "../api/types";
import { Canvas, type Painter } from "../components/Canvas";
import { useRun } from "../run/context";
import { useWhatIf } from "../whatif/useWhatIf";
import { drawBisection } from "./drawBisection";
import { drawLanes, drawSelected } from "./drawLanes";
import { drawIdle, drawRoundRuler, drawTimeRuler } from "./drawRuler";
import { drawCursor, drawFlag, drawTracks, shade, stalls } from "./drawTracks";
import { Hover } from "./Hover";
import { columnAt, columnOf, extent, type Frame, lanesTop, markAt, RULER_HEIGHT } from "./layout";
import { drawTests } from "./tests";
import type { Viewport } from "./useViewport";
import { toPosition } from "./viewport";

interface Props {
  frame: Frame;
  drawing: Timeline;
  byTime: boolean;
  viewport: Viewport;
  /** The column of the cursor's round. */
  current: TimelineColumn | undefined;
  /** The snapshots at which other runs were forked from this one. */
  forkRounds: number[];
  bisection: Bisection | undefined;
  laneList: RefObject<HTMLElement | null>;
}

const DRAG_PIXELS = 4;

/** A click selects. A drag pans or, along the ruler, picks the stretch to zoom to. */
export function Plot({
  frame,
  drawing,
  byTime,
  viewport,
  current,
  forkRounds,
  bisection,
  laneList,
}: Props): ReactNode {
  const { cursor, select, colorOf } = useRun();
  const stopRound = useWhatIf().report.data?.runs[0]?.stop_round;
  const canvas = useRef<HTMLCanvasElement>(null);
  const [pointer, setPointer] = useState<{
    x: number;
    y: number;
    clientX: number;
    clientY: number;
  } | null>(null);
  const [press, setPress] = useState<{ x: number; y: number; dragging: boolean } | null>(null);
  const { columns, marks, idle } = drawing;
  const at = (x: number): number => toPosition(x, frame.span, frame.width);
  const brushed =
    press?.dragging && press.y < RULER_HEIGHT && pointer
      ? { start: at(Math.min(press.x, pointer.x)), end: at(Math.max(press.x, pointer.x)) }
      : null;
  const endOf = (round: number): number | undefined =>
    byTime ? (round === 0 ? 0 : columnOf(columns, round)?.end) : round + 1;

  // The marks have a layer of their own, so that moving the cursor or the pointer does not draw them.
  const drawRun = useCallback(
    (painter: Painter): void => {
      if (byTime) drawTimeRuler(painter, frame, idle);
      else drawRoundRuler(painter, frame);
      drawTracks(painter, frame, columns);
      if (frame.hasTests) drawTests(painter, frame, columns);
      for (const gap of idle) drawIdle(painter, ...extent(frame, gap), frame.height);
      drawLanes(painter, frame, marks, colorOf);
    },
    [frame, columns, marks, idle, byTime, colorOf],
  );

  function drawUnder(painter: Painter): void {
    for (const stall of stalls(columns)) shade(painter, frame, stall, "--stall", RULER_HEIGHT);
    if (cursor) {
      const round = byTime ? current : { start: cursor.round, end: cursor.round + 1 };
      if (round) drawCursor(painter, frame, round);
    }
    if (brushed) shade(painter, frame, brushed, "--selected");
  }

  function drawOver(painter: Painter): void {
    const selected = marks.find(({ step }) => step === cursor?.step);
    if (selected) drawSelected(painter, frame, selected);
    const stop = stopRound == null ? undefined : endOf(stopRound);
    if (stop !== undefined) {
      painter.context.globalAlpha = 0.6;
      shade(painter, frame, { start: stop, end: drawing.end }, "--surface", RULER_HEIGHT);
      painter.context.globalAlpha = 1;
    }
    for (const position of new Set(forkRounds.map(endOf))) {
      if (position !== undefined) drawFlag(painter, frame, position, "fork", "--muted");
    }
    if (bisection) drawBisection(painter, frame, bisection, endOf);
    if (drawing.fork_point !== null)
      drawFlag(painter, frame, drawing.fork_point, "forked here", "--accent");
    if (stop !== undefined) drawFlag(painter, frame, stop, "would stop", "--bad");
  }

  function move({ nativeEvent: { offsetX: x, offsetY: y }, clientX, clientY }: PointerEvent): void {
    if (press && (press.dragging || Math.abs(x - press.x) > DRAG_PIXELS)) {
      setPress({ ...press, dragging: true });
      if (press.y >= RULER_HEIGHT) viewport.panBy(at(pointer?.x ?? x) - at(x));
    }
    setPointer({ x, y, clientX, clientY });
  }

  function release({ nativeEvent: { offsetX: x, offsetY: y } }: PointerEvent): void {
    setPress(null);
    if (brushed) viewport.show({ from: brushed.start, to: brushed.end });
    if (!press || press.dragging) return;
    const mark = markAt(frame, marks, x, y);
    const round = byTime ? columnAt(frame, columns, x)?.first_round : Math.floor(at(x));
    if (mark) select({ step: mark.step });
    else if (round !== undefined) select({ round });
  }

  const onWheel = useEffectEvent((event: WheelEvent) => {
    event.preventDefault();
    const { deltaX, deltaY, offsetX, offsetY, shiftKey, ctrlKey } = event;
    const lanes = laneList.current;
    const scrollsLanes =
      lanes && !ctrlKey && offsetY > lanesTop(frame) && lanes.scrollHeight > lanes.clientHeight;
    if (shiftKey || Math.abs(deltaX) > Math.abs(deltaY))
      viewport.panBy(at(deltaX || deltaY) - at(0));
    else if (scrollsLanes) lanes.scrollBy(0, deltaY);
    else viewport.zoomBy(Math.exp(deltaY * (ctrlKey ? 0.008 : 0.003)), at(offsetX));
  });
  useEffect(() => {
    // React's own wheel listener is passive, and could not keep the page from zooming.
    const stop = new AbortController();
    canvas.current?.addEventListener("wheel", (event) => onWheel(event), {
      passive: false,
      signal: stop.signal,
    });
    return () => stop.abort();
  }, []);

  const size = { width: frame.width, height: Math.max(frame.height, 0) };
  const hovered = pointer && !press?.dragging ? pointer : null;
  return (
    <>
      <Canvas className="layer" {...size} draw={drawUnder} />
      <Canvas className="layer" {...size} draw={drawRun} />
      <Canvas
        className="layer"
        canvas={canvas}
        {...size}
        draw={drawOver}
        label="The four metrics and each agent's steps. The transcript lists the same steps."
        onPointerDown={(event) => {
          if (event.button !== 0) return;
          event.currentTarget.setPointerCapture(event.pointerId);
          setPress({ x: event.nativeEvent.offsetX, y: event.nativeEvent.offsetY, dragging: false });
        }}
        onPointerMove={move}
        onPointerUp={release}
        onPointerCancel={() => setPress(null)}
        onPointerLeave={() => setPointer(null)}
        onDoubleClick={({ nativeEvent }) => viewport.zoomBy(0.25, at(nativeEvent.offsetX))}
      />
      {hovered && (
        <Hover
          x={hovered.clientX}
          y={hovered.clientY}
          mark={markAt(frame, marks, hovered.x, hovered.y)}
          pause={idle.find(({ start, end }) => start < at(hovered.x) && at(hovered.x) < end)}
          column={hovered.y < lanesTop(frame) ? columnAt(frame, columns, hovered.x) : undefined}
        />
      )}
    </>
  );
}
