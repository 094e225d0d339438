import { X } from "lucide-react";
import type { ReactNode } from "react";
import type { BrakeSetting } from "../api/types";
import { IconButton } from "../components/controls";
import { Problem } from "../components/Loaded";

const SECONDS: Record<string, number> = { "": 1, ms: 0.001, s: 1, m: 60, h: 3600, d: 86_400 };
const LEAST_END = 10;

interface Props {
  name: string;
  setting: BrakeSetting | undefined;
  /** The highest reading among the runs. */
  highest: number | null;
  value: string;
  problem: Error | null;
  /** `null` takes the brake away. */
  onChange: (value: string | null) => void;
}

/** From the tightest limit to one that no run reaches, in at most a few hundred round steps. */
function scaleOf(kind: BrakeSetting["kind"], highest: number): { step: number; max: number } {
  if (kind === "share") return { step: 0.01, max: 1 };
  const round = 10 ** Math.floor(Math.log10(highest / 30));
  const step = kind === "usd" ? round : Math.max(round, 1);
  const end = (Math.floor(highest / step) + 1) * step;
  return { step, max: kind === "usd" ? end : Math.max(end, LEAST_END) };
}

/** Only places the thumb. The studio reads the text itself. */
function positionOf(value: string): number {
  const parts = [...value.matchAll(/([\d.]+)\s*(ms|[smhd]?)/g)];
  return parts.reduce(
    (sum, [, amount, unit]) => sum + Number(amount) * (SECONDS[unit ?? ""] ?? 1),
    0,
  );
}

export function Slider({ name, setting, highest, value, problem, onChange }: Props): ReactNode {
  const kind = setting?.kind ?? "flag";
  const reach = name === "overlap_rounds" ? 1 : highest;
  const { step, max } = scaleOf(kind, reach ?? 1);
  return (
    <div className="lab-slider" title={setting?.description}>
      <code className="clip">{name}</code>
      {reach === null || kind === "flag" ? (
        <span className="small muted clip">{reach === null && "never trips on these runs"}</span>
      ) : (
        <input
          type="range"
          aria-label={name}
          min={step}
          max={max}
          step={step}
          value={positionOf(value) || 0}
          onChange={({ target }) => onChange(target.value + (kind === "duration" ? "s" : ""))}
        />
      )}
      <input
        aria-label={`Value of ${name}`}
        aria-invalid={problem !== null}
        value={value}
        onChange={({ target }) => onChange(target.value)}
      />
      <IconButton icon={X} label={`Remove ${name}`} onClick={() => onChange(null)} />
      <Problem error={problem} small />
    </div>
  );
}
