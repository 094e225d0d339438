import { Check, ExternalLink, X } from "lucide-react";
import { type ReactNode, useEffect, useRef } from "react";
import { Link, useLocation } from "wouter";
import type { ClaimDecision, ReviewItem, RunPlace } from "../api/types";
import { Badge, Section, Sentence } from "../components/basics";
import { Button } from "../components/controls";
import { useCommands } from "../lib/commands";
import { useKept } from "../lib/kept";
import { runAddress } from "../lib/route";
import { traceChange, VERDICTS } from "../provenance/claims";
import {
  evidenceTitle,
  partOf,
  Quoted,
  reachText,
  Uncovered,
  VerdictBadge,
} from "../provenance/Passage";
import { type Decided, keyOf, reviewOf } from "./useQueue";

export function ItemBadges({ item: { claim, review } }: { item: ReviewItem }): ReactNode {
  return (
    <>
      {review?.decision && (
        <Badge tone={review.decision === "confirmed" ? "accent" : "neutral"}>
          {review.decision}
        </Badge>
      )}
      {claim ? <VerdictBadge verdict={claim.verdict} /> : <Badge>traced</Badge>}
    </>
  );
}

interface Props {
  item: ReviewItem;
  decide: (to: Decided) => void;
}

/** One claim beside its evidence, with the reviewer's decision. */
export function ItemView({ item, decide }: Props): ReactNode {
  const [, navigate] = useLocation();
  const { run, claim } = item;
  const saved = reviewOf(item);
  // Leaving by Back does not blur the box, so what was typed is kept until it is saved.
  const [typed, setTyped] = useKept<string | null>(`note ${keyOf(item)}`, null);
  const note = typed ?? saved.note ?? "";
  const box = useRef<HTMLInputElement>(null);
  const pane = useRef<HTMLElement>(null);
  useEffect(() => {
    // Otherwise Enter would activate the link or the row that led here.
    if (document.activeElement?.matches("a, button")) pane.current?.focus();
  }, []);
  const choose = (decision: ClaimDecision | null): void => {
    decide({ decision, note: note || null });
    setTyped(null);
  };
  const address = runAddress(
    run,
    claim
      ? { step: claim.origin.index, ...traceChange({ claim: item.id }) }
      : traceChange({ text: item.text }),
  );
  useCommands("Review", [
    { title: "Confirm: it is a real fault", keys: ["c"], run: () => choose("confirmed") },
    { title: "Dismiss: it is a false alarm", keys: ["d"], run: () => choose("dismissed") },
    saved.decision !== null && { title: "Reopen", keys: ["r"], run: () => choose(null) },
    { title: "Write a note", keys: ["n"], run: () => box.current?.focus() },
    { title: "Open the claim in its run", keys: ["Enter"], run: () => navigate(address) },
  ]);
  const reach = claim && reachText(claim.reach);

  return (
    <section ref={pane} tabIndex={-1} className="pane" aria-label="Claim">
      <div className="row wrap toolbar">
        <Button icon={Check} title="It is a real fault" onClick={() => choose("confirmed")}>
          Confirm <kbd>c</kbd>
        </Button>
        <Button
          icon={X}
          title="It is a false alarm, or does no harm"
          onClick={() => choose("dismissed")}
        >
          Dismiss <kbd>d</kbd>
        </Button>
        {saved.decision !== null && (
          <Button onClick={() => choose(null)}>
            Reopen <kbd>r</kbd>
          </Button>
        )}
        <input
          ref={box}
          className="grow"
          aria-label="Note"
          placeholder="A note, kept with the run  n"
          value={note}
          onChange={({ target }) => setTyped(target.value)}
          onBlur={() => note !== (saved.note ?? "") && choose(saved.decision)}
          onKeyDown={({ key, currentTarget, nativeEvent }) =>
            ["Enter", "Escape"].includes(key) && !nativeEvent.isComposing && currentTarget.blur()
          }
        />
      </div>
      <div className="scroll">
        <div className="stack padded">
          <div className="stack tight">
            <div className="row">
              <h2 className="plain">{item.text}</h2>
              <ItemBadges item={item} />
            </div>
            <p>
              {claim ? (
                <Sentence of={claim.reason} />
              ) : (
                "These words no longer trace to the step at which they were reviewed."
              )}{" "}
              {reach && <span className="muted">Resting on it: {reach}.</span>}
            </p>
            {claim && <Uncovered claim={claim} />}
            <p className="row small">
              <ExternalLink />
              <Link className="clip" href={address}>
                {item.run_name}
              </Link>
            </p>
          </div>
          {claim && (
            <div className="review-sides">
              <Section title="Where it first appeared">
                <PlaceLink run={run} place={claim.origin} look="origin" />
              </Section>
              <Section title={evidenceTitle(claim.verdict)}>
                {claim.evidence ? (
                  <PlaceLink run={run} place={claim.evidence} look="origin evidence" />
                ) : (
                  <p className="muted">{VERDICTS[claim.verdict].meaning}</p>
                )}
              </Section>
            </div>
          )}
          {claim && claim.uses.length > 0 && (
            <Section title="Its first uses">
              {claim.uses.map((place, position) => (
                <PlaceLink key={position} run={run} place={place} />
              ))}
            </Section>
          )}
        </div>
      </div>
    </section>
  );
}

function PlaceLink({
  run,
  place,
  look,
}: {
  run: string;
  place: RunPlace;
  look?: string;
}): ReactNode {
  return (
    <div className={`place ${look ?? ""}`}>
      <p className="small">
        <Link href={runAddress(run, { step: place.index })}>
          {place.agent ?? "The run"}, round {place.round}
        </Link>{" "}
        <span className="muted">{partOf(place)}</span>
      </p>
      <Quoted quote={place.quote} />
    </div>
  );
}
