import { ArrowDown, ArrowUp } from "lucide-react";
import { type ReactNode, useLayoutEffect, useRef } from "react";
import { useLocation } from "wouter";
import { withParams } from "../api/client";
import { apiQuery, queries } from "../api/queries";
import type { RunFilter, RunOrder, RunRow, Summary } from "../api/types";
import { Problem } from "../components/Loaded";
import { useCommands } from "../lib/commands";
import { keep, recall, useKept } from "../lib/kept";
import { usePagedList } from "../lib/paged";
import { runAddress, type ViewChange } from "../lib/route";
import { COLUMNS, RunCells } from "./RunCells";

const ROW_HEIGHT = 32;
const LARGEST_PAGE = 2000;

interface Props {
  params: RunFilter;
  total: number;
  view: URLSearchParams;
  change: (change: ViewChange) => void;
  selected: Summary[];
  onSelect: (runs: Summary[]) => void;
}

export function RunTable({ params, total, view, change, selected, onSelect }: Props): ReactNode {
  const [, navigate] = useLocation();
  const scroller = useRef<HTMLDivElement>(null);
  // Each filter and order has its own place in the list, which is still there after a visit to a run.
  const listing = withParams("/", params);
  const [cursor, setCursor] = useKept(`cursor ${listing}`, -1);
  const list = usePagedList({
    pageQuery: (page) => apiQuery("/runs", { ...params, ...page }),
    total,
    rowHeight: ROW_HEIGHT,
    headHeight: 28,
    rowsOf: (page) => page.rows,
    scroller,
  });
  useLayoutEffect(() => {
    scroller.current?.scrollTo({ top: recall<number>(`scroll ${listing}`) ?? 0 });
  }, [listing]);
  const ids = new Set(selected.map(({ id }) => id));
  const toggle = (run: Summary): void =>
    onSelect(ids.has(run.id) ? selected.filter(({ id }) => id !== run.id) : [...selected, run]);
  const move = (by: number): void => {
    const next = Math.max(0, Math.min(cursor + by, total - 1));
    setCursor(next);
    list.reveal(next);
  };
  const withCursor = (action: (run: RunRow) => void) => (): void =>
    void list.rowAt(Math.max(cursor, 0)).then((run) => run && action(run));
  async function selectAll(): Promise<void> {
    const offsets = Array.from(
      { length: Math.ceil(total / LARGEST_PAGE) },
      (_, page) => page * LARGEST_PAGE,
    );
    const pages = await Promise.all(
      offsets.map((offset) =>
        queries.fetchQuery(apiQuery("/runs", { ...params, offset, limit: LARGEST_PAGE })),
      ),
    );
    onSelect(pages.flatMap(({ rows }) => rows));
  }
  useCommands("Run list", [
    { title: "Next run", keys: ["j", "ArrowDown"], run: () => move(1) },
    { title: "Previous run", keys: ["k", "ArrowUp"], run: () => move(-1) },
    {
      title: "Open the run",
      keys: ["Enter"],
      run: withCursor((run) => navigate(runAddress(run.id))),
    },
    { title: "Select the run", keys: ["x", " "], run: withCursor(toggle) },
    { title: "Select all that are listed", keys: ["A"], run: () => void selectAll() },
    { title: "Sort by source", run: () => change({ sort: "source", ascending: "true" }) },
    { title: "Sort by tag", run: () => change({ sort: "tag", ascending: "true" }) },
  ]);

  const ascending = view.get("ascending") === "true";
  const sortBy = (sort: RunOrder, isText: boolean): void =>
    change({ sort, ascending: String(view.get("sort") === sort ? !ascending : isText) });
  return (
    <div
      ref={scroller}
      className="scroll run-table"
      role="table"
      aria-label="Runs"
      aria-rowcount={total + 1}
      onScroll={({ currentTarget }) => keep(`scroll ${listing}`, currentTarget.scrollTop)}
    >
      <div className="run-row head" role="row" aria-rowindex={1}>
        <span role="columnheader" aria-label="Selected">
          <label>
            <input
              type="checkbox"
              checked={selected.length >= total}
              onChange={() => (selected.length >= total ? onSelect([]) : void selectAll())}
            />
            <span className="visually-hidden">Select all</span>
          </label>
        </span>
        {COLUMNS.map(({ label, sort, look, title }) => {
          const isSorted = sort === view.get("sort");
          return (
            <span
              key={label}
              role="columnheader"
              className={look}
              title={title}
              aria-sort={isSorted ? (ascending ? "ascending" : "descending") : undefined}
            >
              {sort ? (
                <button
                  type="button"
                  onClick={() =>
                    sortBy(sort, look !== "right" && sort !== "time" && sort !== "findings")
                  }
                >
                  {label}
                  {isSorted && (ascending ? <ArrowUp /> : <ArrowDown />)}
                </button>
              ) : (
                label
              )}
            </span>
          );
        })}
      </div>
      <Problem error={list.error} />
      <div className="rows" role="rowgroup" style={{ height: list.height }}>
        {list.visible.map(
          ({ position, row: run, place }) =>
            run && (
              <div
                key={run.id}
                className="run-row"
                role="row"
                aria-rowindex={position + 2}
                data-cursor={position === cursor}
                data-selected={ids.has(run.id)}
                {...place}
              >
                <span role="cell">
                  <label>
                    <input
                      type="checkbox"
                      aria-label={`Select ${run.name}`}
                      checked={ids.has(run.id)}
                      onChange={() => toggle(run)}
                    />
                  </label>
                </span>
                <RunCells run={run} />
              </div>
            ),
        )}
      </div>
    </div>
  );
}
