import { Play, Square, Trash2 } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Link } from "wouter";
import { send } from "../api/client";
import { useApi, useChange } from "../api/queries";
import type { ArmResult, Experiment, ExperimentBudget, Interval } from "../api/types";
import { Badge } from "../components/basics";
import { Button, IconButton } from "../components/controls";
import { Fold } from "../components/Fold";
import { Loaded, Problem } from "../components/Loaded";
import { costText, count, percent, rangeText, shortDate, UNKNOWN, usd, words } from "../lib/format";
import { runAddress } from "../lib/route";
import { StatusIcon } from "../runs/Status";

const TONES = { running: "accent", stopped: "warn", finished: "good" } as const;

export function budgetText(budget: ExperimentBudget): string {
  const limits = [budget.usd && usd(budget.usd), budget.tokens && `${count(budget.tokens)} tokens`];
  return limits.filter(Boolean).join(" and ");
}

export function ExperimentCard({ experiment }: { experiment: Experiment }): ReactNode {
  const { id, name, state, done, planned, budget, spent_usd: spent } = experiment;
  const path = `/experiments/${encodeURIComponent(id)}`;
  const act = useChange((request: () => Promise<unknown>) => request());
  return (
    <section className="card" aria-label={`Experiment ${name}`}>
      <header className="row">
        <b className="clip">{name}</b>
        <Badge tone={TONES[state]}>{state}</Badge>
        <span className="grow muted">{shortDate(experiment.created)}</span>
        {state === "running" ? (
          <Button
            icon={Square}
            look="compact"
            onClick={() => act.mutate(() => send("POST", `${path}/stop`))}
          >
            Stop
          </Button>
        ) : (
          <IconButton
            icon={Trash2}
            label="Forget this experiment; its forks stay"
            onClick={() => act.mutate(() => send("DELETE", path))}
          />
        )}
      </header>
      <div className="body stack tight">
        <p className="row small">
          <progress aria-label="Trials done" value={done} max={planned} />
          {done} of {planned} trials done. Spent {spent !== null && `${usd(spent)} and `}
          {count(experiment.spent_tokens)} tokens, of a budget of {budgetText(budget)}.
        </p>
        {experiment.reason !== null && (
          <Resume
            experiment={experiment}
            onResume={(larger) => act.mutate(() => send("POST", `${path}/resume`, larger))}
          />
        )}
        <Problem error={act.error} />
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
          <Forks path={path} />
        </Fold>
      </div>
    </section>
  );
}

function Resume(props: {
  experiment: Experiment;
  onResume: (budget: ExperimentBudget) => void;
}): ReactNode {
  const [budget, setBudget] = useState(props.experiment.budget);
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
      <Button icon={Play} onClick={() => props.onResume(budget)}>
        Resume
      </Button>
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

function Forks({ path }: { path: string }): ReactNode {
  return (
    <Loaded query={useApi<Experiment>(path)}>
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
