// A run as one trial among others: its batch, its task, and what its benchmark made of it.

import type { ReactNode } from "react";
import { Link } from "wouter";
import { useApi } from "../api/queries";
import type { Evaluation, RunDetail } from "../api/types";
import { Facts, Section } from "../components/basics";
import { Fold } from "../components/Fold";
import { capitalized, plural } from "../lib/format";
import { listAddress, patternsAddress } from "./filter";
import { RunCount } from "./RunCount";

const FIRST_TESTS = 5;

export function Trial({ run: { summary, header, evaluation } }: { run: RunDetail }): ReactNode {
  const { batches, task } = summary;
  // A task without an id is known by the start of its text, which the tab shows in full.
  const isKnownByText =
    task &&
    header.task
      ?.trim()
      .replace(/\s+/g, " ")
      .startsWith(task.split("… #")[0] ?? "");
  const sameTask = { task: task ?? undefined, is_fork: false };
  const trials = useApi(task ? "/runs" : null, { ...sameTask, limit: 0 }).data?.total ?? 0;
  return (
    <>
      {evaluation && <Judgement reason={summary.reason} evaluation={evaluation} />}
      <Facts
        of={{
          Batch:
            batches.length > 0 &&
            batches.map((batch) => (
              <div key={batch}>
                <Link href={listAddress({ batch })}>{batch}</Link> ·{" "}
                <Link href={patternsAddress({ batch })}>its patterns</Link>
              </div>
            )),
          "Task id": !isKnownByText && task,
          Trials: trials > 1 && (
            <RunCount count={trials} filter={sameTask}>
              {plural(trials, "run")} of this task
            </RunCount>
          ),
        }}
      />
    </>
  );
}

function Judgement({
  reason,
  evaluation,
}: {
  reason: string | null;
  evaluation: Evaluation;
}): ReactNode {
  return (
    <Section title="Why the benchmark failed it">
      {reason && <p>{capitalized(reason)}.</p>}
      {evaluation.detail && <p className="plain muted">{evaluation.detail}</p>}
      <Tests title="Still failing" names={evaluation.still_failing} />
      <Tests title="Passed before, and now failing" names={evaluation.broken} />
    </Section>
  );
}

function Tests({ title, names }: { title: string; names: string[] }): ReactNode {
  const rest = names.slice(FIRST_TESTS);
  return (
    names.length > 0 && (
      <div>
        <p className="small muted">{title}</p>
        <pre>{names.slice(0, FIRST_TESTS).join("\n")}</pre>
        {rest.length > 0 && (
          <Fold title={plural(rest.length, "more test")}>
            <pre>{rest.join("\n")}</pre>
          </Fold>
        )}
      </div>
    )
  );
}
