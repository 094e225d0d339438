import "./changes.css";

import type { ReactNode } from "react";
import { useApi } from "../api/queries";
import { apiPath } from "../api/routes";
import { Section } from "../components/basics";
import { TextButton } from "../components/controls";
import { Loaded } from "../components/Loaded";
import { useRun } from "../run/context";
import { StepLinks } from "../run/StepLinks";
import { Checks } from "./Checks";
import { Files } from "./Files";
import { Patch } from "./Patch";

/** The files and checks of a coding run, as they stood after the cursor's round. */
export function ChangesTab(): ReactNode {
  const { id, run, cursor, select } = useRun();
  const last = run.summary.rounds;
  const changes = useApi(cursor ? apiPath("/runs/{id}/changes", id) : null, { at: cursor?.round });
  return (
    <Loaded query={changes}>
      {({ at, folder, files, checks, unnamed_edits }) => (
        <div className="stack padded">
          <header className="stack step-heading">
            <div className="row">
              <h2 className="grow">{at === 0 ? "At the start" : `After round ${at}`}</h2>
              {at < last && (
                <TextButton onClick={() => select({ round: last })}>Go to the end</TextButton>
              )}
            </div>
            {folder && <code className="small muted plain">{folder}</code>}
          </header>
          <Patch />
          {files.length + checks.length + unnamed_edits.length === 0 && (
            <p className="note">No edit or check is known up to here.</p>
          )}
          {files.length > 0 && <Files files={files} at={at} />}
          {unnamed_edits.length > 0 && (
            <Section title="Other changes">
              <p className="row wrap small muted">
                These commands changed files without naming them:
                <StepLinks steps={unnamed_edits} />
              </p>
            </Section>
          )}
          {checks.length > 0 && <Checks checks={checks} />}
        </div>
      )}
    </Loaded>
  );
}
