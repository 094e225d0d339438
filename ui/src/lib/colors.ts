// Colours are named by CSS variable, so that the page and the canvas share one theme.

const USER = "user";

const SERIES = 6;

export function seriesColor(position: number): string {
  return `--series-${position % SERIES}`;
}

export function agentColor(agent: string | null | undefined, agents: readonly string[]): string {
  const position = agent == null || agent === USER ? -1 : agents.indexOf(agent);
  return position < 0 ? "--series-user" : seriesColor(position);
}
