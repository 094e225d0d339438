import "./lab.css";

import { Play, Square, Trash2 } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Link } from "wouter";
import { send } from "../api/client";
import { useApi, useChange } from "../api/queries";
import { apiPath } from "../api/routes";
import type {
  ArmResult,
  Experiment,
  ExperimentBudget,
  ExperimentRun,
  Interval,
} from "../api/types";
import { Badge, Facts } from "../components/basics";
import { Confirm } from "../components/Confirm";
import { Button, IconButton, TextButton } from "../components/controls";
import { Fold } from "../components/Fold";
import { Loaded, Problem } from "../components/Loaded";
import {
  costText,
  count,
  percent,
  plural,
  rangeText,
  shortDate,
  UNKNOWN,
  usd,
  words,
} from "../lib/format";
import { runAddress } from "../lib/route";
import { StatusIcon } from "../runs/Status";

const FIRST_RUNS = 5;
const TONES = { running: "accent", stopped: "warn", finished: "good" } as const;

export function budgetText(budget: ExperimentBudget): string {
  const limits = [budget.usd && usd(budget.usd), budget.tokens && `${count(budget.tokens)} tokens`];
  return limits.filter(Boolean).join(" and ");
}

export function ExperimentCard({ experiment }: { experiment: Experiment }): ReactNode {
  const { id, name, state, done, planned, budget, spent_usd: spent } = experiment;
  const stop = useChange(() => send("POST", apiPath("/experiments/{id}/stop", id)));
  const [isForgetting, setForgetting] = useState(false);
  return (
    <section className="card lab" aria-label={`Experiment ${name}`}>
      <header className="row">
        <b className="clip">{name}</b>
        <Badge tone={TONES[state]}>{state}</Badge>
        <span className="grow muted">{shortDate(experiment.created)}</span>
        {state === "running" ? (
          <Button icon={Square} look="compact" onClick={stop.mutate}>
            Stop
          </Button>
        ) : (
          <IconButton
            icon={Trash2}
            label="Forget this experiment; its forks stay"
            onClick={() => setForgetting(true)}
          />
        )}
      </header>
      <div className="body stack tight">
        <p className="row small">
          <progress aria-label="Trials done" value={done} max={planned} />
          {done} of {planned} trials done. Spent {spent !== null && `${usd(spent)} and `}
          {count(experiment.spent_tokens)} tokens, of a budget of {budgetText(budget)}.
        </p>
        {experiment.reason !== null && <Resume experiment={experiment} />}
        <Problem error={stop.error} />
        <Facts
          of={{
            Pattern: experiment.pattern && <span className="plain">{experiment.pattern}</span>,
            "Forks of": <ForkPoints runs={experiment.runs} />,
          }}
        />
        <table>
          <thead>
            <tr>
              <th>Arm</th>
              <th>Done</th>
              {experiment.pattern && <th>Pattern came back (95%)</th>}
              <th>Success (95%)</th>
              <th>Cost per fork (95%)</th>
              <th>Further rounds (95%)</th>
            </tr>
          </thead>
          <tbody>
            {experiment.arms.map((arm) => (
              <ArmRow key={arm.name} arm={arm} hasPattern={experiment.pattern !== null} />
            ))}
          </tbody>
        </table>
        <Fold title="Forks">
          <Forks id={id} />
        </Fold>
      </div>
      {isForgetting && (
        <Confirm
          title={`Forget ${name}?`}
          verb="Forget"
          change={() => send("DELETE", apiPath("/experiments/{id}", id))}
          onClose={() => setForgetting(false)}
        >
          <p>
            The comparison of its {plural(done, "finished trial")} goes, and only a new experiment
            can make it again. Its forks stay in the run list.
          </p>
        </Confirm>
      )}
    </section>
  );
}

