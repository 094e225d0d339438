import type { ReactNode } from "react";
import type { StepDetail } from "../api/types";
import { Choice, TextButton } from "../components/controls";
import { Diff, Overlap } from "../components/Diff";
import { useCommands } from "../lib/commands";
import { setPreference, usePreference } from "../lib/preference";
import { useRun } from "../run/context";

type Way = "text" | "diff" | "overlap";

/** What a step said: as it is, against the agent's previous words, or with its repeats marked. */
export function Said({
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
  const ways: Partial<Record<Way, string>> = { text: "Text" };
  if (diff && previous) ways.diff = "Diff";
  if (overlap.some(({ text }) => text.trim())) ways.overlap = "Overlap";
  const offered = Object.keys(ways) as Way[];
  const preferred = usePreference("said");
  const way = offered.find((way) => way === preferred) ?? "text";
  const isRepeat = diff?.every(({ kind }) => kind === "equal");
  useCommands("Inspector", [
    {
      title: "Switch between text, diff and overlap",
      keys: ["v"],
      run: () => setPreference("said", offered[offered.indexOf(way) + 1] ?? "text"),
    },
  ]);

  return (
    <section className="stack tight" aria-label={title}>
      <div className="row">
        <h3 className="grow">{title}</h3>
        {offered.length > 1 && (
          <Choice
            label={`Show the ${title.toLowerCase()} as`}
            options={ways}
            chosen={way}
            onChoose={(way) => setPreference("said", way)}
          />
        )}
      </div>
      {previous && (isRepeat || way === "diff") && (
        <p className={isRepeat ? "small warn" : "small muted"}>
          {isRepeat ? "Word for word as in " : "Against "}
          <TextButton onClick={() => select({ step: previous.step })}>
            round {previous.round}
          </TextButton>
        </p>
      )}
      {way === "overlap" && (
        <p className="small muted">
          <mark>Marked</mark> words were written in the three rounds before too.
        </p>
      )}
      {way === "diff" && diff ? (
        <Diff spans={diff} />
      ) : way === "overlap" ? (
        <Overlap spans={overlap} />
      ) : (
        children
      )}
    </section>
  );
}
