import { ChevronLeft, ChevronRight, Pause, Play, Scan, ZoomIn, ZoomOut } from "lucide-react";
import { type ReactNode, useEffect, useEffectEvent, useState } from "react";
import { Choice, IconButton } from "../components/controls";
import { Explained } from "../components/Explained";
import { useCommands } from "../lib/commands";
import { wholeNumber } from "../lib/route";
import { useRun } from "../run/context";
import { Legend } from "./Legend";
import type { Viewport } from "./useViewport";

const STEP_MS = 700;

export function Controls({
  byTime,
  viewport,
  position,
}: {
  byTime: boolean;
  viewport: Viewport;
  position: number | undefined;
}): ReactNode {
  const { run, cursor, select, view, change } = useRun();
  const [playing, setPlaying] = useState(false);
  const { from, to } = viewport.span;
  const anchor =
    position !== undefined && position >= from && position <= to ? position : (from + to) / 2;
  const hasTimes = run.duration_ms !== null;
  const atEnd = (cursor?.step ?? 0) >= run.step_count - 1;

  const moveRound = (by: number): void => {
    const round = (wholeNumber(view.get("round")) ?? cursor?.round ?? 0) + by;
    select({ round: Math.max(0, Math.min(round, run.summary.rounds)) });
  };
  const setAxis = (axis: string): void =>
    change({ axis: axis === "time" ? axis : null, from: null, to: null });
  const togglePlay = (): void => {
    if (!playing && atEnd) select({ step: 0 });
    setPlaying(!playing);
  };
  const advance = useEffectEvent(() =>
    atEnd ? setPlaying(false) : select({ step: (cursor?.step ?? -1) + 1 }),
  );
  useEffect(() => {
    if (!playing) return;
    const timer = setInterval(() => advance(), STEP_MS);
    return () => clearInterval(timer);
  }, [playing]);

  useCommands("Timeline", [
    { title: "Next round", keys: ["l", "ArrowRight"], run: () => moveRound(1) },
    { title: "Previous round", keys: ["h", "ArrowLeft"], run: () => moveRound(-1) },
    { title: "Play or pause", keys: [" "], run: togglePlay },
    { title: "Zoom in", keys: ["w", "+"], run: () => viewport.zoomBy(0.6, anchor) },
    { title: "Zoom out", keys: ["s", "-"], run: () => viewport.zoomBy(1 / 0.6, anchor) },
    { title: "Pan left", keys: ["a"], run: () => viewport.panBy((from - to) / 4) },
    { title: "Pan right", keys: ["d"], run: () => viewport.panBy((to - from) / 4) },
    { title: "Show the whole run", keys: ["0"], run: () => viewport.show(null) },
    hasTimes && {
      title: "Switch between rounds and clock time",
      keys: ["x"],
      run: () => setAxis(byTime ? "round" : "time"),
    },
  ]);

  return (
    <div className="toolbar slim timeline-controls">
      <IconButton icon={ChevronLeft} label="Previous round" onClick={() => moveRound(-1)} />
      <IconButton
        icon={playing ? Pause : Play}
        label={playing ? "Pause" : "Play"}
        onClick={togglePlay}
      />
      <IconButton icon={ChevronRight} label="Next round" onClick={() => moveRound(1)} />
      <span className="grow" />
      <span className="muted legend-name">
        <Explained text={<Legend />}>Legend</Explained>
      </span>
      <IconButton icon={ZoomOut} label="Zoom out" onClick={() => viewport.zoomBy(2, anchor)} />
      <IconButton icon={ZoomIn} label="Zoom in" onClick={() => viewport.zoomBy(0.5, anchor)} />
      <IconButton icon={Scan} label="Show the whole run" onClick={() => viewport.show(null)} />
      {hasTimes && (
        <Choice
          label="Axis"
          options={{ round: "Rounds", time: "Time" }}
          chosen={byTime ? "time" : "round"}
          onChoose={setAxis}
        />
      )}
    </div>
  );
}