/** The runs that are forked, each with the last round that its forks keep. */
export function ForkPoints({ runs }: { runs: ExperimentRun[] }): ReactNode {
  const [showsAll, setShowsAll] = useState(false);
  const shown = showsAll ? runs : runs.slice(0, FIRST_RUNS);
  return (
    <span className="row wrap">
      {shown.map(({ id, name, at }) => (
        <span key={id}>
          {name === null ? (
            `${id} (deleted)`
          ) : (
            <Link href={runAddress(id, { round: (at ?? 0) + 1 })}>{name}</Link>
          )}{" "}
          {at !== null && (
            <span className="muted">{at === 0 ? "from the start" : `after round ${at}`}</span>
          )}
        </span>
      ))}
      {shown.length < runs.length && (
        <TextButton onClick={() => setShowsAll(true)}>
          and {runs.length - shown.length} more
        </TextButton>
      )}
    </span>
  );
}

function Resume(props: { experiment: Experiment }): ReactNode {
  const [budget, setBudget] = useState(props.experiment.budget);
  const [isAsking, setAsking] = useState(false);
  const { name: title, planned, done } = props.experiment;
  const box = (name: keyof ExperimentBudget, label: string): ReactNode =>
    props.experiment.budget[name] != null && (
      <label className="row number">
        {label}
        <input
          type="number"
          step="any"
          defaultValue={budget[name] ?? ""}
          onChange={({ target }) => setBudget({ ...budget, [name]: Number(target.value) })}
        />
      </label>
    );
  return (
    <div className="note row wrap">
      <span className="grow">{props.experiment.reason}</span>
      {box("usd", "Budget in dollars")}
      {box("tokens", "Budget in tokens")}
      <Button icon={Play} onClick={() => setAsking(true)}>
        Resume…
      </Button>
      {isAsking && (
        <Confirm
          title={`Resume ${title}?`}
          verb="Resume"
          look="primary"
          change={() =>
            send("POST", apiPath("/experiments/{id}/resume", props.experiment.id), { body: budget })
          }
          onClose={() => setAsking(false)}
        >
          <p>
            This starts {plural(planned - done, "live fork")}. With what is spent already, the
            experiment may use {budgetText(budget)}.
          </p>
        </Confirm>
      )}
    </div>
  );
}

function ArmRow({ arm, hasPattern }: { arm: ArmResult; hasPattern: boolean }): ReactNode {
  const figure = (interval: Interval | null, show: (figure: number) => string): ReactNode =>
    interval ? (
      <>
        {show(interval.value)}{" "}
        <span className="small muted number">{rangeText(interval, show)}</span>
      </>
    ) : (
      UNKNOWN
    );
  return (
    <tr>
      <td>
        {arm.name} {arm.is_scripted && <Badge>scripted</Badge>}
        <div className="small muted plain">{[...arm.models, ...arm.changes].join(" · ")}</div>
      </td>
      <td>{arm.done}</td>
      {hasPattern && <td>{figure(arm.pattern_rate, percent)}</td>}
      <td>
        {arm.unjudged > 0 ? (
          <span className="muted">{arm.unjudged} without an outcome</span>
        ) : (
          figure(arm.success_rate, percent)
        )}
      </td>
      <td>
        {arm.cost_usd
          ? figure(arm.cost_usd, (cost) => costText(cost, arm.cost_basis))
          : figure(arm.tokens, (tokens) => `${count(Math.round(tokens))} tokens`)}
      </td>
      <td>{figure(arm.rounds, (rounds) => rounds.toFixed(1))}</td>
    </tr>
  );
}

function Forks({ id }: { id: string }): ReactNode {
  return (
    <Loaded query={useApi(apiPath("/experiments/{id}", id))}>
      {({ arms, trials }) =>
        arms.map(({ name }, position) => (
          <div key={name} className="row wrap small">
            <span className="muted">{name}</span>
            {trials.map(
              ({ arm, run, parent, sample, state, status }) =>
                arm === position &&
                run !== null && (
                  <Link
                    key={run}
                    className="row"
                    href={runAddress(run)}
                    title={`${parent}, sample ${sample}: ${state}, ${words(status ?? "")}`}
                  >
                    <StatusIcon status={status ?? "unknown"} />
                  </Link>
                ),
            )}
          </div>
        ))
      }
    </Loaded>
  );
}
