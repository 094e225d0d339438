// Two trials of one task, aligned by what their agents did.

import { type ReactNode, useEffect, useRef, useState } from "react";
import { Link } from "wouter";
import type { Action, ActionPair, ActionRelation, AlignedActions, Summary } from "../api/types";
import { Badge, type Tone } from "../components/basics";
import { TextButton } from "../components/controls";
import { useCommands } from "../lib/commands";
import { plural } from "../lib/format";
import { runAddress } from "../lib/route";
import { Side } from "./Side";

/** How many actions show before the first difference, to lead up to it. */
const LEAD_IN = 3;

const RELATIONS: Record<ActionRelation, [label: string, tone: Tone]> = {
  same: ["the same", "neutral"],
  moved: ["the other does it too", "neutral"],
  changed: ["differs", "warn"],
  alone: ["only one does this", "warn"],
};

function differs({ relation }: ActionPair): boolean {
  return relation === "changed" || relation === "alone";
}

interface Props {
  runs: Summary[];
  actions: AlignedActions;
  /** The position of the pair that the user went to. */
  chosen: number | null;
  onChoose: (position: number) => void;
}

export function Actions({ runs, actions, chosen, onChoose }: Props): ReactNode {
  const { pairs, first_difference: first } = actions;
  const [showsAll, setShowsAll] = useState(false);
  const current = chosen ?? first ?? -1;
  const start = showsAll ? 0 : Math.max(Math.min(current, first ?? 0) - LEAD_IN, 0);
  const go = (position: number): void => void (position >= 0 && onChoose(position));
  useCommands("Compare", [
    {
      title: "Next difference",
      keys: ["j", "ArrowRight"],
      run: () => go(pairs.findIndex((pair, at) => at > current && differs(pair))),
    },
    {
      title: "Previous difference",
      keys: ["k", "ArrowLeft"],
      run: () => go(pairs.findLastIndex((pair, at) => at < current && differs(pair))),
    },
    first !== null && { title: "Go to where they part", keys: ["p"], run: () => go(first) },
  ]);
  const landmark = (position: number): string | undefined =>
    position === first
      ? "first difference"
      : position === actions.first_different_change
        ? "first differing change"
        : undefined;

  return (
    <section aria-label="Actions">
      {start > 0 && (
        <Side title="" className="difference">
          <p>
            <TextButton onClick={() => setShowsAll(true)}>
              Show {plural(start, "earlier action")}
            </TextButton>{" "}
            <span className="muted">that both runs take</span>
          </p>
        </Side>
      )}
      {pairs.map(
        (pair, position) =>
          position >= start && (
            <Pair
              key={position}
              pair={pair}
              runs={runs}
              landmark={landmark(position)}
              isCurrent={position === current}
            />
          ),
      )}
      {actions.is_cut && (
        <p className="padded muted">Only the first actions of these long runs are aligned.</p>
      )}
    </section>
  );
}

function Pair(props: {
  pair: ActionPair;
  runs: Summary[];
  landmark: string | undefined;
  isCurrent: boolean;
}): ReactNode {
  const { pair, runs, landmark, isCurrent } = props;
  const row = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (isCurrent) row.current?.scrollIntoView({ block: "nearest" });
  }, [isCurrent]);
  const [label, tone] = RELATIONS[pair.relation];
  return (
    <div ref={row} className="action-pair" aria-current={isCurrent} data-differs={differs(pair)}>
      <Side
        className="difference"
        title={<Badge tone={landmark ? "bad" : tone}>{landmark ?? label}</Badge>}
      >
        {pair.runs.map((action, side) => (
          <div key={side}>
            {action && <Deed run={runs[side]?.id ?? ""} action={action} />}
            {pair.fields.length > 0 && (
              <dl className="facts fields">
                {pair.fields.map(([name, ...values]) => (
                  <Argument key={name} name={name} value={values[side]} />
                ))}
              </dl>
            )}
          </div>
        ))}
      </Side>
    </div>
  );
}

function Deed({ run, action }: { run: string; action: Action }): ReactNode {
  return (
    <>
      <Link className="deed" href={runAddress(run, { step: action.step, tab: "step" })}>
        <span className="muted number" title="Its round">
          {action.round}
        </span>
        <code className="plain excerpt">{action.text}</code>
      </Link>
      {(action.result || action.failed) && (
        <p className={`result plain excerpt ${action.failed ? "bad" : "muted"}`}>
          {action.result ?? "It failed."}
        </p>
      )}
    </>
  );
}

function Argument({ name, value }: { name: string; value: string | undefined }): ReactNode {
  return (
    <>
      <dt>{name}</dt>
      <dd>
        {value ? <code className="plain">{value}</code> : <span className="muted">none</span>}
      </dd>
    </>
  );
}
