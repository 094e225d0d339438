// Reading and changing things from a view. Answers are cached until the studio reports a change.

import {
  keepPreviousData,
  type Query as CachedQuery,
  QueryClient,
  useMutation,
  type UseMutationResult,
  useQuery,
  type UseQueryOptions,
  type UseQueryResult,
} from "@tanstack/react-query";
import { useState } from "react";
import { address, Failure, sendChecked } from "./client";
import type { Answer, Argument, Body, Path, Query } from "./routes";

export const queries = new QueryClient({
  defaultOptions: {
    queries: {
      staleTime: Infinity,
      gcTime: 60_000,
      // The studio is on this machine, so it answers while the browser is offline.
      networkMode: "always",
      retry: (failures, error) => error instanceof Failure && error.kind === "busy" && failures < 3,
    },
    mutations: { networkMode: "always" },
  },
});

/** Listing a provider's models is traffic that leaves the machine, so changes do not repeat it. */
export function dependsOnStore({ queryKey }: CachedQuery): boolean {
  return !/^\/(providers\/.*\/models|brakes(\/check)?|info|diff)$/.test(String(queryKey[0]));
}

function reading<T>(path: string, query: unknown): UseQueryOptions<T> {
  return {
    // Keyed by the address, so that views which spell one question differently share its answer.
    queryKey: [path, address(path, query)],
    queryFn: ({ signal }) => sendChecked<T>("GET", path, { query, signal }),
  };
}

export function apiQuery<P extends Path<"GET">>(
  path: P,
  ...[query]: Argument<Query<"GET", P>>
): UseQueryOptions<Answer<"GET", P>> {
  return reading(path, query);
}

/** Starts a request whose answer a view is about to want. */
export function readAhead<P extends Path<"GET">>(
  path: P,
  ...[query]: Argument<Query<"GET", P>>
): void {
  void queries.prefetchQuery(reading(path, query));
}

/** GETs `path`, or nothing while it is null. The last answer stays up while the next one loads. */
export function useApi<P extends Path<"GET">>(
  path: P | null,
  ...[query]: Argument<Query<"GET", P>>
): UseQueryResult<Answer<"GET", P>> {
  return useWhile(path !== null, reading<Answer<"GET", P>>(path ?? "", query));
}

/** The same for a question that is too large for an address and changes nothing. */
export function useAsk<P extends Path<"POST">>(
  path: P | null,
  body: Body<"POST", P>,
  ...[query]: Argument<Query<"POST", P>>
): UseQueryResult<Answer<"POST", P>> {
  return useWhile<Answer<"POST", P>>(path !== null, {
    queryKey: [path ?? "", body, query],
    queryFn: ({ signal }) => sendChecked("POST", path ?? "", { body, query, signal }),
  });
}

function useWhile<T>(enabled: boolean, options: UseQueryOptions<T>): UseQueryResult<T> {
  return useQuery<T>({
    ...options,
    enabled,
    placeholderData: enabled ? keepPreviousData : undefined,
  });
}

/** A change that the user makes. Everything on the screen is read again after it. */
export function useChange<Input = void, Output = unknown>(
  change: (input: Input) => Promise<Output>,
  done?: (output: Output) => void,
): UseMutationResult<Output, Error, Input> {
  return useOnce(
    useMutation({
      mutationFn: change,
      onSuccess: (output) => {
        done?.(output);
        void queries.invalidateQueries({ predicate: dependsOnStore });
      },
    }),
  );
}

/** Does not repeat a change that is under way. `isPending` comes too late for a double click. */
export function useOnce<Input, Output>(
  mutation: UseMutationResult<Output, Error, Input>,
): UseMutationResult<Output, Error, Input> {
  const [underWay] = useState(() => new Map<string | undefined, Promise<Output>>());
  const mutateAsync: typeof mutation.mutateAsync = (...call) => {
    const key = JSON.stringify(call[0]);
    const change =
      underWay.get(key) ?? mutation.mutateAsync(...call).finally(() => underWay.delete(key));
    underWay.set(key, change);
    return change;
  };
  // The error is in the result.
  const mutate: typeof mutation.mutate = (...call) => void mutateAsync(...call).catch(() => {});
  return { ...mutation, mutate, mutateAsync };
}

/** A query's data, unless it has failed since: old figures must not stand beside an error. */
export function current<T>({ data, error }: UseQueryResult<T>): T | undefined {
  return error ? undefined : data;
}
