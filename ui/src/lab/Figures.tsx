import type { ReactNode } from "react";
import type { Population, Score } from "../api/types";
import { costText, count, duration, finePercent, UNKNOWN } from "../lib/format";

/** What one configuration would have saved and lost. */
export function Figures(props: { score: Score | undefined; population: Population }): ReactNode {
  const { score, population } = props;
  const estimate = population.tokens_estimated ? "≈" : "";
  const savings = score && [
    population.cost_usd !== null && costText(score.saved_usd, score.cost_basis),
    Boolean(score.saved_tokens) && `${estimate}${count(score.saved_tokens)} tokens`,
    Boolean(score.saved_ms) && duration(score.saved_ms),
  ];
  const details = score && [
    score.stopped > 0 && savings?.some(Boolean) && `Saves ${savings.filter(Boolean).join(", ")}.`,
    score.unjudged_runs > 0 && `Could not be judged on ${count(score.unjudged_runs)} of the runs.`,
    score.worst_run_usd !== null && `Worst run ${costText(score.worst_run_usd, score.cost_basis)}.`,
    score.claimed_successes_lost > 0 && `Also loses ${score.claimed_successes_lost} claimed.`,
    score.unknown_stopped > 0 && `Stops ${score.unknown_stopped} of unknown outcome.`,
  ];
  return (
    <div className="stack tight" role="status">
      <div className="lab-figures">
        <p>
          <b>{finePercent(score?.saved_share)}</b> of {population.share_of} saved
        </p>
        <p>
          <b className={score?.successes_lost ? "bad" : undefined}>
            {score?.successes_lost ?? UNKNOWN}
          </b>{" "}
          of {population.successes} successes lost
        </p>
        <p>
          <b>{score?.stopped ?? UNKNOWN}</b> of {population.runs} stopped
        </p>
      </div>
      <p className="small muted lab-details">{details?.filter(Boolean).join(" ")}</p>
    </div>
  );
}
