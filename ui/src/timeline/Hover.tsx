import type { ReactNode } from "react";
import { useApi } from "../api/queries";
import { apiPath } from "../api/routes";
import type { IdleGap, TimelineColumn, TimelineMark } from "../api/types";
import { Facts } from "../components/basics";
import { Tooltip } from "../components/Tooltip";
import { duration, plural, words } from "../lib/format";
import { useSettled } from "../lib/hooks";
import { METRICS } from "../lib/metrics";
import { useRun } from "../run/context";
import { EffectBadges } from "../run/Effects";
import { StepText } from "../run/StepLine";
import { roundsOf } from "./layout";
import { testsText } from "./tests";

interface Props {
  x: number;
  y: number;
  mark: TimelineMark | undefined;
  pause: IdleGap | undefined;
  column: TimelineColumn | undefined;
}

/** What lies under the pointer. */
export function Hover({ x, y, mark, pause, column }: Props): ReactNode {
  if (mark)
    return (
      <Tooltip x={x} y={y}>
        <Mark mark={mark} />
      </Tooltip>
    );
  if (pause)
    return (
      <Tooltip x={x} y={y}>
        <b>{duration(pause.idle_ms)}</b> without a step, shortened here
      </Tooltip>
    );
  if (!column) return null;
  const values = Object.fromEntries(METRICS.map(({ name, show }) => [name, show(column)]));
  return (
    <Tooltip x={x} y={y}>
      <b>{roundsOf(column)}</b>
      {column.stalled && <span className="warn"> · stalled</span>}
      <Facts of={{ ...values, "Tests passed": testsText(column) }} />
    </Tooltip>
  );
}

function Mark({ mark }: { mark: TimelineMark }): ReactNode {
  const { id } = useRun();
  const step = useApi(apiPath("/runs/{id}/steps", id), {
    offset: useSettled(mark.step, 60),
    limit: 1,
  }).data?.steps[0];
  return (
    <>
      <b>{mark.lane ?? "The run"}</b>
      <span className="muted">
        {" "}
        · {words(mark.effect ?? mark.kind)} · round {mark.round}
        {mark.count > 1 && `, and ${plural(mark.count - 1, "more step")}`}
      </span>
      {step?.step === mark.step && (
        <div className="excerpt">
          <EffectBadges effects={step.effects} /> <StepText step={step} />
        </div>
      )}
    </>
  );
}
