import { ArrowDownToLine } from "lucide-react";
import { memo, type ReactNode, useEffect, useRef } from "react";
import { apiQuery, useApi } from "../api/queries";
import { apiPath } from "../api/routes";
import type { Step } from "../api/types";
import { Empty, Swatch } from "../components/basics";
import { Button, Choice } from "../components/controls";
import { Problem } from "../components/Loaded";
import { useCommands } from "../lib/commands";
import { costText } from "../lib/format";
import { textWidth } from "../lib/lines";
import { usePagedList } from "../lib/paged";
import { useSwitch } from "../lib/preference";
import { isLive } from "../runs/Status";
import { FindInRun } from "../search/FindInRun";
import { NO_TARGET, useRun } from "./context";
import { STEP_KINDS, stepFilterIn } from "./stepFilter";
import { KindIcon, StepBadges, StepText } from "./StepLine";
import { useJumps } from "./useJumps";

const MOST_NAME_LETTERS = 15;

export function Transcript(): ReactNode {
  const { run, view, change, following } = useRun();
  const [wrapped, toggleWrapped] = useSwitch("wrap", false);
  const { agent = "", only = "" } = stepFilterIn(view);
  const follow = (): void => change(NO_TARGET);
  const canFollow = isLive(run.summary.status) && !following;
  useCommands("Run", [
    { title: "Show steps as lines or as text", keys: ["t"], run: toggleWrapped },
    canFollow && { title: "Follow the run's end", keys: ["F"], run: follow },
  ]);
  useJumps();
  return (
    <section className="pane" aria-label="Transcript">
      <div className="toolbar slim wrap">
        <select
          className="agent-filter"
          aria-label="Whose steps"
          value={agent}
          onChange={({ target }) => change({ agent: target.value || null })}
        >
          <option value="">All agents</option>
          {run.lanes.map(({ name }) => (
            <option key={name}>{name}</option>
          ))}
        </select>
        <select
          className="agent-filter"
          aria-label="Which steps"
          value={only}
          onChange={({ target }) => change({ only: target.value || null })}
        >
          <option value="">All steps</option>
          {Object.entries(STEP_KINDS).map(([kind, label]) => (
            <option key={kind} value={kind}>
              {label}
            </option>
          ))}
        </select>
        <FindInRun />
        {canFollow && (
          <Button icon={ArrowDownToLine} look="compact" onClick={follow}>
            Follow
          </Button>
        )}
        <Choice
          label="Show steps as"
          options={{ lines: "Lines", text: "Text" }}
          chosen={wrapped ? "text" : "lines"}
          onChoose={(id) => (id === "text") !== wrapped && toggleWrapped()}
        />
      </div>
      <Steps key={`${wrapped} ${agent} ${only}`} wrapped={wrapped} />
    </section>
  );
}

