// Figures of two batches, each with the interval of its difference.

import type { ReactNode } from "react";
import type { Interval, PairedFigure } from "../api/types";
import { Badge } from "../components/basics";
import { UNKNOWN } from "../lib/format";

type Show = (amount: number) => string;

/** A difference of two shares, in percentage points. */
export function points(share: number): string {
  return `${(share * 100).toFixed(share > 0 && share < 0.01 ? 1 : 0)} pt`;
}

export function FigureTable(props: {
  label: string;
  heading: string;
  names: string[];
  children: ReactNode;
}): ReactNode {
  return (
    <table className="figures paired" aria-label={props.label}>
      <thead>
        <tr>
          <th>{props.heading}</th>
          {props.names.map((name, position) => (
            <th key={position} className="right clip batch" title={name}>
              {name}
            </th>
          ))}
          <th className="change">Difference</th>
          <th className="evidence">Evidence</th>
        </tr>
      </thead>
      <tbody>{props.children}</tbody>
    </table>
  );
}

interface Props {
  title: ReactNode;
  figure: PairedFigure | null;
  show: Show;
  /** Shows the size of a difference, if that has another unit. */
  showChange?: Show;
  higherIsBetter?: boolean;
}

export function FigureRow({
  title,
  figure,
  show,
  showChange = show,
  higherIsBetter = false,
}: Props): ReactNode {
  const signed: Show = (amount) =>
    `${amount < 0 ? "−" : amount > 0 ? "+" : ""}${showChange(Math.abs(amount)).replace(/^[≈≥]/, "")}`;
  const difference = figure?.difference;
  const tone = !figure?.is_clear
    ? "neutral"
    : figure.b > figure.a === higherIsBetter
      ? "good"
      : "bad";
  return (
    <tr>
      <td className="plain">{title}</td>
      <td className="right number">{figure ? show(figure.a) : UNKNOWN}</td>
      <td className="right number">{figure ? show(figure.b) : UNKNOWN}</td>
      <td className="number change">
        <div className="row">
          {difference && <AroundZero interval={difference} tone={tone} />}
          {figure ? signed(figure.b - figure.a) : UNKNOWN}
          {difference && difference.low < difference.high && (
            <span className="small muted">
              {signed(difference.low)} to {signed(difference.high)}
            </span>
          )}
        </div>
      </td>
      <td>
        {figure && (
          <Badge tone={tone}>
            {figure.is_clear ? "clear" : figure.a === figure.b ? "the same" : "could be chance"}
          </Badge>
        )}
      </td>
    </tr>
  );
}

/** The interval beside zero, which is in the middle. Each has its own scale. */
function AroundZero({
  interval: { low, value, high },
  tone,
}: {
  interval: Interval;
  tone: string;
}): ReactNode {
  const reach = Math.max(-low, high) || 1;
  const x = (amount: number): string => `${50 + (amount / reach) * 45}%`;
  return (
    <svg className={`rates around-zero ${tone}`} aria-hidden>
      <rect x="50%" width={1} height="100%" />
      <line x1={x(low)} x2={x(high)} y1={9} y2={9} />
      <circle cx={x(value)} cy={9} r={3} />
    </svg>
  );
}
