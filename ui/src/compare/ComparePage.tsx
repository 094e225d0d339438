import "./compare.css";

import { ChevronLeft, ChevronRight, Plus } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Link } from "wouter";
import { useAsk } from "../api/queries";
import type { RunComparison } from "../api/types";
import { Empty } from "../components/basics";
import { Button, IconButton, TextButton } from "../components/controls";
import { Loaded } from "../components/Loaded";
import { useCommands } from "../lib/commands";
import { useTitle } from "../lib/hooks";
import { useView, type ViewChange, wholeNumber } from "../lib/route";
import { isLive } from "../runs/Status";
import { ShareButton } from "../share/ShareButton";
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
      {(comparison) => (
        <ComparisonView
          comparison={comparison}
          chosen={wholeNumber(view.get("round"))}
          change={change}
        />
      )}
    </Loaded>
  );
}

function ComparisonView({
  comparison,
  chosen,
  change,
}: {
  comparison: RunComparison;
  chosen: number | null;
  change: (change: ViewChange) => void;
}): ReactNode {
  const { runs, diverges_at: parting } = comparison;
  const [adding, setAdding] = useState(false);
  const last = Math.max(...runs.map(({ rounds }) => rounds));
  const growing = runs.find(({ status }) => isLive(status));
  const round = Math.min(chosen ?? Math.max(growing?.rounds ?? 0, parting ?? 1), last);
  const goTo = (round: number): void => change({ round: Math.max(0, Math.min(round, last)) });
  useCommands("Compare", [
    { title: "Next round", keys: ["l", "j", "ArrowRight"], run: () => goTo(round + 1) },
    { title: "Previous round", keys: ["h", "k", "ArrowLeft"], run: () => goTo(round - 1) },
    parting !== null && { title: "Go to where they part", keys: ["p"], run: () => goTo(parting) },
  ]);

  return (
    <>
      <header className="toolbar">
        <h1>Compare</h1>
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
        <ShareButton runs={runs.map(({ id }) => id)} />
        {runs.length < MOST_COMPARED && (
          <Button icon={Plus} onClick={() => setAdding(true)}>
            Add a run
          </Button>
        )}
      </header>
      <div className="scroll compare">
        <Outcomes runs={runs} round={round} />
        <SpoiltReplies runs={runs} replies={comparison.spoilt_replies} />
        <Charts runs={runs} last={last} round={round} parting={parting} onRound={goTo} />
        <Differences differences={comparison.differences} />
        <RoundTexts runs={runs} round={round} />
      </div>
      {adding && <ComparePicker runs={runs.map(({ id }) => id)} onClose={() => setAdding(false)} />}
    </>
  );
}
