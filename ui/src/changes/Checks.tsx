import { type ReactNode, useState } from "react";
import type { CheckResult, CheckRun } from "../api/types";
import { Badge, Section, type Tone } from "../components/basics";
import { TextButton } from "../components/controls";
import { plural } from "../lib/format";
import { useRun } from "../run/context";

const SHOWN_AT_FIRST = 20;

const TONES: Record<CheckResult, Tone> = {
  passed: "good",
  failed: "bad",
  could_not_run: "warn",
  unknown: "neutral",
};

export function CheckBadge({ check }: { check: CheckRun }): ReactNode {
  return <Badge tone={TONES[check.result]}>{check.summary}</Badge>;
}

export function Checks({ checks }: { checks: CheckRun[] }): ReactNode {
  const { inspect } = useRun();
  const [limit, setLimit] = useState(SHOWN_AT_FIRST);
  return (
    <Section title={`Checks (${checks.length}), latest first`}>
      <div>
        {checks
          .slice(-limit)
          .toReversed()
          .map((check, position) => (
            <div key={position} className="listed" data-check={check.step}>
              <button
                type="button"
                className="row change-line"
                onClick={() => inspect({ step: check.step })}
              >
                <span className="small muted number">round {check.round}</span>
                <code className="grow clip" title={check.command}>
                  {check.command}
                </code>
                {check.check !== "other" && <span className="small muted">{check.check}</span>}
                <CheckBadge check={check} />
              </button>
              {check.failing.length > 0 && (
                <ul className="caveats small mono bad plain">
                  {[...new Set(check.failing)].map((name) => (
                    <li key={name}>{name}</li>
                  ))}
                </ul>
              )}
            </div>
          ))}
      </div>
      {checks.length > limit && (
        <TextButton onClick={() => setLimit(limit * 6)}>
          … {plural(checks.length - limit, "earlier check")}
        </TextButton>
      )}
    </Section>
  );
}
