// The review queue: claim, evidence, confirm or dismiss, next.

import "../provenance/provenance.css";
import "./review.css";

import { Undo2 } from "lucide-react";
import { type ReactNode, useEffect, useRef } from "react";
import { useApi } from "../api/queries";
import type { ReviewItem, ReviewState } from "../api/types";
import { Empty } from "../components/basics";
import { Button, Choice } from "../components/controls";
import { Loaded, Problem } from "../components/Loaded";
import { useCommands } from "../lib/commands";
import { count, plural } from "../lib/format";
import { useTitle } from "../lib/hooks";
import { useView } from "../lib/route";
import { useRunFilter } from "../runs/filter";
import { Filters } from "../runs/Filters";
import { ItemBadges, ItemView } from "./ItemView";
import { keyOf, useQueue } from "./useQueue";

const STATES = ["open", "confirmed", "dismissed", "all"] as const;

export function ReviewPage(): ReactNode {
  const [view, change] = useView();
  const state = STATES.find((state) => state === view.get("state")) ?? "open";
  const filter = useRunFilter(view);
  const facets = useApi("/runs", { limit: 0 }).data?.facets;
  const { query, items, current, select, move, decide, undo, error } = useQueue(state, filter);
  useTitle("Review");
  useCommands("Review", [
    { title: "Next claim", keys: ["j", "ArrowDown"], run: () => move(1) },
    { title: "Previous claim", keys: ["k", "ArrowUp"], run: () => move(-1) },
    undo !== undefined && { title: "Undo the last decision", keys: ["u"], run: undo },
  ]);
  const { open, confirmed, dismissed, runs_read = 0, runs_left = 0 } = query.data ?? {};
  const total = {
    open,
    confirmed,
    dismissed,
    all: (open ?? 0) + (confirmed ?? 0) + (dismissed ?? 0),
  };
  const beyond = (total[state] ?? 0) - (query.data?.items.length ?? 0);

  return (
    <>
      <header className="toolbar">
        <h1>Review</h1>
        <Choice<ReviewState>
          label="Which claims"
          options={{
            open: `${count(open)} open`,
            confirmed: `${count(confirmed)} confirmed`,
            dismissed: `${count(dismissed)} dismissed`,
            all: "All",
          }}
          chosen={state}
          onChoose={(state) => change({ state: state === "open" ? null : state })}
        />
        <span className="grow muted" role="status">
          {runs_left > 0
            ? `Reading claims: ${count(runs_read)} of ${plural(runs_read + runs_left, "run")}…`
            : query.data && `in ${plural(runs_read, "run")}`}
        </span>
        <Button
          icon={Undo2}
          title="Undo the last decision (u)"
          disabled={!undo}
          onClick={() => undo?.()}
        >
          Undo
        </Button>
      </header>
      {facets && <Filters view={view} change={change} facets={facets} />}
      <Problem error={error} />
      <Loaded query={query}>
        {() =>
          current ? (
            <div className="review-queue provenance">
              <ul className="scroll claims" aria-label="Queue">
                {items.map((item) => (
                  <Row
                    key={keyOf(item)}
                    item={item}
                    isCurrent={item === current}
                    onClick={() => select(item)}
                  />
                ))}
                {beyond > 0 && (
                  <li className="small muted padded">
                    {count(beyond)} more have fewer consequences.
                  </li>
                )}
              </ul>
              <ItemView key={keyOf(current)} item={current} decide={decide} />
            </div>
          ) : runs_left > 0 || query.isFetching ? (
            <p className="empty loading">Loading…</p>
          ) : (
            <Empty>
              {state === "open"
                ? "No claim waits for a decision. That does not show that every claim is true."
                : "There are none."}
            </Empty>
          )
        }
      </Loaded>
    </>
  );
}

function Row(props: { item: ReviewItem; isCurrent: boolean; onClick: () => void }): ReactNode {
  const { item, isCurrent, onClick } = props;
  const row = useRef<HTMLButtonElement>(null);
  useEffect(() => {
    if (isCurrent) row.current?.scrollIntoView({ block: "nearest" });
  }, [isCurrent]);
  return (
    <li>
      <button
        ref={row}
        type="button"
        className="passage"
        aria-current={isCurrent}
        onClick={onClick}
      >
        <span className="row">
          <b className="clip grow">{item.text}</b>
          <ItemBadges item={item} />
        </span>
        <span className="small muted clip">{item.run_name}</span>
      </button>
    </li>
  );
}
