// The cursor's position: from the address, or else a default for the run.

import {
  keepPreviousData,
  useQuery,
  type UseQueryOptions,
  type UseQueryResult,
} from "@tanstack/react-query";
import { useState } from "react";
import { send } from "../api/client";
import { apiQuery, queries, readAhead } from "../api/queries";
import { apiPath } from "../api/routes";
import type { Diagnosis, Location, RunDetail, StepFilter } from "../api/types";
import { isSerious } from "../findings/FindingLine";
import { wholeNumber } from "../lib/route";
import { isLive } from "../runs/Status";
import { NO_TARGET, type RunView, type Target } from "./context";
import { stepFilterIn } from "./stepFilter";

/** A shorter run opens at its first finding. A longer one shows its start until its findings load. */
const QUICKLY_DIAGNOSED_STEPS = 5000;

export const FIRST_ROUND = { round: 1 };

type Cursor = Pick<RunView, "cursor" | "select" | "following"> & { error: Error | null };

export function useCursor(
  run: RunDetail,
  diagnosis: UseQueryResult<Diagnosis>,
  { view, change }: Pick<RunView, "view" | "change">,
): Cursor {
  const { id, status } = run.summary;
  const [wasLive, setWasLive] = useState(false);
  const [firstSteps] = useState(run.step_count);
  if (!wasLive && (isLive(status) || run.step_count > firstSteps)) setWasLive(true);

  const lastStep = run.step_count - 1;
  const chosen = chosenTarget(view, lastStep);
  const target = chosen ?? (wasLive ? { step: lastStep } : openingTarget(run, diagnosis.data));
  const filter = stepFilterIn(view);
  const waits = chosen === null && diagnosis.isPending && run.step_count < QUICKLY_DIAGNOSED_STEPS;
  const located = useQuery({
    ...locateQuery(id, target, filter),
    enabled: lastStep >= 0 && !waits,
    placeholderData: keepPreviousData,
  });
  return {
    cursor: located.data,
    error: located.error,
    following: wasLive && chosen === null,
    select: (target) => {
      // Both answers are then on their way while the view renders, and neither waits for the other.
      if ("step" in target) readAhead(apiPath("/runs/{id}/steps/{step}", id, target.step));
      void queries.prefetchQuery(locateQuery(id, target, filter));
      change({ ...NO_TARGET, ...target });
    },
  };
}

/** Looks a target up, and asks for its step at once and not after the view has rendered. */
export function locateQuery(
  id: string,
  target: Target,
  filter: StepFilter = {},
): UseQueryOptions<Location> {
  const [path, query] = [apiPath("/runs/{id}/locate", id), { ...target, ...filter }];
  return {
    ...apiQuery(path, query),
    queryFn: async ({ signal }) => {
      const location = await send("GET", path, { query, signal });
      readAhead(apiPath("/runs/{id}/steps/{step}", id, location.step));
      return location;
    },
  };
}

function chosenTarget(view: URLSearchParams, lastStep: number): Target | null {
  const [step, round, event] = [
    wholeNumber(view.get("step")),
    wholeNumber(view.get("round")),
    view.get("event"),
  ];
  if (step !== null) return { step: Math.min(step, lastStep) };
  return event !== null ? { event } : round !== null ? { round } : null;
}

/** Where a fork's own work begins, or where the run went wrong. */
function openingTarget({ summary }: RunDetail, diagnosis: Diagnosis | undefined): Target {
  if (summary.parent) return { round: summary.parent.at + 1 };
  const trouble = diagnosis?.findings.find(isSerious);
  return trouble ? { round: trouble.round } : FIRST_ROUND;
}
