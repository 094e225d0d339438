// Savings against successes lost. The axis of losses is stretched near 0, where choices are made.

import { scaleLinear, scaleLog, scaleSqrt } from "d3-scale";
import { type MouseEvent, type ReactNode, useRef, useState } from "react";
import type { SweepReport, SweptConfig } from "../api/types";
import { brakesText } from "../brakes/values";
import { finePercent, percent, plural } from "../lib/format";
import { useSize } from "../lib/hooks";

const HEIGHT = 330;
const [LEFT, RIGHT, TOP, BOTTOM] = [56, 16, 12, 38];
const REACH_PX = 14;
const SAVING_TICKS = 5;
const LABEL_GAP_PX = 36;

interface Props {
  report: SweepReport;
  onPick: (brakes: unknown) => void;
}

export function Frontier({ report, onPick }: Props): ReactNode {
  const { configs, recommended, population } = report;
  const box = useRef<HTMLElement>(null);
  const { width } = useSize(box);
  const [pointed, setPointed] = useState<SweptConfig | null>(null);
  const { held_out: heldOut } = recommended;
  const highestLoss = Math.ceil((heldOut?.loss_share?.high ?? 0) * population.successes);
  const mostLost = Math.max(1, highestLoss, ...configs.map((it) => it.successes_lost));
  const mostSaved = Math.max(0.05, ...configs.map((it) => it.saved_share ?? 0));
  const x = scaleSqrt([0, mostLost], [LEFT + 10, width - RIGHT]);
  const savings = scaleLinear(
    [0, Math.max(mostSaved, heldOut?.saved_share?.high ?? 0)],
    [HEIGHT - BOTTOM, TOP],
  ).nice(SAVING_TICKS);
  const y = (share: number | null): number => savings(share ?? 0);
  // A logarithmic scale's ticks are dense near 0, as this axis needs.
  const lossTicks = [0];
  for (const lost of scaleLog().domain([1, mostLost]).ticks().filter(Number.isInteger))
    if (x(lost) - x(lossTicks.at(-1) ?? 0) > LABEL_GAP_PX) lossTicks.push(lost);
  const front = configs
    .filter((it) => it.on_frontier)
    .sort((a, b) => a.successes_lost - b.successes_lost);
  const stairs = front.map(({ successes_lost: lost, saved_share: saved }, at) =>
    at === 0 ? `M${x(lost)} ${y(saved)}` : `H${x(lost)}V${y(saved)}`,
  );
  const dot = (it: SweptConfig, look: string, radius: number, key?: number): ReactNode => (
    <circle
      key={key}
      className={look}
      cx={x(it.successes_lost)}
      cy={y(it.saved_share)}
      r={radius}
    />
  );
  const point = ({ currentTarget, clientX, clientY }: MouseEvent): void => {
    const { left, top } = currentTarget.getBoundingClientRect();
    // Of configurations that coincide, the one on the frontier is the simplest.
    const distance = (it: SweptConfig): number =>
      Math.hypot(x(it.successes_lost) + left - clientX, y(it.saved_share) + top - clientY) -
      (it.on_frontier ? 3 : it.preset ? 2 : 0);
    const near = configs.filter((it) => distance(it) < REACH_PX);
    setPointed(near.sort((a, b) => distance(a) - distance(b))[0] ?? null);
  };

  return (
    <figure ref={box} className="stack tight">
      <svg
        className={pointed ? "lab-plot pointing" : "lab-plot"}
        width="100%"
        height={HEIGHT}
        aria-hidden
        onMouseMove={point}
        onMouseLeave={() => setPointed(null)}
        onClick={() => pointed && onPick(pointed.brakes)}
      >
        {savings.ticks(SAVING_TICKS).map((share) => (
          <g key={share} transform={`translate(0 ${y(share)})`}>
            <line x1={LEFT} x2={width} />
            <text x={LEFT - 6} dy={4} textAnchor="end">
              {percent(share)}
            </text>
          </g>
        ))}
        {lossTicks.map((lost) => (
          <text key={lost} x={x(lost)} y={HEIGHT - BOTTOM + 16} textAnchor="middle">
            {lost}
          </text>
        ))}
        <text x={(LEFT + width) / 2} y={HEIGHT - 4} textAnchor="middle">
          Successes lost, of {population.successes} (square-root scale)
        </text>
        <text transform={`translate(11 ${(HEIGHT - BOTTOM) / 2}) rotate(-90)`} textAnchor="middle">
          Share of {population.share_of} saved
        </text>
        {configs.map((it, at) => !it.on_frontier && !it.preset && dot(it, "other", 2.5, at))}
        <path className="stairs" d={stairs.join("")} />
        {front.map((it, at) => dot(it, "front", 4, at))}
        {configs.map((it, at) => it.preset && dot(it, "preset", 4, at))}
        {heldOut?.saved_share && heldOut.loss_share && (
          <path
            className="held-out"
            d={
              `M${x(heldOut.loss_share.low * heldOut.successes)} ${y(heldOut.saved_share.value)}` +
              `H${x(heldOut.loss_share.high * heldOut.successes)}` +
              `M${x(heldOut.score.successes_lost)} ${y(heldOut.saved_share.low)}` +
              `V${y(heldOut.saved_share.high)}`
            }
          />
        )}
        <circle
          className="chosen"
          cx={x(recommended.successes_lost)}
          cy={y(recommended.saved_share)}
          r={8}
        />
        {pointed && dot(pointed, "pointed", 6)}
      </svg>
      <figcaption className="small lab-legend">
        {pointed ? (
          <span>
            <code>
              {(pointed.preset ? `${pointed.preset}: ` : "") + brakesText(pointed.brakes)}
            </code>{" "}
            saves {finePercent(pointed.saved_share)} and loses {pointed.successes_lost}. Click to
            try it.
          </span>
        ) : (
          <>
            <span className="other">{plural(configs.length, "configuration")}</span>
            <span className="front">frontier</span>
            <span className="preset">presets</span>
            <span className="chosen">recommended</span>
            {heldOut && <span className="held-out">held out, 95%</span>}
          </>
        )}
      </figcaption>
    </figure>
  );
}
