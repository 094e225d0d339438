import { GitFork } from "lucide-react";
import { type ReactNode, useLayoutEffect, useRef } from "react";
import { useApi } from "../api/queries";
import { apiPath } from "../api/routes";
import type { StepDetail } from "../api/types";
import { Empty, Swatch } from "../components/basics";
import { Button, Choice, TextButton } from "../components/controls";
import { Loaded } from "../components/Loaded";
import { editableText } from "../fork/editableText";
import { useCommands } from "../lib/commands";
import { dateTime, duration, words } from "../lib/format";
import { StepClaims } from "../provenance/StepClaims";
import { useRun } from "../run/context";
import { Effects } from "../run/Effects";
import { StepBadges } from "../run/StepLine";
import { EventBody } from "./EventBody";
import { MarkDetails, MarkNotes } from "./Marks";
import { useMarkdown } from "./Message";

export function StepTab(): ReactNode {
  const { id, cursor, run } = useRun();
  const detail = useApi(cursor ? apiPath("/runs/{id}/steps/{step}", id, cursor.step) : null);
  if (run.step_count === 0) return <Empty>A step shows here once the run has one.</Empty>;
  return (
    <Loaded query={detail}>{(detail) => <Detail key={detail.step.step} detail={detail} />}</Loaded>
  );
}

function Detail({ detail }: { detail: StepDetail }): ReactNode {
  const { colorOf, openFork, select } = useRun();
  const [markdown, toggleMarkdown] = useMarkdown();
  const { step, event } = detail;
  const text = editableText(detail);
  const top = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => void top.current?.closest(".scroll")?.scrollTo(0, 0), []);
  useCommands("Inspector", [
    { title: "Switch between Markdown and raw text", keys: ["m"], run: toggleMarkdown },
  ]);
  const facts = [
    `round ${step.round}`,
    step.time && dateTime(step.time),
    step.duration_ms != null && duration(step.duration_ms),
  ];

  return (
    <div ref={top} className="stack padded" data-step={step.step} data-event={step.id}>
      <header className="stack step-heading">
        <div className="row">
          {step.agent && <Swatch color={colorOf(step.agent)} />}
          <h2 className="grow clip" title={step.agent ?? undefined}>
            {step.agent ?? "The run"} <span className="muted">{words(step.kind)}</span>
          </h2>
          <Choice
            label="Show text as"
            options={{ markdown: "Markdown", raw: "Raw" }}
            chosen={markdown ? "markdown" : "raw"}
            onChoose={(id) => (id === "markdown") !== markdown && toggleMarkdown()}
          />
        </div>
        <div className="row wrap small muted">
          {facts.filter(Boolean).join(" · ")}
          <StepBadges step={step} />
        </div>
      </header>
      <StepClaims step={step.step} />
      <Effects step={step} />
      <MarkNotes detail={detail} />
      <EventBody detail={detail} />
      <MarkDetails detail={detail} />
      {event.sources && (
        <div className="row wrap small muted">
          Rests on
          {event.sources.map((source) => (
            <TextButton key={source} look="clip" onClick={() => select({ event: source })}>
              {source}
            </TextButton>
          ))}
        </div>
      )}
      <div className="row wrap">
        {event.type === "model_call" && (
          <Button icon={GitFork} look="compact" onClick={() => openFork({ at_event: step.id })}>
            Fork before this call
          </Button>
        )}
        {text !== null && (
          <Button
            icon={GitFork}
            look="compact"
            onClick={() =>
              openFork({
                at: step.round,
                edits: [{ event: step.id, text }],
              })
            }
          >
            Edit this and fork
          </Button>
        )}
      </div>
    </div>
  );
}
