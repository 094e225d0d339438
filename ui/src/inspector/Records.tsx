// What became of the records that a run was read from.

import { type ReactNode, useState } from "react";
import { useApi } from "../api/queries";
import { apiPath } from "../api/routes";
import type { RecordCounts } from "../api/types";
import { TextButton } from "../components/controls";
import { Dialog } from "../components/Dialog";
import { Fold } from "../components/Fold";
import { count, plural } from "../lib/format";

const USES = [
  ["unknown", "Not understood"],
  ["read", "Read"],
  ["skipped", "Known and skipped"],
] as const;

function useRecordCounts(run: string): RecordCounts | null {
  const { data, isPlaceholderData } = useApi(apiPath("/runs/{id}/records", run));
  return isPlaceholderData ? null : (data ?? null);
}

function total(kinds: Record<string, number>): number {
  return Object.values(kinds).reduce((sum, records) => sum + records, 0);
}

export function Records({ run }: { run: string }): ReactNode {
  const counts = useRecordCounts(run);
  if (!counts) return null;
  const [read, skipped, unknown] = [counts.read, counts.skipped, counts.unknown].map((kinds) =>
    count(total(kinds)),
  );
  return (
    <Fold title={`Records: ${read} read, ${skipped} skipped, ${unknown} unknown`}>
      <Kinds counts={counts} />
    </Fold>
  );
}

/** Shown beside the run's figures, which may lack what those records say. */
export function UnknownRecords({ run }: { run: string }): ReactNode {
  const counts = useRecordCounts(run);
  const [open, setOpen] = useState(false);
  if (!counts || total(counts.unknown) === 0) return null;
  return (
    <>
      <TextButton look="number" onClick={() => setOpen(true)}>
        {plural(total(counts.unknown), "unknown record")}
      </TextButton>
      {open && (
        <Dialog title="The run's records" onClose={() => setOpen(false)}>
          <div className="stack">
            <p>
              Some records were not understood, so the figures and findings may lack what they say.
              They are stored, and a later version of Loopscope may read them.
            </p>
            <Kinds counts={counts} />
          </div>
        </Dialog>
      )}
    </>
  );
}

function Kinds({ counts }: { counts: RecordCounts }): ReactNode {
  return (
    <table className="tight small" aria-label="Records by kind">
      <thead>
        <tr>
          <th>Kind</th>
          <th>Use</th>
          <th className="right">Records</th>
        </tr>
      </thead>
      <tbody>
        {USES.flatMap(([use, label]) =>
          Object.entries(counts[use])
            .toSorted(([, one], [, other]) => other - one)
            .map(([kind, records]) => (
              <tr key={`${use} ${kind}`}>
                <td className="plain">
                  <code>{kind}</code>
                </td>
                <td className={use === "unknown" ? "warn" : undefined}>{label}</td>
                <td className="right">{count(records)}</td>
              </tr>
            )),
        )}
      </tbody>
    </table>
  );
}
