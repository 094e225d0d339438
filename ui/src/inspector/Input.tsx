import { type ReactNode, useState } from "react";
import { useApi } from "../api/queries";
import { apiPath } from "../api/routes";
import type { CallInput, ModelCall } from "../api/types";
import { Badge, Section } from "../components/basics";
import { Fold } from "../components/Fold";
import { Json } from "../components/Json";
import { Loaded } from "../components/Loaded";
import { Pager } from "../components/Pager";
import { FoldAt } from "../components/Text";
import { plural } from "../lib/format";
import { useRun } from "../run/context";
import { Message } from "./Message";

const PAGE = 20;
/** Input is kept short, so that the output is seldom far below it. */
const FIRST_CHARACTERS = 420;
const LEADING_MESSAGES = 3;

/** What the model was given: first what is new since the agent's previous call. */
export function Input({
  step,
  input,
  call,
}: {
  step: number;
  input: CallInput;
  call: ModelCall;
}): ReactNode {
  const { seen, new: fresh } = input;
  const leading = fresh.messages.slice(-LEADING_MESSAGES);
  const firstLeading = fresh.total - leading.length;
  return (
    <Section title="Input">
      {fresh.total === 0 && <span className="muted">No input was recorded.</span>}
      {call.input_partial && fresh.total > 0 && (
        <p className="small muted">Partial: the model was given more than the source records.</p>
      )}
      <FoldAt value={FIRST_CHARACTERS}>
        {call.tools != null && (
          <Fold
            title={
              Array.isArray(call.tools)
                ? `${plural(call.tools.length, "tool")} on offer`
                : "Tools on offer"
            }
          >
            <Json value={call.tools} />
          </Fold>
        )}
        {seen > 0 && (
          <Fold title={`${plural(seen, "message")} seen before`}>
            <Messages step={step} from={0} to={seen} />
          </Fold>
        )}
        {firstLeading > seen && (
          <Fold title={plural(firstLeading - seen, "more new message")}>
            <Messages step={step} from={seen} to={firstLeading} />
          </Fold>
        )}
        {leading.map((message, position) => (
          <Message key={position} message={message} extra={<Badge tone="accent">new</Badge>} />
        ))}
      </FoldAt>
    </Section>
  );
}

function Messages({ step, from, to }: { step: number; from: number; to: number }): ReactNode {
  const { id } = useRun();
  const [offset, setOffset] = useState(0);
  const page = useApi(apiPath("/runs/{id}/steps/{step}/context", id, step), {
    offset: from + offset,
    limit: Math.min(PAGE, to - from - offset),
  });
  return (
    <div className="stack tight">
      <Pager offset={offset} size={PAGE} total={to - from} onChange={setOffset} />
      <Loaded query={page}>
        {({ messages, offset }) =>
          messages.map((message, position) => (
            <Message
              key={offset + position}
              message={message}
              extra={<span className="muted number">{offset + position + 1}</span>}
            />
          ))
        }
      </Loaded>
    </div>
  );
}
