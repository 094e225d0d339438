import type { ReactNode } from "react";
import type { Sources } from "../api/types";
import { Part } from "../components/Document";
import { Fold } from "../components/Fold";
import { plural, shortDate } from "../lib/format";

export function Expired({ sources: { expired } }: { sources: Sources }): ReactNode {
  if (expired.length === 0) return null;
  return (
    <Part
      title="Deleted by age"
      about="The retention setting deleted these runs. Their files were not touched, and can be opened again."
    >
      <Fold title={plural(expired.length, "run")}>
        {expired.map(({ id, source, deleted }) => (
          <div key={`${deleted} ${id}`} className="row listed">
            <code className="clip">{id}</code>
            <span className="grow clip muted">{source}</span>
            <span className="muted number">{shortDate(deleted)}</span>
          </div>
        ))}
      </Fold>
    </Part>
  );
}
