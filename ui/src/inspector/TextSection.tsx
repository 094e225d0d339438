import type { ReactNode } from "react";
import type { StepDetail } from "../api/types";
import { Choice, TextButton } from "../components/controls";
import { Diff, Overlap } from "../components/Diff";
import { useCommands } from "../lib/commands";
import { setPreference, usePreference } from "../lib/preference";
import { useRun } from "../run/context";

type TextView = "text" | "diff" | "overlap";

/** What a step said: as it is, against the agent's previous words, or with its repeats marked. */
export function TextSection({
  title,
  detail,
  children,
}: {
  title: string;
  detail: StepDetail;
  children: ReactNode;
}): ReactNode {
  const { select } = useRun();
  const { diff, previous, overlap } = detail;
  const modes: Partial<Record<TextView, string>> = { text: "Text" };
  if (diff && previous) modes.diff = "Diff";
  if (overlap.some(({ text }) => text.trim())) modes.overlap = "Overlap";
  const offered = Object.keys(modes) as TextView[];
  const preferred = usePreference("said");
  const mode = offered.find((mode) => mode === preferred) ?? "text";
  const isRepeat = diff?.every(({ kind }) => kind === "equal");
  useCommands("Inspector", [
    {
      title: "Switch between text, diff and overlap",
      keys: ["v"],
      run: () => setPreference("said", offered[offered.indexOf(mode) + 1] ?? "text"),
    },
  ]);

  return (
    <section className="stack tight" aria-label={title}>
      <div className="row">
        <h3 className="grow">{title}</h3>
        {offered.length > 1 && (
          <Choice
            label={`Show the ${title.toLowerCase()} as`}
            options={modes}
            chosen={mode}
            onChoose={(mode) => setPreference("said", mode)}
          />
        )}
      </div>
      {previous && (isRepeat || mode === "diff") && (
        <p className={isRepeat ? "small warn" : "small muted"}>
          {isRepeat ? "Word for word as in " : "Against "}
          <TextButton onClick={() => select({ step: previous.step })}>
            round {previous.round}
          </TextButton>
        </p>
      )}
      {mode === "overlap" && (
        <p className="small muted">
          <mark>Marked</mark> words were written in the three rounds before too.
        </p>
      )}
      {mode === "diff" && diff ? (
        <Diff spans={diff} />
      ) : mode === "overlap" ? (
        <Overlap spans={overlap} />
      ) : (
        children
      )}
    </section>
  );
}
