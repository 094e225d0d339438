import type { ReactNode, RefObject } from "react";
import { useApi } from "../api/queries";
import { apiPath } from "../api/routes";
import { Swatch } from "../components/basics";
import { Explained } from "../components/Explained";
import { percent, UNKNOWN } from "../lib/format";
import { caveatOn } from "../lib/metrics";
import { useRun } from "../run/context";
import {
  LANE_HEIGHT,
  lanesTop,
  OVERVIEW_HEIGHT,
  RULER_HEIGHT,
  TESTS_TRACK,
  TRACKS,
} from "./layout";

interface Props {
  hasOwnLane: boolean;
  hasTests: boolean;
  /** The tests that passed in the cursor's round, of those that ran. */
  tests: string | null;
  laneList: RefObject<HTMLDivElement | null>;
  onScroll: (top: number) => void;
}

/** The names of the rows, with their values in the cursor's round. */
export function Gutter({ hasOwnLane, hasTests, tests, laneList, onScroll }: Props): ReactNode {
  const { id, run, cursor, colorOf, view, change } = useRun();
  const round = cursor?.round ?? 0;
  const values = useApi(round > 0 ? apiPath("/runs/{id}/rounds", id) : null, {
    offset: round - 1,
    limit: 1,
  }).data?.rounds[0];
  const overlaps = new Map(values?.agent_overlap.map(({ agent, overlap }) => [agent, overlap]));
  const only = view.get("agent");
  return (
    <div className="gutter">
      <div style={{ height: OVERVIEW_HEIGHT + lanesTop({ hasTests }) }}>
        <div className="row" style={{ height: OVERVIEW_HEIGHT + RULER_HEIGHT }}>
          <b className="grow number" aria-live="polite">
            {round === 0 ? "Start" : `Round ${round}`}{" "}
            {round > 0 && <span className="muted of">of {run.summary.rounds}</span>}
          </b>
        </div>
        {TRACKS.map(({ metric: { field, name, explanation, show }, height }) => {
          const note = caveatOn(field, run);
          return (
            <div key={field} className="row" style={{ height }}>
              <span className="grow clip">
                <Explained text={`${explanation} ${note?.text ?? ""}`}>
                  {name}
                  {note?.label && <span className="basis">{note.label}</span>}
                </Explained>
              </span>
              <span className="number">{show(values)}</span>
            </div>
          );
        })}
        {hasTests && (
          <div className="row" style={{ height: TESTS_TRACK.height }}>
            <span className="grow clip">
              <Explained text="Of the tests in a round's last test run, the share that passed, with the failed ones above it. Runs may cover different tests.">
                Tests passed
              </Explained>
            </span>
            <span className="number">{tests ?? UNKNOWN}</span>
          </div>
        )}
      </div>
      <div
        ref={laneList}
        className="scroll lanes"
        onScroll={({ currentTarget }) => onScroll(currentTarget.scrollTop)}
      >
        {run.lanes.map(({ name, depth }) => (
          <button
            key={name}
            type="button"
            className="row"
            style={{ height: LANE_HEIGHT, paddingLeft: 14 + Math.min(depth, 4) * 10 }}
            title={`${name}: show only its steps`}
            aria-pressed={only === name}
            onClick={() => change({ agent: only === name ? null : name })}
          >
            <Swatch color={colorOf(name)} />
            <span className="grow clip">{name}</span>
            {overlaps.has(name) && (
              <span className="number muted" title="This agent's overlap in the round">
                {percent(overlaps.get(name))}
              </span>
            )}
          </button>
        ))}
        {hasOwnLane && (
          <div className="row muted" style={{ height: LANE_HEIGHT, paddingLeft: 30 }}>
            the run
          </div>
        )}
      </div>
    </div>
  );
}
