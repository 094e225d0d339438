import type { UseQueryResult } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Failure } from "../api/client";
import { capitalized } from "../lib/format";
import { Sentence } from "./basics";
import { TextButton } from "./controls";

/** With `small`, it is a line under the field that it is about. */
export function Problem({ error, small }: { error: Error | null; small?: boolean }): ReactNode {
  if (!error) return null;
  return (
    <p className={`${small ? "small" : "note"} bad problem`} role="alert">
      <Sentence of={capitalized(error.message)} />
      {error instanceof Failure && error.hint && (
        <span className="hint">
          <Sentence of={error.hint} />
        </span>
      )}
    </p>
  );
}

/** Shows a query's data, its loading state or its error. */
export function Loaded<T>(props: {
  query: UseQueryResult<T>;
  children: (data: T) => ReactNode;
}): ReactNode {
  const { query, children } = props;
  if (query.error) {
    return (
      <div className="stack tight padded">
        <Problem error={query.error} />
        <p>
          <TextButton onClick={() => void query.refetch()}>Try again</TextButton>
        </p>
      </div>
    );
  }
  return query.data === undefined ? (
    <p className="empty loading">Loading…</p>
  ) : (
    children(query.data)
  );
}
