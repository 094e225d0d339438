import { Square } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Link } from "wouter";
import { send } from "../api/client";
import { useApi, useChange } from "../api/queries";
import { apiPath } from "../api/routes";
import type { BisectForkResult, Bisection, BisectSnapshot } from "../api/types";
import { Badge, Caveats, Facts } from "../components/basics";
import { Button, TextButton } from "../components/controls";
import { Dialog } from "../components/Dialog";
import { Problem } from "../components/Loaded";
import { budgetText } from "../lab/ExperimentCard";
import { count, percent, rangeText, shortDate, UNKNOWN, usd, words } from "../lib/format";
import { runAddress } from "../lib/route";
import { StatusIcon } from "../runs/Status";

export const BISECTION_HEIGHT = 53;

const ICONS: Record<BisectForkResult, string> = {
  passed: "succeeded",
  failed: "failed",
  running: "running",
  waiting: "waiting",
  unfinished: "interrupted",
  out_of_budget: "budget_exceeded",
  unjudged: "unknown",
};

/** A run's bisections, newest first. */
export function useBisections(run: string): Bisection[] {
  return useApi(apiPath("/runs/{id}/bisections", run)).data ?? [];
}

interface Props {
  all: Bisection[];
  shown: Bisection;
  onChoose: (id: string) => void;
}

/** A bisection's answer, and under it each snapshot that it tried with a link to each fork. */
export function BisectionBar({ all, shown, onChoose }: Props): ReactNode {
  const [isOpen, setOpen] = useState(false);
  const { last_savable: saved, latest_possible: latest, state } = shown;
  return (
    <section className="bisection" style={{ height: BISECTION_HEIGHT }} aria-label="Bisection">
      <div className="row">
        <b>Bisection</b>
        {state !== "finished" && (
          <Badge tone={state === "running" ? "accent" : "warn"}>{state}</Badge>
        )}
        {shown.is_scripted && <Badge>scripted</Badge>}
        <span className="grow clip" title={shown.message}>
          {shown.message}
        </span>
        {saved !== null && latest !== null && latest > saved && (
          <Badge tone="warn">may be up to {latest}</Badge>
        )}
        {shown.is_uneven && <Badge tone="warn">uneven</Badge>}
        {all.length > 1 && (
          <select
            aria-label="Which bisection"
            value={shown.id}
            onChange={({ target }) => onChoose(target.value)}
          >
            {all.map(({ id, created, fork }) => (
              <option key={id} value={id}>
                {shortDate(created)} {fork.model}
              </option>
            ))}
          </select>
        )}
        <TextButton onClick={() => setOpen(true)}>Details</TextButton>
      </div>
      <div className="row snapshots">
        {shown.snapshots.map((snapshot) => (
          <span key={snapshot.at} className="row number">
            <span className="muted">from {snapshot.at}</span>
            <Forks of={snapshot} />
          </span>
        ))}
      </div>
      {isOpen && <Details of={shown} onClose={() => setOpen(false)} />}
    </section>
  );
}

function Forks({ of: { at, forks } }: { of: BisectSnapshot }): ReactNode {
  return (
    <span className="row forks">
      {forks.map(({ run, result, reason }, position) => {
        const name = `Fork ${position + 1} from snapshot ${at}: ${words(result)}`;
        const icon = <StatusIcon status={ICONS[result]} />;
        return run === null ? (
          <span key={position} className="row" title={`${name}. It was deleted.`}>
            {icon}
          </span>
        ) : (
          <Link
            key={position}
            className="row"
            href={runAddress(run)}
            aria-label={name}
            title={`${name}. ${reason ?? ""}`}
          >
            {icon}
          </Link>
        );
      })}
    </span>
  );
}

function Details({ of, onClose }: { of: Bisection; onClose: () => void }): ReactNode {
  const stop = useChange(() => send("POST", apiPath("/bisections/{id}/stop", of.id)));
  const cost = of.spent_usd === null ? "" : ` for ${usd(of.spent_usd)}`;
  return (
    <Dialog title={of.name} onClose={onClose}>
      <div className="stack">
        <p>{of.message}</p>
        <Caveats of={of.caveats} />
        <table>
          <thead>
            <tr>
              <th>Snapshot</th>
              <th>Passed</th>
              <th>Rate (95%)</th>
              <th>Forks</th>
            </tr>
          </thead>
          <tbody>
            {of.snapshots.map((snapshot) => (
              <tr key={snapshot.at}>
                <td>{snapshot.at}</td>
                <td>
                  {snapshot.passed} of {snapshot.passed + snapshot.failed}
                </td>
                <td>{rangeText(snapshot.success_rate, percent) || UNKNOWN}</td>
                <td>
                  <Forks of={snapshot} />
                </td>
              </tr>
            ))}
          </tbody>
        </table>
        <Facts
          of={{
            Check: <code>{of.check}</code>,
            Model: of.fork.model,
            Spent: `${count(of.spent_tokens)} tokens${cost}, of a budget of ${budgetText(of.budget)}`,
            Stopped: of.reason,
            "To go on": of.reason !== null && <code>loopscope bisect resume {of.id}</code>,
          }}
        />
        {of.state === "running" && (
          <div className="row">
            <Button icon={Square} onClick={stop.mutate}>
              Stop
            </Button>
          </div>
        )}
        <Problem error={stop.error} />
      </div>
    </Dialog>
  );
}
