// The queue with a cursor. A decision shows at once, so that the keys never wait for the studio.

import { useMutation, type UseQueryResult } from "@tanstack/react-query";
import { useEffect, useState } from "react";
import { send } from "../api/client";
import { dependsOnStore, queries, useApi } from "../api/queries";
import { apiPath } from "../api/routes";
import type { ClaimDecision, ReviewItem, ReviewQueue, ReviewState, RunFilter } from "../api/types";

export interface Decided {
  decision: ClaimDecision | null;
  note: string | null;
}

interface DecisionChange {
  item: ReviewItem;
  to: Decided;
}

export interface Queue {
  query: UseQueryResult<ReviewQueue>;
  items: ReviewItem[];
  current: ReviewItem | undefined;
  select: (item: ReviewItem | undefined) => void;
  move: (by: number) => void;
  decide: (to: Decided) => void;
  /** Takes the last decision back, if one was made here. */
  undo: (() => void) | undefined;
  error: Error | null;
}

export function keyOf({ run, id }: ReviewItem): string {
  return JSON.stringify([run, id]);
}

export function reviewOf({ review }: ReviewItem): Decided {
  return { decision: review?.decision ?? null, note: review?.note ?? null };
}

function withDecision({ item, to }: DecisionChange): ReviewItem {
  return { ...item, review: { text: item.text, event: item.event, ...item.review, ...to } };
}

export function useQueue(state: ReviewState, filter: RunFilter): Queue {
  const query = useApi("/review", { ...filter, state });
  const { data, isFetching, isError, refetch } = query;
  useEffect(() => {
    if (data?.runs_left && !isFetching && !isError) void refetch();
  }, [data, isFetching, isError, refetch]);

  const [unsaved, setUnsaved] = useState<DecisionChange[]>([]);
  const [history, setHistory] = useState<DecisionChange[]>([]);
  const [chosen, setChosen] = useState<string>();
  const [error, setError] = useState<Error | null>(null);
  const save = useMutation({
    // Sent in order, so that an undo cannot overtake its decision.
    scope: { id: "review" },
    mutationFn: ({ item, to }: DecisionChange) =>
      send("PUT", apiPath("/runs/{id}/review/{claim}", item.run, item.id), { body: to }),
    onError: (error, { item }) => {
      setError(new Error(`The decision on “${item.text}” was not saved: ${error.message}`));
    },
    onSettled: (_answer, _error, edit) => {
      const forget = (): void => setUnsaved((edits) => edits.filter((other) => other !== edit));
      void queries.invalidateQueries({ predicate: dependsOnStore }).then(forget);
    },
  });

  const stored = query.isPlaceholderData ? [] : (data?.items ?? []);
  const latest = new Map(unsaved.map((edit) => [keyOf(edit.item), withDecision(edit)]));
  // An item whose decision was undone is not yet back in the server's list.
  const returned = [...latest.values()].filter((it) => !stored.map(keyOf).includes(keyOf(it)));
  const items = [...returned, ...stored.map((item) => latest.get(keyOf(item)) ?? item)].filter(
    (item) => state === "all" || (item.review?.decision ?? "open") === state,
  );
  const current = items.find((item) => keyOf(item) === chosen) ?? items[0];
  // Claims that load later must not change which claim the keys act on.
  if (current && keyOf(current) !== chosen) setChosen(keyOf(current));
  const position = current ? items.indexOf(current) : 0;
  const select = (item: ReviewItem | undefined): void => item && setChosen(keyOf(item));

  function apply(edit: DecisionChange): void {
    setUnsaved((edits) => [...edits, edit]);
    save.mutate(edit);
  }

  const last = history.at(-1);
  return {
    query,
    items,
    current,
    select,
    error,
    move: (by) => select(items[position + by]),
    decide: (to) => {
      if (!current) return;
      const { decision } = reviewOf(current);
      apply({ item: current, to });
      if (to.decision === decision) return;
      setHistory([...history, { item: current, to: { decision, note: to.note } }]);
      select(items[position + 1] ?? items[position - 1]);
    },
    undo:
      last &&
      (() => {
        setHistory(history.slice(0, -1));
        apply(last);
        select(last.item);
      }),
  };
}
