// Where a chain's nodes and edges go: a column for each agent, and a row for each link.

import type { ChainLink } from "../api/types";

const LANE_WIDTH = 20;
const QUOTED_ROW = 60;
const PLAIN_ROW = 24;
/** A node sits beside the first line of its row. */
const NODE_OFFSET = 12;
const BEND = 9;

export interface Node {
  link: ChainLink;
  x: number;
  y: number;
  height: number;
}

export interface Graph {
  /** Null is the lane of steps that belong to no agent. */
  lanes: (string | null)[];
  nodes: Node[];
  width: number;
  height: number;
}

export function laneX(lane: number): number {
  return (lane + 0.5) * LANE_WIDTH;
}

/** Lanes keep the order that they have on the timeline. */
export function layOut(links: ChainLink[], order: string[]): Graph {
  const rank = (agent: string | null): number =>
    agent !== null && order.includes(agent) ? order.indexOf(agent) : order.length;
  const lanes = [...new Set(links.map((link) => link.agent))].toSorted((a, b) => rank(a) - rank(b));
  let top = 0;
  const nodes = links.map((link) => {
    const height = link.role === "exposure" ? PLAIN_ROW : QUOTED_ROW;
    top += height;
    return { link, x: laneX(lanes.indexOf(link.agent)), y: top - height + NODE_OFFSET, height };
  });
  return { lanes, nodes, width: lanes.length * LANE_WIDTH, height: top };
}

/** Down the earlier node's lane, and across just before the later node. */
export function edgePath(from: Node, to: Node): string {
  const turn = Math.sign(to.x - from.x) * BEND;
  return `M${from.x} ${from.y}V${to.y - BEND}Q${from.x} ${to.y} ${from.x + turn} ${to.y}H${to.x}`;
}
