import type { ReactNode } from "react";
import { Failure, send } from "../api/client";
import { useChange } from "../api/queries";
import { apiPath } from "../api/routes";
import type { JsonValue } from "../api/types";
import { Sentence } from "../components/basics";
import { Button } from "../components/controls";
import { Problem } from "../components/Loaded";
import { capitalized } from "../lib/format";

interface Addition<Entry> {
  name: string;
  entry: Entry;
  replace?: boolean;
}

interface Entries<Entry> {
  add: (name: string, entry: Entry) => Promise<unknown>;
  remove: (name: string) => void;
  busy: boolean;
  /** What went wrong, or the question whether to replace an entry of the same name. */
  feedback: ReactNode;
}

/** Changes one entry at a time, since what this page shows of the others may be out of date. */
export function useEntries<Entry extends JsonValue>(
  section: "prices" | "providers",
): Entries<Entry> {
  const set = useChange(({ name, entry, replace }: Addition<Entry>) =>
    send("PUT", apiPath("/config/{section}/{name}", section, name), {
      query: { replace },
      body: entry,
    }),
  );
  const remove = useChange((name: string) =>
    send("DELETE", apiPath("/config/{section}/{name}", section, name)),
  );
  const { error, variables } = set;
  const feedback =
    error instanceof Failure && error.kind === "exists" && variables ? (
      <p className="note bad row" role="alert">
        <span className="grow">
          <Sentence of={`${capitalized(error.message)}.`} />
        </span>
        <Button look="compact" onClick={() => set.reset()}>
          Keep it
        </Button>
        <Button look="compact danger" onClick={() => set.mutate({ ...variables, replace: true })}>
          Replace it
        </Button>
      </p>
    ) : (
      <Problem error={error ?? remove.error} />
    );
  return {
    add: (name, entry) => set.mutateAsync({ name, entry }),
    remove: (name) => remove.mutate(name),
    busy: set.isPending,
    feedback,
  };
}
