import "./compare.css";

import { ChevronLeft, ChevronRight, Plus } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Link } from "wouter";
import { useAsk } from "../api/queries";
import type { AlignedActions, RunComparison } from "../api/types";
import { Empty } from "../components/basics";
import { Button, Choice, IconButton, TextButton } from "../components/controls";
import { Loaded } from "../components/Loaded";
import { useCommands } from "../lib/commands";
import { useTitle } from "../lib/hooks";
import { useView, type ViewChange, wholeNumber } from "../lib/route";
import { isLive } from "../runs/Status";
import { ShareButton } from "../share/ShareButton";
import { Actions } from "./Actions";
import { Charts } from "./Charts";
import { ComparePicker, MOST_COMPARED } from "./ComparePicker";
import { Differences } from "./Differences";
import { Outcomes } from "./Outcomes";
import { RoundTexts } from "./RoundTexts";
import { SpoiltReplies } from "./SpoiltReplies";

export function ComparePage(): ReactNode {
  const [view, change] = useView();
  const runs = view.getAll("run").slice(0, MOST_COMPARED);
  // The charts fetch the rounds, thinned to their width.
  const comparison = useAsk(runs.length >= 2 ? "/compare" : null, { runs }, { limit: 0 });
  useTitle("Compare");
  if (runs.length < 2)
    return (
      <Empty>
        Select two to {MOST_COMPARED} runs in <Link href="/">the list</Link> to compare them.
      </Empty>
    );
  return (
    <Loaded query={comparison}>
      {(comparison) =>
        comparison.actions && view.get("by") !== "round" ? (
          <ByAction
            comparison={comparison}
            actions={comparison.actions}
            view={view}
            change={change}
          />
        ) : (
          <ByRound comparison={comparison} view={view} change={change} />
        )
      }
    </Loaded>
  );
}

interface Props {
  comparison: RunComparison;
  view: URLSearchParams;
  change: (change: ViewChange) => void;
}

function ByAction({ actions, ...props }: Props & { actions: AlignedActions }): ReactNode {
  const { comparison, view, change } = props;
  const { first_difference: first, first_different_change: firstChange } = actions;
  const goTo = (action: number): void => change({ action });
  const place = (position: number): ReactNode => (
    <TextButton onClick={() => goTo(position)}>
      round {actions.pairs[position]?.runs.find(Boolean)?.round}
    </TextButton>
  );
  // It is one task, however each trial words it.
  const differences = comparison.differences.filter(({ kind }) => kind !== "task");
  return (
    <>
      <Header {...props}>
        <span className="grow">
          {first === null ? (
            "The runs took the same actions."
          ) : (
            <>
              The runs part in {place(first)}
              {firstChange !== null && firstChange !== first && (
                <>, and first change different things in {place(firstChange)}</>
              )}
              .
            </>
          )}
        </span>
      </Header>
      <div className="scroll compare">
        <Outcomes runs={comparison.runs} />
        <Differences differences={differences} />
        <Actions
          runs={comparison.runs}
          actions={actions}
          chosen={wholeNumber(view.get("action"))}
          onChoose={goTo}
        />
      </div>
    </>
  );
}

function ByRound(props: Props): ReactNode {
  const { comparison, view, change } = props;
  const { runs, diverges_at: parting } = comparison;
  const last = Math.max(...runs.map(({ rounds }) => rounds));
  const growing = runs.find(({ status }) => isLive(status));
  const chosen = wholeNumber(view.get("round"));
  const round = Math.min(chosen ?? Math.max(growing?.rounds ?? 0, parting ?? 1), last);
  const goTo = (round: number): void => change({ round: Math.max(0, Math.min(round, last)) });
  useCommands("Compare", [
    { title: "Next round", keys: ["l", "j", "ArrowRight"], run: () => goTo(round + 1) },
    { title: "Previous round", keys: ["h", "k", "ArrowLeft"], run: () => goTo(round - 1) },
    parting !== null && { title: "Go to where they part", keys: ["p"], run: () => goTo(parting) },
  ]);

  return (
    <>
      <Header {...props}>
        <span className="grow">
          {parting === null ? (
            "The runs said and did the same throughout."
          ) : (
            <>
              The runs part in{" "}
              <TextButton onClick={() => goTo(parting)}>round {parting}</TextButton>
              {parting === 0 && ", the start"}.
            </>
          )}
        </span>
        <IconButton icon={ChevronLeft} label="Previous round" onClick={() => goTo(round - 1)} />
        <b className="number">Round {round}</b>
        <IconButton icon={ChevronRight} label="Next round" onClick={() => goTo(round + 1)} />
      </Header>
      <div className="scroll compare">
        <Outcomes runs={runs} round={round} />
        <SpoiltReplies runs={runs} replies={comparison.spoilt_replies} />
        <Charts runs={runs} last={last} round={round} parting={parting} onRound={goTo} />
        <Differences differences={comparison.differences} />
        <RoundTexts runs={runs} round={round} />
      </div>
    </>
  );
}

function Header({
  comparison,
  view,
  change,
  children,
}: Props & { children: ReactNode }): ReactNode {
  const [adding, setAdding] = useState(false);
  const runs = comparison.runs.map(({ id }) => id);
  return (
    <header className="toolbar">
      <h1>Compare</h1>
      {comparison.actions && (
        <Choice
          label="Align the runs"
          options={{ action: "By action", round: "By round" }}
          chosen={view.get("by") === "round" ? "round" : "action"}
          onChoose={(by) => change({ by: by === "round" ? by : null })}
        />
      )}
      {children}
      <ShareButton runs={runs} />
      {runs.length < MOST_COMPARED && (
        <Button icon={Plus} onClick={() => setAdding(true)}>
          Add a run
        </Button>
      )}
      {adding && <ComparePicker runs={runs} onClose={() => setAdding(false)} />}
    </header>
  );
}
