// A claim's way through the agents' lanes, with the passage at each step.

import { type ReactNode, useState } from "react";
import type { ChainLink, LinkBasis, LinkRole } from "../api/types";
import { Badge } from "../components/basics";
import { TextButton } from "../components/controls";
import { count } from "../lib/format";
import { truncate } from "../lib/lines";
import { useRun } from "../run/context";
import { edgePath, type Graph, laneX, layOut, type Node } from "./graph";
import { partOf, Quoted } from "./Passage";

const SHOWN_AT_FIRST = 14;
const HEADING_HEIGHT = 60;
const LONGEST_LANE_NAME = 12;

const ROLES: Record<LinkRole, string> = {
  premise: "declared source",
  origin: "first",
  exposure: "was shown it",
  use: "use",
  echo: "echo",
};

const BASES: Record<LinkBasis, string> = {
  matched: "matched text",
  declared: "declared",
  declared_and_matched: "declared and matched",
  confirmed: "confirmed rewording",
  judged: "model's opinion",
};

export function ChainGraph({ links }: { links: ChainLink[] }): ReactNode {
  const { run } = useRun();
  const [limit, setLimit] = useState(SHOWN_AT_FIRST);
  const graph = layOut(
    links.slice(0, limit),
    run.lanes.map((lane) => lane.name),
  );
  const bases = new Set(
    graph.nodes.flatMap(({ link }) => (link.from === null ? [] : [link.basis])),
  );
  return (
    <>
      <div className="chain" style={{ paddingTop: HEADING_HEIGHT }}>
        <Lanes graph={graph} />
        <ol aria-label="Chain">
          {graph.nodes.map((node) => (
            <Row key={node.y} node={node} />
          ))}
        </ol>
      </div>
      {links.length > limit && (
        <TextButton look="small" onClick={() => setLimit(limit + 200)}>
          Show {count(links.length - limit)} later steps
        </TextButton>
      )}
      <p className="row wrap small muted">
        {[...bases].map((basis) => (
          <span key={basis} className="row legend">
            <svg width={22} height={8} aria-hidden>
              <path className={`edge ${basis}`} d="M0 4H22" />
            </svg>
            {BASES[basis]}
          </span>
        ))}
      </p>
    </>
  );
}

function Lanes({ graph: { lanes, nodes, width, height } }: { graph: Graph }): ReactNode {
  const { colorOf } = useRun();
  const color = (agent: string | null): string =>
    `var(${agent === null ? "--muted" : colorOf(agent)})`;
  return (
    <svg width={width} height={height} aria-hidden>
      {lanes.map((agent, lane) => (
        <g key={agent} transform={`translate(${laneX(lane)})`}>
          <line className="lane" y2={height} stroke={color(agent)} />
          <text transform="translate(2 -4) rotate(-45)">
            {truncate(LONGEST_LANE_NAME, agent ?? "run")}
          </text>
        </g>
      ))}
      {nodes.map((node) => {
        const from = node.link.from === null ? undefined : nodes[node.link.from];
        return (
          from && (
            <path key={node.y} className={`edge ${node.link.basis}`} d={edgePath(from, node)} />
          )
        );
      })}
      {nodes.map(({ link, x, y }) => (
        <circle
          key={y}
          className={link.role}
          cx={x}
          cy={y}
          r={link.role === "origin" ? 6.5 : 4}
          color={color(link.agent)}
        />
      ))}
    </svg>
  );
}

function Row({ node: { link, height } }: { node: Node }): ReactNode {
  const { select, cursor } = useRun();
  const isExposure = link.role === "exposure";
  return (
    <li style={{ height }}>
      <button
        type="button"
        className="passage"
        aria-current={!isExposure && cursor?.step === link.index}
        onClick={() => select({ step: link.index })}
      >
        <span className="row small">
          {link.agent && <b className="clip">{link.agent}</b>}
          <span className="muted clip grow">
            {isExposure
              ? `${ROLES.exposure} · round ${link.round}`
              : `round ${link.round} · ${partOf(link)}`}
          </span>
          {link.is_final_answer && <Badge tone="warn">final answer</Badge>}
          {link.basis !== "matched" && link.role !== "premise" && (
            <Badge>{BASES[link.basis]}</Badge>
          )}
          {!isExposure && (
            <Badge tone={link.role === "origin" ? "accent" : "neutral"}>{ROLES[link.role]}</Badge>
          )}
        </span>
        {!isExposure && <Quoted quote={link.quote} brief />}
      </button>
    </li>
  );
}
