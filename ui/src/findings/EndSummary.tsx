import { FileDiff, MessageSquare, ShieldCheck } from "lucide-react";
import type { ReactNode } from "react";
import type { EndState } from "../api/types";
import { CheckBadge } from "../changes/Checks";
import { plural } from "../lib/format";
import { useRun } from "../run/context";

/** How the run left things, in one line. It is no guess at a cause. */
export function EndSummary({ known }: { known: EndState }): ReactNode {
  const { run, inspect } = useRun();
  const { last_check: check, changed_files: files, last_words: words } = known;
  if (!check && files.length === 0 && !words) return null;
  return (
    <div className="known">
      {check && (
        <button
          type="button"
          className="finding"
          title={check.command}
          onClick={() => inspect({ step: check.step })}
        >
          <ShieldCheck />
          <span className="clip">
            <b>Last check</b> <CheckBadge check={check} /> <code>{check.command}</code>
          </span>
        </button>
      )}
      {files.length > 0 && (
        <button
          type="button"
          className="finding"
          onClick={() => inspect({ round: run.summary.rounds }, "changes")}
        >
          <FileDiff />
          <span className="clip">
            <b>{plural(files.length, "file")} changed</b>{" "}
            {files.map((path) => path.split("/").at(-1)).join(", ")}
          </span>
        </button>
      )}
      {words && (
        <button
          type="button"
          className="finding"
          title={words.text}
          onClick={() => inspect({ step: words.step })}
        >
          <MessageSquare />
          <span className="clip">
            <b>Last words</b> {words.text}
          </span>
        </button>
      )}
    </div>
  );
}
