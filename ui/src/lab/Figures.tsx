import type { ReactNode } from "react";
import type { LabCount, Population, Score } from "../api/types";
import { costText, count, duration, finePercent, UNKNOWN } from "../lib/format";
import { Count } from "./Count";

interface Props {
  score: Score | undefined;
  population: Population;
  onOpen: (count: LabCount) => void;
}

/** What one configuration would have saved and lost. */
export function Figures({ score, population, onOpen }: Props): ReactNode {
  const estimate = population.tokens_estimated ? "≈" : "";
  const savings = score && [
    population.cost_usd !== null && costText(score.saved_usd, score.cost_basis),
    Boolean(score.saved_tokens) && `${estimate}${count(score.saved_tokens)} tokens`,
    Boolean(score.saved_ms) && duration(score.saved_ms),
  ];
  const link = (name: LabCount & keyof Score): ReactNode =>
    score ? (
      <Count of={score[name]} onOpen={() => onOpen(name)}>
        {score[name].toLocaleString("en")}
      </Count>
    ) : (
      UNKNOWN
    );
  return (
    <div className="stack tight" role="status">
      <div className="lab-figures">
        <p>
          <b>{finePercent(score?.saved_share)}</b> of {population.share_of} saved
        </p>
        {population.successes > 0 ? (
          <p>
            <b className={score?.successes_lost ? "bad" : undefined}>{link("successes_lost")}</b> of{" "}
            {population.successes} successes lost
          </p>
        ) : (
          <p>
            <b>{UNKNOWN}</b> lost: no known success
          </p>
        )}
        <p>
          <b>{link("stopped")}</b> of {population.runs} stopped
        </p>
      </div>
      <p className="small muted lab-details">
        {score && (
          <>
            {score.stopped > 0 &&
              savings?.some(Boolean) &&
              `Saves ${savings.filter(Boolean).join(", ")}. `}
            {score.unjudged_runs > 0 && (
              <>Could not be judged on {link("unjudged_runs")} of the runs. </>
            )}
            {score.worst_run_usd !== null &&
              `Worst run ${costText(score.worst_run_usd, score.cost_basis)}. `}
            {score.claimed_successes_lost > 0 && (
              <>Also loses {link("claimed_successes_lost")} claimed. </>
            )}
            {score.unknown_stopped > 0 && <>Stops {link("unknown_stopped")} of unknown outcome.</>}
          </>
        )}
      </p>
    </div>
  );
}
