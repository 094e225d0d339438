import type { MouseEvent, ReactNode } from "react";
import { Link, useLocation } from "wouter";
import { send } from "../api/client";
import { useChange } from "../api/queries";
import { apiPath } from "../api/routes";
import type { EndStatus, Strip, WhatIf } from "../api/types";
import { type BrakeValues, filled, whatIfChange } from "../brakes/values";
import { Swatch } from "../components/basics";
import { Cost } from "../components/Cost";
import { Problem } from "../components/Loaded";
import { costText } from "../lib/format";
import { runAddress } from "../lib/route";
import { StatusIcon, statusText } from "../runs/Status";
import { colorOf, letterOf } from "./view";

/** With more rounds than this, their borders would hide the strip. */
const MOST_CELLS = 80;

interface Props {
  strips: Strip[];
  configs: BrakeValues[];
  mostRounds: number;
}

export function Strips({ strips, configs, mostRounds }: Props): ReactNode {
  const label = useChange(({ id, outcome }: { id: string; outcome: EndStatus }) =>
    send("PATCH", apiPath("/runs/{id}", id), { body: { outcome } }),
  );
  const address = (strip: Strip, config: number, round: number | null): string =>
    runAddress(strip.id, { ...whatIfChange(filled(configs[config] ?? {})), round: round || null });
  return (
    <>
      <Problem error={label.error} />
      <table className="lab-strips">
        <thead>
          <tr>
            <th className="name">Run</th>
            <th className="outcome">
              <span className="when-wide">Outcome</span>
            </th>
            <th>Rounds 1 to {mostRounds}; the pale ones would not have run</th>
            <th className="cost">Cost</th>
            {configs.map((_, config) => (
              <th key={config} className="cut">
                <Swatch color={colorOf(config)} /> {letterOf(config)}{" "}
                <span className="when-wide">stops</span>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {strips.map((strip) => (
            <tr key={strip.id}>
              <td className="clip">
                <Link href={runAddress(strip.id)} title={strip.name}>
                  {strip.name}
                </Link>
              </td>
              <td>
                <Outcome
                  strip={strip}
                  onLabel={(outcome) => label.mutate({ id: strip.id, outcome })}
                />
              </td>
              <td>
                {strip.cuts.map((cut, config) => (
                  <Lane
                    key={config}
                    rounds={strip.rounds}
                    mostRounds={mostRounds}
                    cut={cut}
                    color={colorOf(config)}
                    addressOf={(round) => address(strip, config, round)}
                  />
                ))}
              </td>
              <td>
                <Cost amount={strip.cost_usd} basis={strip.cost_basis} />
              </td>
              {strip.cuts.map((cut, config) => (
                <td key={config} className="number">
                  {cut.stop_round !== null && (
                    <Link
                      className={cut.success_lost ? "bad" : undefined}
                      href={address(strip, config, cut.stop_round)}
                      title={`${cut.brake} saves ${costText(cut.saved_usd, cut.cost_basis)}`}
                    >
                      after {cut.stop_round}
                      {cut.success_lost ? ", lost" : cut.already_passed && ", passed"}
                    </Link>
                  )}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </>
  );
}

function Outcome(props: { strip: Strip; onLabel: (outcome: EndStatus) => void }): ReactNode {
  const { name, status, outcome_basis: basis } = props.strip;
  return (
    <span className="row">
      <StatusIcon status={status} />
      <select
        className="grow"
        aria-label={`Outcome of ${name}`}
        title={statusText(props.strip)}
        value=""
        onChange={({ target }) => props.onLabel(target.value as EndStatus)}
      >
        <option value="">{statusText(props.strip)}</option>
        <option value="succeeded">Label as succeeded</option>
        <option value="failed">Label as failed</option>
        {basis === "labelled" && <option value="unknown">Remove the label</option>}
      </select>
    </span>
  );
}

interface LaneProps {
  rounds: number;
  mostRounds: number;
  cut: WhatIf;
  color: string;
  addressOf: (round: number) => string;
}

/** For the mouse. The links beside it lead to the same places. */
function Lane({ rounds, mostRounds, cut, color, addressOf }: LaneProps): ReactNode {
  const [, navigate] = useLocation();
  const open = ({ currentTarget, clientX }: MouseEvent): void => {
    const { left, width } = currentTarget.getBoundingClientRect();
    navigate(addressOf(Math.min(Math.floor(((clientX - left) / width) * rounds) + 1, rounds)));
  };
  return (
    <div
      className={`lab-lane ${cut.success_lost ? "lost" : ""} ${mostRounds <= MOST_CELLS ? "cells" : ""}`}
      aria-hidden
      style={{
        width: `${(rounds / Math.max(mostRounds, 1)) * 100}%`,
        color: `var(${color})`,
        backgroundSize: `${100 / rounds}% 100%`,
      }}
      onClick={open}
    >
      {cut.stop_round !== null && <span style={{ left: `${(cut.stop_round / rounds) * 100}%` }} />}
    </div>
  );
}
