// What the parts of the provenance view share: the list of claims, and what is being traced.

import type { UseQueryResult } from "@tanstack/react-query";
import { createContext } from "react";
import { useApi } from "../api/queries";
import { apiPath } from "../api/routes";
import type { Claims, ClaimVerdict, ReviewedClaim } from "../api/types";
import type { Tone } from "../components/basics";
import type { ViewChange } from "../lib/route";

/** The API's parameters: a key, a claim, or text, with where it was selected if it was. */
export type Subject = {
  text?: string;
  event?: string;
  before?: string;
  key?: string;
  claim?: string;
};

export const VERDICTS: Record<ClaimVerdict, { tone: Tone; meaning: string }> = {
  contradicted: { tone: "bad", meaning: "The run shows otherwise." },
  unsupported: {
    tone: "bad",
    meaning: "No source in anything the agent was given. It may still be true.",
  },
  altered: { tone: "bad", meaning: "A near miss of a source." },
  doubtful: { tone: "warn", meaning: "Its support is weak. It is no finding by itself." },
  unknown: {
    tone: "warn",
    meaning: "No source in the record, which lacks some of what the agent was given.",
  },
  computed: { tone: "neutral", meaning: "Follows from grounded values nearby." },
  grounded: {
    tone: "good",
    meaning: "In the task, a prompt, the user's words or an earlier tool result.",
  },
};

/** The verdicts that are underlined, worst first. */
export const FLAGGED: ClaimVerdict[] = ["contradicted", "unsupported", "altered", "doubtful"];

/** The claims to underline. A context of their own, so that moving the cursor does not render each row. */
export const Flagged = createContext<{
  claims: ReviewedClaim[];
  change: (change: ViewChange) => void;
}>({ claims: [], change: () => {} });

export function useClaims(run: string | undefined): UseQueryResult<Claims> {
  return useApi(run === undefined ? null : apiPath("/runs/{id}/claims", run));
}

/** Whether a claim is underlined: it is flagged, and the reviewer has not dismissed it. */
export function isOpen({ verdict, review }: ReviewedClaim): boolean {
  return FLAGGED.includes(verdict) && review?.decision !== "dismissed";
}

/** The claims that a step writes, each with the words that it uses. */
export function claimsInStep(
  claims: ReviewedClaim[],
  step: number,
): [words: string, ReviewedClaim][] {
  return claims.flatMap((claim) => {
    const place =
      claim.origin.index === step ? claim.origin : claim.uses.find((use) => use.index === step);
    return place ? [[place.quote.text, claim]] : [];
  });
}

/** The change of address that opens a subject's chain, or the list. */
export function traceChange({ text, event, before, key, claim }: Subject): ViewChange {
  return { tab: "claims", trace: text, traceIn: event, traceAfter: before, traceKey: key, claim };
}

export function tracedSubject(view: URLSearchParams): Subject | null {
  const [text, key, claim] = [view.get("trace"), view.get("traceKey"), view.get("claim")];
  const [event, before] = [view.get("traceIn"), view.get("traceAfter") ?? ""];
  if (text && event) return { text, event, before };
  return text ? { text } : key ? { key } : claim ? { claim } : null;
}
