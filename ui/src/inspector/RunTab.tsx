import type { ReactNode } from "react";
import { useApi } from "../api/queries";
import { apiPath } from "../api/routes";
import type { StepKind } from "../api/types";
import { brakesText } from "../brakes/values";
import { Facts, Section, Swatch } from "../components/basics";
import { TextButton } from "../components/controls";
import { Cost } from "../components/Cost";
import { Fold } from "../components/Fold";
import { Json } from "../components/Json";
import { FoldAt, Text } from "../components/Text";
import { dateTime, tokens } from "../lib/format";
import { RunCosts } from "../patterns/RunCosts";
import { useRun } from "../run/context";
import { Trial } from "../runs/Trial";
import { ReadingForm } from "../state/ReadingForm";
import { Records } from "./Records";

/** The run as a whole. */
export function RunTab(): ReactNode {
  const { run, select } = useRun();
  const { summary, header, notices, lanes } = run;
  const { inherited } = summary;
  // A source that records only messages has no count of calls, which is not a count of zero.
  const hasCalls = lanes.some(({ totals }) => totals.model_calls + totals.tool_calls > 0);
  const live = useApi(apiPath("/runs/{id}/live", summary.id)).data;
  return (
    <div className="stack padded">
      <Trial run={run} />
      {header.task && (
        <Section title="Task">
          <FoldAt value={600}>
            <div>
              <Text text={header.task} markdown />
            </div>
          </FoldAt>
        </Section>
      )}
      {live?.reply && (
        <Section title="Final reply">
          <div>
            <Text text={live.reply} markdown />
          </div>
        </Section>
      )}
      {summary.note && (
        <Section title="Your note">
          <p className="plain">{summary.note}</p>
        </Section>
      )}
      {notices.map(({ step, text }) => (
        <button key={step} type="button" className="note warn" onClick={() => select({ step })}>
          {text}
        </button>
      ))}
      <Facts
        of={{
          Ended: summary.reason,
          // A trace without times is dated by when it was stored.
          [header.time || run.duration_ms !== null ? "Began" : "Date"]: dateTime(summary.time),
          Models: summary.models.join(", "),
          Tokens: hasCalls ? tokens(summary) : "not recorded",
          Cost:
            summary.cost_usd == null ? (
              "unknown"
            ) : (
              <>
                <Cost amount={summary.cost_usd} basis={summary.cost_basis} />{" "}
                <span className="muted">{summary.cost_basis}</span>
              </>
            ),
          Inherited: inherited && (
            <>
              <Cost amount={inherited.cost_usd} basis={inherited.cost_basis} />, {tokens(inherited)}
            </>
          ),
          Brakes: header.brakes && brakesText(header.brakes),
          Workspace: live?.workspace && <code>{live.workspace}</code>,
          Format: summary.format,
          Source: summary.source,
          Id: <code>{summary.id}</code>,
        }}
      />
      {hasCalls && <Agents />}
      <RunCosts run={summary} />
      {header.environment != null && (
        <Fold title="Environment">
          <Json value={header.environment} />
        </Fold>
      )}
      <Records run={summary.id} />
      <Section title="How the run is read">
        <ReadingForm />
      </Section>
    </div>
  );
}

function Agents(): ReactNode {
  const { run, colorOf, change } = useRun();
  const link = (count: number, agent: string, only: StepKind): ReactNode =>
    count > 0 ? <TextButton onClick={() => change({ agent, only })}>{count}</TextButton> : count;
  return (
    <table className="tight small">
      <thead>
        <tr>
          <th>Agent</th>
          <th className="right">Calls</th>
          <th className="right">Tools</th>
          <th className="right">Errors</th>
          <th className="right">Cost</th>
        </tr>
      </thead>
      <tbody>
        {run.lanes
          .filter((lane) => lane.is_agent)
          .map(({ name, totals }) => (
            <tr key={name}>
              <td className="plain">
                <Swatch color={colorOf(name)} /> {name}
              </td>
              <td className="right">{link(totals.model_calls, name, "model_calls")}</td>
              <td className="right">{link(totals.tool_calls, name, "tool_calls")}</td>
              <td className="right">{link(totals.tool_errors, name, "tool_errors")}</td>
              <td className="right">
                <Cost amount={totals.cost_usd} basis={totals.cost_basis} />
              </td>
            </tr>
          ))}
      </tbody>
    </table>
  );
}
