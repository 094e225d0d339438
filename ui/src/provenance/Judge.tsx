// Asking a model for its opinion, and showing it as one.

import { useMutation, type UseMutationResult, useQuery } from "@tanstack/react-query";
import { Sparkle } from "lucide-react";
import { type ReactNode, useState } from "react";
import { useOnce } from "../api/queries";
import type { ClaimSupport, JudgeRequest, Opinion, Unasked } from "../api/types";
import { Badge, type Tone } from "../components/basics";
import { Button } from "../components/controls";
import { Fold } from "../components/Fold";
import { Problem } from "../components/Loaded";
import { isWholeModel, ModelPicker } from "../fork/ModelPicker";
import { plural, usd } from "../lib/format";
import { BudgetField } from "./BudgetField";
import { Passage } from "./Passage";

const TONES: Record<ClaimSupport, Tone> = {
  contradicted: "bad",
  unsupported: "bad",
  unclear: "neutral",
  supported: "good",
};

type Ask<Answer> = (request: JudgeRequest) => Promise<Answer>;
type JudgeMutation<Answer> = UseMutationResult<Answer, Error, JudgeRequest> & {
  ask: Ask<Answer>;
  about: unknown[];
};

/**
 * Asks a judge for its opinion. `about` tells this question's price from others' in the cache, and
 * `context` is afterwards what was `shown` at the time.
 */
export function useJudge<Answer>(
  about: unknown[],
  ask: Ask<Answer>,
  shown?: unknown,
): JudgeMutation<Answer> {
  const asking = useMutation({
    mutationFn: (request: JudgeRequest) => ask(request),
    onMutate: (): unknown => shown,
  });
  return { ...useOnce(asking), ask, about };
}

function priceText({ questions, tokens, usd: usual, most_usd }: Unasked): string {
  if (questions === 0) return "There is nothing new to ask, so this costs nothing.";
  const price =
    usual === null
      ? "this model has no price"
      : `about ${usd(usual)}, or ${usd(most_usd)} if every answer is as long as it may be`;
  return `This sends parts of the run to the model. Estimate for ${plural(questions, "question")}: ${plural(tokens, "token")}; ${price}.`;
}

export function Judge({
  title = "Ask a model",
  asking,
}: {
  title?: string;
  asking: JudgeMutation<{ judge?: Opinion }>;
}): ReactNode {
  const [model, setModel] = useState("");
  const [limit, setLimit] = useState("");
  const preview = useQuery({
    queryKey: ["judge's price", asking.about, model, asking.isSuccess && asking.submittedAt],
    queryFn: () => asking.ask({ model, dry_run: true }),
    enabled: isWholeModel(model),
    retry: false,
  });
  const unasked = preview.data?.judge?.unasked;
  // Dollars cannot limit a model that has no price.
  const unit = unasked?.questions && unasked.usd === null ? "tokens" : "usd";
  return (
    <Fold title={title}>
      <div className="stack tight">
        <ModelPicker
          label="Judge"
          value={model}
          unchanged="Choose a provider"
          onChange={(next) => {
            setModel(next);
            setLimit("");
          }}
        />
        {unasked && unasked.questions > 0 && (
          <BudgetField unit={unit} value={limit} onChange={setLimit} />
        )}
        <div className="row">
          <Button
            icon={Sparkle}
            look="compact"
            disabled={!unasked || asking.isPending}
            onClick={() =>
              asking.mutate({
                model,
                budget: limit && unasked?.questions ? { [unit]: Number(limit) } : {},
              })
            }
          >
            {asking.isPending ? "Asking…" : "Ask"}
          </Button>
          <span className="small muted">
            {unasked ? priceText(unasked) : "The price is shown before anything is sent."}
          </span>
        </div>
        <Problem error={asking.error ?? preview.error} />
        {asking.data?.judge && <Remarks opinion={asking.data.judge} />}
      </div>
    </Fold>
  );
}

function Remarks({
  opinion: { label, claims, remarks, discarded, abridged, unasked },
}: {
  opinion: Opinion;
}): ReactNode {
  return (
    <>
      <p className="note warn small">
        {label}
        {abridged && " It was shown an abridged run."}
        {remarks.length + claims.length + unasked.questions === 0 && " It had nothing to add."}
        {unasked.questions > 0 &&
          ` Not asked, as the budget might not cover the longest answers: ${plural(unasked.questions, "question")}.`}
        {discarded.length > 0 &&
          ` Discarded, because the trace does not have the words quoted: ${plural(discarded.length, "remark")}.`}
      </p>
      {claims.map(({ claim, origin, support, reason, passage }) => (
        <div key={`${claim} ${origin.index}`} className="candidate">
          <Passage place={origin} />
          <p className="small muted reasons">
            <Badge tone={TONES[support]}>{support}</Badge> {reason}
          </p>
          {passage && <Passage place={passage} brief />}
        </div>
      ))}
      {remarks.map(({ place, quote, reason }) => (
        <div key={`${place?.index} ${quote} ${reason}`} className="candidate">
          {place && <Passage place={place} />}
          <p className="small muted reasons">{reason}</p>
        </div>
      ))}
    </>
  );
}
