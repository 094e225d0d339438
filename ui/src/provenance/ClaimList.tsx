import { type ReactNode, useState } from "react";
import { send } from "../api/client";
import { apiPath } from "../api/routes";
import type { ClaimVerdict, ReviewedClaim } from "../api/types";
import { Badge, Empty } from "../components/basics";
import { Loaded } from "../components/Loaded";
import { capitalized, count } from "../lib/format";
import { NO_TARGET, useRun } from "../run/context";
import { traceChange, useClaims, VERDICTS } from "./claims";
import { Judge, useJudge } from "./Judge";
import { Quoted, reachText, VerdictBadge } from "./Passage";

export function ClaimList(): ReactNode {
  const { id } = useRun();
  const [only, setOnly] = useState<ClaimVerdict | null>(null);
  const asking = useJudge(["claims", id], (body) =>
    send("POST", apiPath("/runs/{id}/claims/judge", id), { body }),
  );
  return (
    <Loaded query={useClaims(id)}>
      {({ claims, counts }) => {
        const verdicts = (Object.keys(VERDICTS) as ClaimVerdict[]).filter((it) => counts[it] > 0);
        const shown = claims.filter(({ verdict }) => only === null || verdict === only);
        const total = (only ? [only] : verdicts).reduce((sum, it) => sum + counts[it], 0);
        return (
          <>
            <div className="row wrap chips small">
              {verdicts.map((verdict) => (
                <button
                  key={verdict}
                  type="button"
                  className="chip"
                  title={VERDICTS[verdict].meaning}
                  aria-pressed={verdict === only}
                  onClick={() => setOnly(verdict === only ? null : verdict)}
                >
                  {count(counts[verdict])} {verdict}
                </button>
              ))}
            </div>
            {verdicts[0] && <p className="small muted">{legend(only ?? verdicts[0])}</p>}
            {claims.length === 0 && (
              <Empty>
                The agents state no id, amount, date, name or other thing that can be checked.
                Select any text to trace it.
              </Empty>
            )}
            <Judge asking={asking} />
            <ul className="claims" aria-label="Claims">
              {shown.map((claim) => (
                <Row key={claim.id} claim={claim} />
              ))}
            </ul>
            {total > shown.length && (
              <p className="small muted">
                {count(total - shown.length)} more with fewer consequences are left out. The command
                lists them all.
              </p>
            )}
          </>
        );
      }}
    </Loaded>
  );
}

function legend(verdict: ClaimVerdict): string {
  return `${capitalized(verdict)}: ${VERDICTS[verdict].meaning}`;
}

function Row({ claim }: { claim: ReviewedClaim }): ReactNode {
  const { change } = useRun();
  const { text, verdict, origin, review } = claim;
  const facts = [
    claim.kind,
    `${origin.agent ?? "the run"}, round ${origin.round}`,
    reachText(claim.reach),
    review?.note,
  ];
  return (
    <li>
      <button
        type="button"
        className="passage"
        onClick={() =>
          change({ ...NO_TARGET, step: origin.index, ...traceChange({ claim: claim.id }) })
        }
      >
        <span className="row">
          <b className="clip grow">{text}</b>
          {review?.decision && (
            <Badge tone={review.decision === "confirmed" ? "accent" : "neutral"}>
              {review.decision}
            </Badge>
          )}
          <VerdictBadge verdict={verdict} />
        </span>
        <span className="small muted clip">{facts.filter(Boolean).join(" · ")}</span>
        {verdict === "contradicted" && claim.evidence && (
          <Quoted quote={claim.evidence.quote} brief />
        )}
      </button>
    </li>
  );
}
