import type { ReactNode } from "react";
import { Link } from "wouter";
import type { ForkKind, ForkPreview } from "../api/types";
import { Facts, Section, Sentence } from "../components/basics";
import { cachedPrice, capitalized, count, plural, usd, withoutCommandLine } from "../lib/format";

const KINDS: Record<ForkKind, string> = {
  trace: "A fork of the trace",
  program: "A fork of the recorded program",
  checkpoint: "A fork from a checkpoint",
  native: "A fork by the agent's own program",
  loop: "A fork of the loop",
};

export function estimatedPrice({ estimate }: ForkPreview): string {
  if (estimate.cost_usd === 0) return "Free";
  if (estimate.cost_usd == null) return "No price is known";
  const price = cachedPrice(estimate.cost_usd, estimate.cache_saving_usd);
  return `${estimate.is_partial ? "At least" : "About"} ${price}`;
}

/** What the fork will do, cost and fail to reproduce. */
export function Preview({
  preview,
  lacksModel,
}: {
  preview: ForkPreview;
  lacksModel: boolean;
}): ReactNode {
  const { estimate, limits, caveats } = preview;
  const blockers = preview.blockers.filter(({ kind }) => !lacksModel || kind !== "model");
  const stops = [
    `after round ${limits.max_rounds}`,
    `at ${count(limits.new_tokens)} new tokens`,
    limits.new_cost_usd != null && `at ${usd(limits.new_cost_usd)} of new spend`,
  ];
  return (
    <>
      {blockers.map(({ kind, text }) => (
        <p key={text} className="note bad problem" role="alert">
          <Sentence of={capitalized(withoutCommandLine(text))} />
          {kind === "model" && (
            <span className="hint">
              Choose another model, or see to its provider in <Link href="/settings">Settings</Link>
              .
            </span>
          )}
        </p>
      ))}
      <Section title={KINDS[preview.kind]}>
        <p>{preview.summary}</p>
        {preview.command && <pre className="code">{preview.command}</pre>}
      </Section>
      <Section title="Estimate, if it goes as its parent did">
        <Facts
          of={{
            Price: estimatedPrice(preview),
            Work: `${plural(estimate.model_calls, "model call")}, ${count(estimate.input_tokens)} tokens in, ${count(estimate.output_tokens)} out`,
            Stops: stops.filter(Boolean).join(", or "),
          }}
        />
      </Section>
      {caveats.length > 0 && (
        <Section title="What it cannot reproduce">
          <div className="note warn">
            <ul>
              {caveats.map(({ text }) => (
                <li key={text}>
                  <Sentence of={withoutCommandLine(text)} />
                </li>
              ))}
            </ul>
          </div>
        </Section>
      )}
    </>
  );
}
