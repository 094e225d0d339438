// Reading and changing things from a view. Answers are cached until the studio reports a change.

import {
  keepPreviousData,
  type Query,
  QueryClient,
  useMutation,
  type UseMutationResult,
  useQuery,
  type UseQueryOptions,
  type UseQueryResult,
} from "@tanstack/react-query";
import { Failure, get, type Params, send, withParams } from "./client";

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

export function runPath(run: string, rest = ""): string {
  return `/runs/${encodeURIComponent(run)}${rest}`;
}

/** Listing a provider's models is traffic that leaves the machine, so changes do not repeat it. */
export function dependsOnStore({ queryKey }: Query): boolean {
  return !/^\/(providers\/.*\/models|brakes|info|diff)$/.test(String(queryKey[0]));
}

export function apiQuery<T>(path: string, params?: Params): UseQueryOptions<T> {
  // Keyed by the address, so that views which spell one question differently share its answer.
  const address = withParams(path, params);
  return { queryKey: [path, address], queryFn: ({ signal }) => get<T>(address, signal) };
}

/** Starts a request whose answer a view is about to want. */
export function readAhead(path: string, params?: Params): void {
  void queries.prefetchQuery(apiQuery(path, params));
}

/** GETs `path`, or nothing while it is null. The last answer stays up while the next one loads. */
export function useApi<T>(path: string | null, params?: Params): UseQueryResult<T> {
  return useQuery<T>({
    ...apiQuery<T>(path ?? "", params),
    enabled: path !== null,
    placeholderData: path === null ? undefined : keepPreviousData,
  });
}

/** The same for a question that is too large for an address and changes nothing. */
export function useAsk<T>(path: string | null, body: unknown): UseQueryResult<T> {
  return useQuery<T>({
    queryKey: [path ?? "", body],
    queryFn: ({ signal }) => send<T>("POST", path ?? "", body, signal),
    enabled: path !== null,
    placeholderData: path === null ? undefined : keepPreviousData,
  });
}

/** A change that the user makes. Everything on the screen is read again after it. */
export function useChange<Input = void, Output = unknown>(
  change: (input: Input) => Promise<Output>,
  done?: (output: Output) => void,
): UseMutationResult<Output, Error, Input> {
  return useMutation({
    mutationFn: change,
    onSuccess: (output) => {
      done?.(output);
      void queries.invalidateQueries({ predicate: dependsOnStore });
    },
  });
}
