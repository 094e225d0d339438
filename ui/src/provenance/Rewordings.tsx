// Passages that a claim may reword, for the reviewer to confirm as links.

import { Link2, Unlink } from "lucide-react";
import type { ReactNode } from "react";
import { send } from "../api/client";
import { useChange } from "../api/queries";
import { apiPath } from "../api/routes";
import type {
  EventExcerpt,
  ReviewedChain,
  Rewording,
  RewordingCandidate,
  RewordingEdit,
  RunPlace,
} from "../api/types";
import { Section } from "../components/basics";
import { Button } from "../components/controls";
import { Fold } from "../components/Fold";
import { Problem } from "../components/Loaded";
import { useRun } from "../run/context";
import { Passage } from "./Passage";

function excerpt({ event, quote }: RunPlace): EventExcerpt {
  return { event, text: quote.text };
}

export function Rewordings({
  chain,
  confirmed,
}: {
  chain: ReviewedChain;
  confirmed: Rewording[];
}): ReactNode {
  const { id } = useRun();
  const save = useChange(async (edits: RewordingEdit[]) => {
    for (const edit of edits)
      await send("PUT", apiPath("/runs/{id}/rewordings", id), { body: edit });
  });
  const link = (earlier: RunPlace, later: RunPlace): RewordingEdit => ({
    rewording: { earlier: excerpt(earlier), later: excerpt(later) },
    confirmed: true,
  });
  const [first] = chain.trail;
  const walked = chain.trail.flatMap(({ followed, passage, candidates: [best] }) =>
    followed && best ? [{ passage, best }] : [],
  );
  const own = confirmed.filter(({ later }) =>
    chain.links.some(({ event }) => event === later.event),
  );
  return (
    <>
      <Problem error={save.error} />
      {walked.length > 0 && (
        <Section title="It may have begun earlier, in other words">
          {walked.map(({ best }) => (
            <Candidate key={best.place.index} candidate={best} />
          ))}
          <div className="row">
            <Button
              icon={Link2}
              look="compact"
              onClick={() =>
                save.mutate(walked.map(({ best, passage }) => link(best.place, passage)))
              }
            >
              Confirm this way back
            </Button>
            <span className="small muted">A guess, until you do.</span>
          </div>
        </Section>
      )}
      {first && first.candidates.length > 0 && (
        <Fold title={`Passages that it may reword (${first.candidates.length})`}>
          {first.candidates.map((candidate) => (
            <Candidate
              key={`${candidate.place.index} ${candidate.place.quote.text}`}
              candidate={candidate}
              onConfirm={() => save.mutate([link(candidate.place, first.passage)])}
            />
          ))}
        </Fold>
      )}
      {chain.retellings.length > 0 && (
        <Fold title={`Later passages that may reword it (${chain.retellings.length})`}>
          {chain.retellings.map((candidate) => (
            <Candidate
              key={`${candidate.place.index} ${candidate.place.quote.text}`}
              candidate={candidate}
              onConfirm={() => save.mutate([link(chain.origin, candidate.place)])}
            />
          ))}
        </Fold>
      )}
      {own.length > 0 && (
        <Fold title={`Rewordings that you confirmed (${own.length})`}>
          {own.map((rewording) => (
            <div key={JSON.stringify(rewording)} className="row listed small">
              <span className="grow">
                {rewording.earlier.text} → {rewording.later.text}
              </span>
              <Button
                icon={Unlink}
                look="compact"
                onClick={() => save.mutate([{ rewording, confirmed: false }])}
              >
                Undo
              </Button>
            </div>
          ))}
        </Fold>
      )}
    </>
  );
}

function Candidate({
  candidate,
  onConfirm,
}: {
  candidate: RewordingCandidate;
  onConfirm?: () => void;
}): ReactNode {
  const { place, via, reasons } = candidate;
  const way = via?.label ? [`came through ${via.label}`] : [];
  return (
    <div className="row candidate">
      <div className="grow">
        <Passage place={place} />
        <p className="small muted reasons">It {[...reasons, ...way].join(", ")}.</p>
      </div>
      {onConfirm && (
        <Button
          icon={Link2}
          look="compact"
          title="Confirm that they say the same"
          onClick={onConfirm}
        >
          Link
        </Button>
      )}
    </div>
  );
}
