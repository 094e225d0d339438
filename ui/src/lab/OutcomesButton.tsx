import { ListChecks } from "lucide-react";
import { type ReactNode, useRef } from "react";
import { Failure, send } from "../api/client";
import { useChange } from "../api/queries";
import type { OutcomeColumn, OutcomeReport } from "../api/types";
import { Sentence } from "../components/basics";
import { Button } from "../components/controls";
import { Dialog } from "../components/Dialog";
import { Problem } from "../components/Loaded";
import { capitalized, plural } from "../lib/format";

const PROBLEMS_SHOWN = 20;

interface OutcomesUpload {
  file: File;
  column?: string;
}

/** The report, or else why the file was refused and the columns to choose from. */
type Answer = { report: OutcomeReport } | { cause: string; columns: OutcomeColumn[] };

async function setOutcomes({ file, column }: OutcomesUpload): Promise<Answer> {
  try {
    return { report: await send("POST", "/outcomes", { query: { column }, body: file }) };
  } catch (error) {
    if (!(error instanceof Failure) || error.kind !== "usage") throw error;
    const columns = await send("POST", "/outcomes/columns", { body: file });
    if (columns.length === 0) throw error;
    return { cause: error.message, columns };
  }
}

export function OutcomesButton(): ReactNode {
  const input = useRef<HTMLInputElement>(null);
  const label = useChange(setOutcomes);
  const { data: answer, variables: asked } = label;
  return (
    <>
      <Button
        icon={ListChecks}
        title="CSV or JSON with each run's id or name and its outcome, or a SWE-bench report"
        onClick={() => input.current?.click()}
      >
        Set outcomes from a file…
      </Button>
      <input
        ref={input}
        type="file"
        hidden
        onChange={({ target }) => {
          if (target.files?.[0]) label.mutate({ file: target.files[0] });
          target.value = "";
        }}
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
      {problems.length > 0 && <h3>{plural(problems.length, "entry", "entries")} left out</h3>}
      {problems.slice(0, PROBLEMS_SHOWN).map(({ run, message }, position) => (
        <p key={position} className="plain small">
          <code>{run}</code>: {message}
        </p>
      ))}
    </>
  );
}
