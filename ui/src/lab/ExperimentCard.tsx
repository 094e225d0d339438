import { Play, Square, Trash2 } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Link } from "wouter";
import { send } from "../api/client";
import { useApi, useChange } from "../api/queries";
import { apiPath } from "../api/routes";
import type { ArmResult, Experiment, ExperimentBudget, Interval } from "../api/types";
import { Badge } from "../components/basics";
import { Confirm } from "../components/Confirm";
import { Button, IconButton } from "../components/controls";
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
    <section className="card" aria-label={`Experiment ${name}`}>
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
        <table>
          <thead>
            <tr>
              <th>Arm</th>
              <th>Done</th>
              <th>Success (95%)</th>
              <th>Cost per fork (95%)</th>
              <th>Further rounds (95%)</th>
            </tr>
          </thead>
          <tbody>
            {experiment.arms.map((arm) => (
              <ArmRow key={arm.name} arm={arm} />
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

function ArmRow({ arm }: { arm: ArmResult }): ReactNode {
  const figure = (interval: Interval | null, show: (figure: number) => string): ReactNode =>
    interval ? (
      <>
        {show(interval.value)} <span className="small muted">{rangeText(interval, show)}</span>
      </>
    ) : (
      UNKNOWN
    );
  return (
    <tr>
      <td>
        {arm.name} {arm.is_scripted && <Badge>scripted</Badge>}
      </td>
      <td>{arm.done}</td>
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
