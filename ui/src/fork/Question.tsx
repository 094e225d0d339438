import type { ReactNode } from "react";
import { send } from "../api/client";
import { useChange } from "../api/queries";
import { apiPath } from "../api/routes";
import type { Answer, Question as Asked, QuestionTopic } from "../api/types";
import { Facts } from "../components/basics";
import { Button } from "../components/controls";
import { Problem } from "../components/Loaded";
import { Arguments } from "../inspector/Arguments";
import { useKept } from "../lib/kept";

interface Wording {
  /** The label of the text field, if this topic takes a typed answer. */
  text?: string;
  answers: Partial<Record<Answer["kind"], string>>;
}

const WORDING: Record<QuestionTopic["kind"], Wording> = {
  tool_result: {
    text: "The tool's result",
    answers: {
      text: "Send as the result",
      error: "Send as an error",
      simulate: "Let the model make one up",
    },
  },
  brake: {
    text: "Advice for the agent",
    answers: { continue: "Continue", text: "Continue with this advice" },
  },
  replay_miss: { answers: { continue: "Go on with live models" } },
  person: { text: "Your answer", answers: { text: "Answer" } },
};

/** What a waiting run asks, and the answers that it takes. */
export function Question({ run, question }: { run: string; question: Asked }): ReactNode {
  const [text, setText] = useKept(`answer ${run} ${question.id}`, "");
  const { topic } = question;
  const wording = WORDING[topic.kind];
  const answer = useChange((kind: Answer["kind"]) =>
    send("POST", apiPath("/runs/{id}/answer", run), {
      body: {
        question: question.id,
        answer: kind === "text" || kind === "error" ? { kind, text } : { kind },
      },
    }),
  );
  return (
    <section className="question stack tight" aria-label="The run's question">
      <b>{question.text}</b>
      {topic.kind === "tool_result" && <Arguments args={topic.args} />}
      {topic.kind === "replay_miss" && (
        <Facts of={{ Field: topic.field, Recorded: topic.recorded, Sent: topic.sent }} />
      )}
      {wording.text && (
        <textarea
          rows={2}
          aria-label={wording.text}
          placeholder={wording.text}
          value={text}
          onChange={({ target }) => setText(target.value)}
        />
      )}
      <div className="row wrap">
        {Object.entries({ ...wording.answers, stop: "Stop the run" }).map(
          ([kind, label], position) => (
            <Button
              key={kind}
              look={position === 0 ? "primary compact" : "compact"}
              disabled={answer.isPending}
              onClick={() => answer.mutate(kind as Answer["kind"])}
            >
              {label}
            </Button>
          ),
        )}
      </div>
      <Problem error={answer.error} />
    </section>
  );
}
