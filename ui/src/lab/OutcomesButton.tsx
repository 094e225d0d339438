import { FolderCheck, ListChecks } from "lucide-react";
import type { ReactNode } from "react";
import { Failure, send } from "../api/client";
import { useChange } from "../api/queries";
import type { OutcomeColumn, OutcomeReport, RunFilter } from "../api/types";
import { Sentence } from "../components/basics";
import { Button, IconButton } from "../components/controls";
import { Dialog } from "../components/Dialog";
import { Problem } from "../components/Loaded";
import { capitalized, plural } from "../lib/format";
import { chooseFiles } from "../lib/host";

const PROBLEMS_SHOWN = 20;

interface OutcomesUpload {
  files: File[];
  column?: string;
}

/** The report, or else why the file was refused and the columns to choose from. */
type Answer = { report: OutcomeReport } | { cause: string; columns: OutcomeColumn[] };

/** Several files as one. JSON names its own fields, while tables may differ in what a column means. */
function joined(files: File[]): Blob {
  if (files.length === 0) throw new Error("This folder holds no `report.json`.");
  if (files.length > 1 && !files.every(({ name }) => /\.jsonl?$/i.test(name)))
    throw new Error("Only JSON files can be read together. Choose tables one at a time.");
  return new Blob(files.flatMap((file, position) => (position > 0 ? ["\n", file] : [file])));
}

async function setOutcomes({ files, column }: OutcomesUpload, filter: RunFilter): Promise<Answer> {
  const body = joined(files);
  try {
    return { report: await send("POST", "/outcomes", { query: { ...filter, column }, body }) };
  } catch (error) {
    if (!(error instanceof Failure) || error.kind !== "usage") throw error;
    const columns = await send("POST", "/outcomes/columns", { body });
    if (columns.length === 0) throw error;
    return { cause: error.message, columns };
  }
}

/** Labels runs among those that meet `filter`, since two batches often have runs of one name. */
export function OutcomesButton({ filter = {} }: { filter?: RunFilter }): ReactNode {
  const label = useChange((upload: OutcomesUpload) => setOutcomes(upload, filter));
  const { data: answer, variables: asked } = label;
  const choose = async (inFolder: boolean): Promise<void> => {
    const files = await chooseFiles({ inFolder });
    // SWE-bench writes each instance's report into a folder of its own, beside its logs.
    const reports = files.filter(({ name }) => !inFolder || name === "report.json");
    if (files.length > 0) label.mutate({ files: reports });
  };
  return (
    <>
      <Button
        icon={ListChecks}
        title="CSV or JSON with each run's id or name and its outcome, or SWE-bench reports"
        onClick={() => void choose(false)}
      >
        Set outcomes from a file…
      </Button>
      <IconButton
        icon={FolderCheck}
        label="Set outcomes from a folder of SWE-bench reports…"
        onClick={() => void choose(true)}
      />
      {asked && (
        <Dialog title="Outcomes" onClose={label.reset}>
          <div className="stack tight">
            <Problem error={label.error} />
            {label.isPending && <p className="muted loading">Reading the file…</p>}
            {answer && "report" in answer && <Report report={answer.report} />}
            {answer && "cause" in answer && (
              <>
                <p className="note warn">
                  <Sentence of={capitalized(answer.cause)} />. Nothing was labelled.
                </p>
                <h3>Which column holds the outcome?</h3>
                {answer.columns.map(({ name, examples }) => (
                  <div key={name} className="row">
                    <Button onClick={() => label.mutate({ ...asked, column: name })}>{name}</Button>
                    <span className="small muted clip">{examples.join(", ")}</span>
                  </div>
                ))}
              </>
            )}
          </div>
        </Dialog>
      )}
    </>
  );
}

function Report({ report }: { report: OutcomeReport }): ReactNode {
  const { runs, columns, run_column: runColumn, problems } = report;
  return (
    <>
      <p>
        Labelled {plural(runs.length, "run")}. The outcomes were read from column{" "}
        <code>{columns.join(" and ")}</code>, and the runs from column <code>{runColumn}</code>.
      </p>
      {report.without_outcome > 0 && (
        <p className="note warn">
          Still without an outcome in the same batch: {plural(report.without_outcome, "run")}.
        </p>
      )}
      {problems.length > 0 && <h3>{plural(problems.length, "entry", "entries")} left out</h3>}
      {problems.slice(0, PROBLEMS_SHOWN).map(({ run, message }, position) => (
        <p key={position} className="plain small">
          <code>{run}</code>: {message}
        </p>
      ))}
      {problems.length > PROBLEMS_SHOWN && (
        <p className="small muted">… and {problems.length - PROBLEMS_SHOWN} more</p>
      )}
    </>
  );
}
