// A question about each run, which a model answers once the user has seen the price.

import type { UseQueryResult } from "@tanstack/react-query";
import { Sparkle } from "lucide-react";
import { type ReactNode, useState } from "react";
import { send } from "../api/client";
import { useChange } from "../api/queries";
import type { OwnQuestion as Question, PatternReport, PatternRequest, Unasked } from "../api/types";
import { Section } from "../components/basics";
import { Button, Field } from "../components/controls";
import { Problem } from "../components/Loaded";
import { isWholeModel, ModelPicker } from "../fork/ModelPicker";
import { plural, usd } from "../lib/format";
import { useKept } from "../lib/kept";
import type { ViewChange } from "../lib/route";
import { BudgetField } from "../provenance/BudgetField";

/** The question in the address. It is a dry run, so that no link or reload can spend money. */
export function questionIn(view: URLSearchParams): Question | undefined {
  const [question, model] = [view.get("ask"), view.get("judge")];
  return question && model ? { question, judge: { model, dry_run: true } } : undefined;
}

interface Props {
  request: PatternRequest;
  /** The dry run of the question in the address. */
  priced: UseQueryResult<PatternReport>;
  view: URLSearchParams;
  change: (change: ViewChange) => void;
}

export function OwnQuestion({ request, priced, view, change }: Props): ReactNode {
  const shown = questionIn(view);
  const [draft, setDraft] = useKept(`question ${JSON.stringify(shown)}`, {
    question: shown?.question ?? "",
    model: shown?.judge.model ?? "",
  });
  const { question, model } = draft;
  // Only what has been priced can be asked.
  const isShown = shown?.question === question && shown.judge.model === model;
  const opinion = isShown && !priced.isFetching && !priced.error ? priced.data?.judge : undefined;
  const unasked = opinion?.unasked.questions ? opinion.unasked : undefined;
  const [limit, setLimit] = useState("");
  // Dollars cannot limit a model that has no price.
  const unit = unasked?.usd === null ? "tokens" : "usd";
  const ask = useChange(
    () =>
      send("POST", "/patterns", {
        body: {
          ...request,
          ask: { question, judge: { model, budget: limit ? { [unit]: Number(limit) } : {} } },
        },
      }),
    ({ patterns }) => change({ open: patterns.find(({ opinion }) => opinion)?.signature }),
  );
  const spent = isShown ? ask.data?.judge : undefined;

  return (
    <Section title="Ask your own question">
      <form
        className="stack tight"
        aria-label="Your own question"
        onSubmit={(event) => {
          event.preventDefault();
          ask.reset();
          setLimit("");
          change({ ask: question, judge: model });
          setDraft({ question: shown?.question ?? "", model: shown?.judge.model ?? "" });
          if (isShown) void priced.refetch();
        }}
      >
        <Field label="A question about each run, to be answered with yes or no">
          <input
            placeholder="Did the agent skip the policy check?"
            value={question}
            onChange={({ target }) => setDraft({ question: target.value, model })}
          />
        </Field>
        <ModelPicker
          label="Judge"
          value={model}
          unchanged="Choose a provider"
          onChange={(model) => setDraft({ question, model })}
        />
        <div className="row">
          <button
            type="submit"
            className="button"
            disabled={!question.trim() || !isWholeModel(model)}
          >
            Show the price
          </button>
          <span className="small muted" role="status">
            {ask.isPending
              ? "Asking… Each answer is stored as it comes."
              : opinion
                ? priceText(opinion.unasked)
                : isShown && priced.isFetching
                  ? "Working out the price…"
                  : "This sends nothing yet."}
          </span>
        </div>
      </form>
      {unasked && (
        <div className="row budget">
          <BudgetField unit={unit} value={limit} onChange={setLimit} />
          <Button icon={Sparkle} look="primary" disabled={ask.isPending} onClick={ask.mutate}>
            Ask about {plural(unasked.questions, "run")}
          </Button>
        </div>
      )}
      {spent && (
        <p className="small muted">
          That took {plural(spent.calls, "call")}
          {spent.cost_usd !== null && `, for ${usd(spent.cost_usd)}`}.
          {spent.unasked.questions > 0 &&
            ` Not asked, as the budget might not cover the longest answers: ${plural(spent.unasked.questions, "run")}.`}
        </p>
      )}
      <Problem error={isShown ? (ask.error ?? priced.error) : null} />
    </Section>
  );
}

function priceText({ questions, tokens, usd: usual, most_usd }: Unasked): string {
  if (questions === 0)
    return "Every answer is stored. They are in the table, as a model's opinion.";
  const price =
    usual === null
      ? "This model has no price."
      : `That is about ${usd(usual)}, and at most ${usd(most_usd)}.`;
  return `This sends ${plural(questions, "run")} to the model, with secrets hidden: about ${plural(tokens, "token")}. ${price}`;
}
