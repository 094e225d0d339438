import type { ReactNode } from "react";
import { Canvas, type Painter } from "../components/Canvas";
import { drawBar, drawGlyph, type Glyph } from "./drawLanes";
import { drawIdle } from "./drawRuler";
import { drawTestBar } from "./tests";

const bar =
  (kind: string) =>
  (painter: Painter): void =>
    drawBar(painter, kind, "--series-0", 1, 16, 8);

const glyph =
  (name: Glyph) =>
  (painter: Painter): void =>
    drawGlyph(painter, name, 9, 8);

const LEGEND: Record<string, (painter: Painter) => void> = {
  "Model call": bar("model_call"),
  Message: bar("message"),
  "Tool call": bar("tool_call"),
  "State write": bar("state_write"),
  "Error or refusal": glyph("error"),
  Escalation: glyph("escalation"),
  Edit: glyph("edit"),
  "Passed check": glyph("passed_check"),
  "Failed check": glyph("failed_check"),
  "Unknown result": glyph("unknown_check"),
  "Tests passed": (painter) => drawTestBar(painter, [1, 0], [5, 1, 8, 14]),
  "Tests failed": (painter) => drawTestBar(painter, [0, 1], [5, 1, 8, 14]),
  Compaction: glyph("compaction"),
  Brake: glyph("brake"),
  Reminder: glyph("reminder"),
  Question: glyph("question"),
  "Tool starts": glyph("tool_started"),
  "Pause, shortened": (painter) => drawIdle(painter, 3, 12, 16),
};

export function Legend(): ReactNode {
  return (
    <div className="stack tight">
      <div className="timeline-legend">
        {Object.entries(LEGEND).map(([name, draw]) => (
          <span key={name} className="row">
            <Canvas width={18} height={16} label={name} draw={draw} />
            {name}
          </span>
        ))}
      </div>
      <span className="muted">
        Shaded rounds changed no state. A gap in a metric is unknown, and a hairline is zero. Scroll
        to zoom, drag to pan, or drag along the ruler to pick a stretch.
      </span>
    </div>
  );
}
