// Each kind of event, laid out to be read.

import type { ReactNode } from "react";
import type { CallCost, FollowUp, ModelCall, StepDetail } from "../api/types";
import { Badge, Facts, Section } from "../components/basics";
import { Cost, Surcharges } from "../components/Cost";
import { Json } from "../components/Json";
import { asText, count, words } from "../lib/format";
import { REMINDERS } from "../run/marks";
import { Arguments } from "./Arguments";
import { Input } from "./Input";
import { MessageBody, Value, ValueSection } from "./Message";
import { TextSection } from "./TextSection";

const FOLLOW_UPS: Record<FollowUp, string> = {
  consult: "advice from other models",
  escalate: "a ruling by the arbiter or a person",
};

export function EventBody({ detail }: { detail: StepDetail }): ReactNode {
  const { event, step, input } = detail;
  if (step.unknown_type) return <Json value={event} />;
  switch (event.type) {
    case "model_call":
      return (
        <>
          <CallFacts call={event} cost={step.cost} />
          {input && <Input step={step.step} input={input} call={event} />}
          <TextSection title="Output" detail={detail}>
            {event.output ? (
              <MessageBody message={event.output} />
            ) : (
              <span className="muted">No output was recorded.</span>
            )}
          </TextSection>
          {event.error && <p className="note bad">{event.error}</p>}
        </>
      );
    case "message":
      return (
        <>
          <Facts
            of={{
              To: step.to.join(", "),
              Intent: event.intent,
              "State version": asText(event.reference_version),
              Timeout: asText(event.timeout),
            }}
          />
          <TextSection title="Message" detail={detail}>
            <Value value={event.payload} prose />
          </TextSection>
        </>
      );
    case "tool_call": {
      const answer = event.error ?? event.result;
      return (
        <>
          <Facts
            of={{
              Tool: <code>{event.tool}</code>,
              Failure: event.error_kind && words(event.error_kind),
              "Idempotency key": event.idempotency_key,
            }}
          />
          <TextSection title="Arguments" detail={detail}>
            <Arguments args={event.args} />
          </TextSection>
          <Section
            title={
              step.failed
                ? `Error${event.error_derived ? " (derived from its wording)" : ""}`
                : "Result"
            }
          >
            {answer === undefined ? (
              <span className="muted">No answer was recorded.</span>
            ) : (
              <div className={step.failed ? "code failed" : "code"}>
                <Value value={answer} />
              </div>
            )}
          </Section>
        </>
      );
    }
    case "state_read":
      return <Facts of={{ Key: <code>{event.key}</code>, Version: event.version }} />;
    case "state_write":
      return (
        <>
          <Facts
            of={{
              Key: <code>{event.key}</code>,
              "Based on version": event.based_on,
              Kind: event.kind,
              Confidence: event.confidence,
            }}
          />
          {event.rejected && <p className="note bad">Rejected: {event.rejected}</p>}
          <TextSection title="Value" detail={detail}>
            <Json value={event.value} />
          </TextSection>
        </>
      );
    case "snapshot":
      return <Json value={event.state} />;
    case "arbitration":
      return (
        <>
          <Facts of={{ Level: event.level, Parties: event.parties.join(", ") }} />
          <ValueSection title="Dispute" value={event.dispute} />
          <ValueSection title="Verdict" value={event.verdict} />
        </>
      );
    case "verification":
      return (
        <>
          <Facts
            of={{
              Result:
                event.passed == null ? (
                  <Badge>unknown</Badge>
                ) : (
                  <Badge tone={event.passed ? "good" : "bad"}>
                    {event.passed ? "passed" : "failed"}
                  </Badge>
                ),
              Score: event.score,
            }}
          />
          <ValueSection title="Detail" value={event.detail} />
          {event.problems?.map(({ text, blocking }, position) => (
            <p key={position} className={blocking ? "note bad" : "note"}>
              {blocking && <b>Blocking: </b>}
              {text}
            </p>
          ))}
        </>
      );
    case "compaction":
      return (
        <>
          <Facts
            of={{
              "Tokens before": count(event.tokens_before),
              "Tokens after": count(event.tokens_after),
            }}
          />
          <ValueSection title="Summary" value={event.summary} />
        </>
      );
    case "brake":
      return (
        <>
          <Facts of={{ Brake: <code>{event.brake}</code>, Action: event.action }} />
          <ValueSection title="What it saw" value={event.detail} />
        </>
      );
    case "notice":
      return <p className="note">{event.text}</p>;
    case "reminder":
      return (
        <>
          <Facts
            of={{
              Kind: REMINDERS[event.guard],
              To: step.to.join(", "),
              "Must come next": event.then && FOLLOW_UPS[event.then],
            }}
          />
          <TextSection title="Added to the context" detail={detail}>
            <Value value={event.text} />
          </TextSection>
        </>
      );
    case "question":
      return (
        <>
          <ValueSection title="Asked of a person" value={event.text} />
          <Facts
            of={{
              Key: <code>{event.question}</code>,
              "In a fork": event.reusable ? "the answer is reused" : "it is asked again",
            }}
          />
        </>
      );
    case "tool_started":
      return (
        <>
          <Facts
            of={{ Tool: <code>{event.tool}</code>, "Idempotency key": event.idempotency_key }}
          />
          <p className="small muted">
            The tool was about to run. If no result follows, the call may still have taken effect.
          </p>
        </>
      );
    case "end":
      return (
        <Facts of={{ Status: words(event.status), Reason: event.reason, Basis: event.basis }} />
      );
    default:
      return event satisfies never;
  }
}

function CallFacts({
  call: { model, usage, params },
  cost,
}: {
  call: ModelCall;
  cost: CallCost | null;
}): ReactNode {
  const tokens = (recorded: number | undefined, estimated: number | null | undefined): string =>
    recorded == null && estimated != null ? `≈${count(estimated)}` : count(recorded);
  const cache = [
    usage?.cache_read_tokens ? `${count(usage.cache_read_tokens)} from the cache` : null,
    usage?.cache_write_tokens ? `${count(usage.cache_write_tokens)} written to the cache` : null,
    usage?.cache_write_1h_tokens ? `${count(usage.cache_write_1h_tokens)} for an hour` : null,
  ]
    .filter(Boolean)
    .join(", ");
  return (
    <div className="row wrap small call-facts">
      <code>{model ?? "no model named"}</code>
      <span>
        {tokens(usage?.input_tokens, cost?.estimated_input_tokens)}{" "}
        <span className="muted">tokens in{cache && ` (${cache})`}</span>
      </span>
      <span>
        {usage?.output_partial && "≥"}
        {tokens(usage?.output_tokens, cost?.estimated_output_tokens)}{" "}
        <span className="muted">out</span>
      </span>
      {usage && <Surcharges usage={usage} />}
      {cost?.cost_usd != null && <Cost amount={cost.cost_usd} basis={cost.cost_basis} />}
      {params?.temperature != null && (
        <span className="muted">temperature {asText(params.temperature)}</span>
      )}
    </div>
  );
}
