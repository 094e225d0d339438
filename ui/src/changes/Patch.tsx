import { useMutation } from "@tanstack/react-query";
import { Copy, Download } from "lucide-react";
import type { ReactNode } from "react";
import { useApi } from "../api/queries";
import { apiPath } from "../api/routes";
import { Button } from "../components/controls";
import { Problem } from "../components/Loaded";
import { plural } from "../lib/format";
import { saveFile } from "../lib/host";
import { toast } from "../lib/toasts";
import { useRun } from "../run/context";

const MOST_NAMED = 5;

/** The patch at the run's end, wherever the cursor is. */
export function Patch(): ReactNode {
  const { id } = useRun();
  const { data, error } = useApi(apiPath("/runs/{id}/changes", id), { patch: true });
  const copy = useMutation({
    mutationFn: (text: string) => navigator.clipboard.writeText(text),
    onSuccess: () => toast("The patch was copied."),
  });
  if (!data?.patch && !data?.left_out.length) return <Problem error={error} />;
  const { patch, is_submitted, left_out, unnamed_edits } = data;
  const name = `${id.replace(/[^\w.-]+/g, "-")}${left_out.length > 0 ? "-partial" : ""}.patch`;
  return (
    <section className="note stack tight" aria-label="Final patch">
      <div className="row wrap">
        <span className="grow">
          <b>{patch ? "Final patch" : "No patch can be put together"}</b>{" "}
          {patch && (
            <span className="small muted">
              {is_submitted ? "as the agent submitted it" : "put together from the log"}
            </span>
          )}
        </span>
        {patch && (
          <>
            <Button icon={Copy} look="compact" onClick={() => copy.mutate(patch)}>
              Copy
            </Button>
            <Button
              icon={Download}
              look="compact"
              onClick={() => saveFile(new Blob([patch]), name)}
            >
              Save
            </Button>
          </>
        )}
      </div>
      {left_out.length > 0 && (
        <p className="small warn">
          {patch ? "It leaves out" : "The run changed"} {plural(left_out.length, "file")} whose
          change is not known: {left_out.slice(0, MOST_NAMED).join(", ")}
          {left_out.length > MOST_NAMED && ` and ${left_out.length - MOST_NAMED} more`}.
        </p>
      )}
      {patch && !is_submitted && unnamed_edits.length > 0 && (
        <p className="small warn">
          It may lack what {plural(unnamed_edits.length, "command")} changed without naming a file.
        </p>
      )}
      <Problem error={copy.error} />
    </section>
  );
}
