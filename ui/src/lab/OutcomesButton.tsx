import { ListChecks } from "lucide-react";
import { type ReactNode, useRef } from "react";
import { send } from "../api/client";
import { useChange } from "../api/queries";
import type { OutcomeReport } from "../api/types";
import { Button } from "../components/controls";
import { Dialog } from "../components/Dialog";
import { Problem } from "../components/Loaded";
import { plural } from "../lib/format";

const PROBLEMS_SHOWN = 20;

export function OutcomesButton(): ReactNode {
  const input = useRef<HTMLInputElement>(null);
  const label = useChange(async (file: File) =>
    send<OutcomeReport>("POST", "/outcomes", { text: await file.text() }),
  );
  const problems = label.data?.problems ?? [];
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
          if (target.files?.[0]) label.mutate(target.files[0]);
          target.value = "";
        }}
      />
      {(label.data || label.error) && (
        <Dialog title="Outcomes" onClose={label.reset}>
          <div className="stack tight">
            <Problem error={label.error} />
            {label.data && <p>Labelled {plural(label.data.runs.length, "run")}.</p>}
            {problems.length > 0 && <h3>{plural(problems.length, "entry", "entries")} left out</h3>}
            {problems.slice(0, PROBLEMS_SHOWN).map(({ run, message }, position) => (
              <p key={position} className="plain small">
                <code>{run}</code>: {message}
              </p>
            ))}
          </div>
        </Dialog>
      )}
    </>
  );
}
