// Colours are named by CSS variable, so that the page and the canvas share one theme.

import type { Lane } from "../api/types";

const USER = "user";

const SERIES = 6;

export function seriesColor(position: number): string {
  return `--series-${position % SERIES}`;
}

export function agentColors(lanes: Lane[]): (agent: string | null | undefined) => string {
  const agents = lanes.filter((lane) => lane.is_agent).map((lane) => lane.name);
  return (agent) => {
    const position = agent == null || agent === USER ? -1 : agents.indexOf(agent);
    return position < 0 ? "--series-user" : seriesColor(position);
  };
}
