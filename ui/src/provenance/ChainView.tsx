// One claim: the verdict first, then where it began and how it spread.

import type { ReactNode } from "react";
import { send } from "../api/client";
import { useApi } from "../api/queries";
import { apiPath } from "../api/routes";
import type { GivenInputs, ReviewedChain } from "../api/types";
import { Empty, Section, Sentence } from "../components/basics";
import { TextButton } from "../components/controls";
import { Fold } from "../components/Fold";
import { Loaded } from "../components/Loaded";
import { plural } from "../lib/format";
import { useRun } from "../run/context";
import { ChainGraph } from "./ChainGraph";
import type { Subject } from "./claims";
import { ForkAtOrigin } from "./ForkAtOrigin";
import { Judge, useJudge } from "./Judge";
import { evidenceTitle, Passage, reachText, Uncovered, VerdictBadge } from "./Passage";
import { Review } from "./Review";
import { Rewordings } from "./Rewordings";

export function ChainView({ subject }: { subject: Subject }): ReactNode {
  const { id } = useRun();
  const traced = useApi(apiPath("/runs/{id}/chain", id), subject);
  const asking = useJudge(
    ["chain", id, subject],
    (body) => send("POST", apiPath("/runs/{id}/chain/judge", id), { query: subject, body }),
    traced.data,
  );
  const isJudged = asking.context === traced.data;
  return (
    <Loaded query={traced}>
      {({ claims: [own], similar, rewordings }) => {
        if (!own) {
          return (
            <>
              <Empty>The run does not have this text.</Empty>
              {similar.length > 0 && <h3>Passages with some of its words</h3>}
              {similar.map((place) => (
                <Passage key={`${place.index} ${place.quote.text}`} place={place} />
              ))}
            </>
          );
        }
        const chain = (isJudged ? asking.data?.claims[0] : undefined) ?? own;
        return (
          <>
            <Summary chain={chain} />
            <ForkAtOrigin chain={chain} />
            <Review chain={chain} subject={subject} />
            <Rewordings chain={own} confirmed={rewordings} />
            <Section title="How it spread">
              <Compactions chain={chain} />
              <ChainGraph links={chain.links} />
            </Section>
            {chain.given && <Given given={chain.given} />}
            <Judge asking={asking} />
          </>
        );
      }}
    </Loaded>
  );
}

function Summary({ chain }: { chain: ReviewedChain }): ReactNode {
  const reach = reachText(chain.reach);
  return (
    <div className="stack tight">
      <div className="row">
        <h2 className="plain">{chain.text}</h2>
        <VerdictBadge verdict={chain.verdict} />
      </div>
      <p>
        <Sentence of={chain.reason} />{" "}
        {reach && <span className="muted">Resting on it: {reach}.</span>}
      </p>
      <Uncovered claim={chain} />
      <div className="origin" role="group" aria-label="Where it first appeared">
        <Passage place={chain.origin} />
      </div>
      {chain.evidence && (
        <div className="origin evidence" role="group" aria-label="What it was checked against">
          <p className="small muted reasons">{evidenceTitle(chain.verdict)}</p>
          <Passage place={chain.evidence} />
        </div>
      )}
    </div>
  );
}

function Given({
  given: { passages, recorded_messages, complete },
}: {
  given: GivenInputs;
}): ReactNode {
  const extent =
    recorded_messages === null
      ? "inferred: no input is recorded"
      : `${plural(recorded_messages, "message")}${complete ? "" : ", and more that is not recorded"}`;
  return (
    <Fold title={`What its writer had been given (${extent})`}>
      {passages.length < (recorded_messages ?? 0) && (
        <p className="small muted">The newest are shown. The Step tab has the whole input.</p>
      )}
      {passages.map((place) => (
        <Passage key={`${place.index} ${place.quote.before}`} place={place} brief />
      ))}
    </Fold>
  );
}

function Compactions({ chain }: { chain: ReviewedChain }): ReactNode {
  const { select } = useRun();
  return chain.compactions.slice(0, 20).map(({ index, round, survived }) => (
    <p key={index} className="small">
      {survived === null
        ? "It is not recorded whether it survived"
        : survived
          ? "It survived"
          : "It was dropped by"}{" "}
      <TextButton onClick={() => select({ step: index })}>
        the compaction in round {round}
      </TextButton>
      .
    </p>
  ));
}