function Steps({ wrapped }: { wrapped: boolean }): ReactNode {
  const { id, run, cursor, select, view, following, colorOf } = useRun();
  const scroller = useRef<HTMLDivElement>(null);
  const path = apiPath("/runs/{id}/steps", id);
  const filter = stepFilterIn(view);
  const isFiltered = Boolean(filter.agent ?? filter.only);
  const passing = useApi(isFiltered ? path : null, { ...filter, limit: 0 }).data?.total;
  const total = isFiltered ? (passing ?? 0) : run.step_count;
  const list = usePagedList({
    pageQuery: (page) => apiQuery(path, { ...filter, ...page }),
    total,
    rowHeight: wrapped ? 64 : 25,
    measured: wrapped,
    rowsOf: (page) => page.steps,
    scroller,
  });

  const { reveal } = list;
  const row = cursor && total > 0 ? Math.min(cursor.row, total - 1) : undefined;
  useEffect(() => {
    if (row !== undefined) reveal(row);
  }, [row, reveal]);

  async function goTo(position: number): Promise<void> {
    const within = Math.max(0, Math.min(position, total - 1));
    const step = isFiltered ? (await list.rowAt(within))?.step : within;
    if (step !== undefined) select({ step });
  }
  async function move(by: number): Promise<void> {
    if (!cursor) return;
    // The address runs ahead of the cursor while a key is held down.
    if (!isFiltered) return goTo(Number(view.get("step") ?? cursor.step) + by);
    const isBetweenRows = (await list.rowAt(cursor.row))?.step !== cursor.step;
    return goTo(cursor.row + (isBetweenRows && by > 0 ? by - 1 : by));
  }
  useCommands("Run", [
    { title: "Next step", keys: ["j", "ArrowDown"], run: () => void move(1) },
    { title: "Previous step", keys: ["k", "ArrowUp"], run: () => void move(-1) },
    { title: "First step", keys: ["g", "Home"], run: () => void goTo(0) },
    { title: "Last step", keys: ["G", "End"], run: () => void goTo(total) },
  ]);
  const stopFollowing = (): void => void (following && cursor && select({ step: cursor.step }));
  // The names need a column only to tell agents apart.
  const hasNames = !filter.agent && run.lanes.filter(({ is_agent }) => is_agent).length > 1;
  const soleAgent = filter.agent ?? run.lanes.find(({ is_agent }) => is_agent)?.name;
  const longestName = run.lanes.reduce((most, { name }) => Math.max(most, textWidth(name)), 0);
  const nameWidth = `calc(${Math.min(longestName, MOST_NAME_LETTERS) * 0.56}em + 20px)`;
  const hasCursor = list.visible.some(({ row }) => row && row.step === cursor?.step);

  return (
    <div
      ref={scroller}
      className={wrapped ? "scroll steps wrapped" : "scroll steps"}
      onWheel={stopFollowing}
      onPointerDown={stopFollowing}
      role={total > 0 ? "listbox" : "note"}
      aria-label="Steps"
      tabIndex={0}
      aria-activedescendant={hasCursor ? `step-${cursor?.step}` : undefined}
    >
      <Problem error={list.error} />
      {run.step_count === 0 && <Empty>This run has no steps yet.</Empty>}
      {run.step_count > 0 && passing === 0 && <Empty>No step meets these filters.</Empty>}
      <div className="rows" style={{ height: list.height }}>
        {list.visible.map(
          ({ position, row: step, place }, order) =>
            step && (
              // The list's keys are the view's commands.
              // oxlint-disable-next-line jsx-a11y/click-events-have-key-events, jsx-a11y/interactive-supports-focus
              <div
                key={position}
                id={`step-${step.step}`}
                data-event={step.id}
                role="option"
                aria-selected={step.step === cursor?.step}
                aria-posinset={position + 1}
                aria-setsize={total}
                className={
                  list.visible[order - 1]?.row?.round === step.round ? "step" : "step opens-round"
                }
                onClick={() => select({ step: step.step })}
                {...place}
              >
                <Row
                  step={step}
                  color={colorOf(step.agent)}
                  nameWidth={hasNames ? nameWidth : null}
                  soleAgent={soleAgent}
                  whole={wrapped}
                />
              </div>
            ),
        )}
      </div>
    </div>
  );
}

interface RowProps {
  step: Step;
  color: string;
  /** Null where names have no column. Any but `soleAgent` then begins its line. */
  nameWidth: string | null;
  soleAgent: string | undefined;
  whole: boolean;
}

const Row = memo(function Row({ step, color, nameWidth, soleAgent, whole }: RowProps) {
  return (
    <>
      <span className="round number">{step.round}</span>
      {nameWidth && (
        <span className="who row" style={{ width: nameWidth }} title={step.agent ?? undefined}>
          {step.agent && <Swatch color={color} />}
          <span className="clip">{step.agent}</span>
        </span>
      )}
      <KindIcon kind={step.call ? "tool_call" : step.kind} />
      <span className="what grow">
        {!nameWidth && !step.call && step.agent && step.agent !== soleAgent && <b>{step.agent} </b>}
        <StepText step={step} whole={whole} />
      </span>
      <StepBadges step={step} />
      {step.cost?.cost_usd != null && (
        <span className="number small muted">
          {costText(step.cost.cost_usd, step.cost.cost_basis)}
        </span>
      )}
    </>
  );
});
