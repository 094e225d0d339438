import type { ReactNode } from "react";
import { failureOf } from "../api/client";
import { current, useAsk } from "../api/queries";
import type { LabCount, RunChoice, SweepReport, SweptConfig } from "../api/types";
import { brakesText } from "../brakes/values";
import { Badge, Caveats } from "../components/basics";
import { Field, TextButton } from "../components/controls";
import { Cost } from "../components/Cost";
import { Problem } from "../components/Loaded";
import { finePercent, plural, UNKNOWN } from "../lib/format";
import { useSettled } from "../lib/hooks";
import type { ViewChange } from "../lib/route";
import { Count } from "./Count";
import { Frontier } from "./Frontier";
import { PopulationLine } from "./PopulationLine";
import { RecommendationCard } from "./RecommendationCard";
import { listing } from "./view";

interface Props {
  choice: RunChoice;
  view: URLSearchParams;
  change: (change: ViewChange) => void;
  /** Puts these brakes side by side with the others, and lists the runs behind a count. */
  onPick: (brakes: unknown, count?: LabCount) => void;
}

export function SweepTab({ choice, view, change, onPick }: Props): ReactNode {
  const [loss, grid, tag] = [view.get("loss") ?? "5", view.get("grid") ?? "", view.get("by") ?? ""];
  const request = {
    choice,
    max_loss: Number(loss) / 100,
    grid: grid.replaceAll(/,\s+/g, ",").split(/\s+/).filter(Boolean),
    by_tag: tag ? [tag] : [],
  };
  const asked = useSettled(request, 300);
  const sweep = useAsk("/lab/sweep", asked);
  // The last answer stays up while the options settle, and while it is computed again.
  const report = current(sweep);
  const badGrid = failureOf(sweep.error, "grid");
  const isStale = sweep.isFetching || JSON.stringify(asked) !== JSON.stringify(request);
  const runs = useAsk("/lab/compare", { choice, configs: [], window: { limit: 0 } });
  return (
    <div className="stack">
      <div className="lab-options">
        <Field label={`Successes that you accept losing: ${loss}%`}>
          <input
            type="range"
            min={0}
            max={30}
            value={loss}
            onChange={({ target }) => change({ loss: target.value })}
          />
        </Field>
        <div className="stack tight">
          <Field label="Grid; empty for one that suits the runs">
            <input
              className="mono"
              placeholder="max_rounds=10,20,off no_progress=2,3"
              aria-invalid={badGrid !== null}
              value={grid}
              onChange={({ target }) => change({ grid: target.value || null })}
            />
          </Field>
          <Problem error={badGrid} small />
        </div>
        <Field label="Also recommend by tag">
          <select value={tag} onChange={({ target }) => change({ by: target.value || null })}>
            <option value="">No</option>
            {runs.data?.tag_kinds.map((kind) => (
              <option key={kind}>{kind}</option>
            ))}
          </select>
        </Field>
      </div>
      <Problem error={badGrid ? null : sweep.error} />
      {sweep.isPending && <p className="empty loading">Sweeping…</p>}
      {report && (
        <div className="stack" aria-busy={isStale}>
          <Report report={report} isStale={isStale} onPick={onPick} change={change} />
        </div>
      )}
    </div>
  );
}

function Report(
  props: { report: SweepReport; isStale: boolean } & Pick<Props, "onPick" | "change">,
): ReactNode {
  const { report, isStale, onPick, change } = props;
  const counted = (config: SweptConfig, count: "stopped" | "successes_lost"): ReactNode => (
    <Count of={config[count]} onOpen={() => onPick(config.brakes, count)}>
      {config[count]}
    </Count>
  );
  const listed = (test: (config: SweptConfig) => boolean): SweptConfig[] =>
    report.configs.filter(test).sort((a, b) => a.successes_lost - b.successes_lost);
  const table = (title: string, configs: SweptConfig[]): ReactNode =>
    configs.length > 0 && (
      <table aria-label={title}>
        <thead>
          <tr>
            <th>{title}</th>
            <th>Saved</th>
            <th>Lost</th>
            <th>Stopped</th>
            <th className="number">Worst run</th>
          </tr>
        </thead>
        <tbody>
          {configs.map((config, position) => (
            <tr key={position}>
              <td>
                {config.preset && <Badge>{config.preset}</Badge>}{" "}
                <TextButton look="mono" onClick={() => onPick(config.brakes)}>
                  {brakesText(config.brakes)}
                </TextButton>{" "}
                {config.untested.length > 0 && (
                  <Badge
                    tone="warn"
                    title={`Too few successes record what these limit: ${config.untested.join(", ")}`}
                  >
                    untested
                  </Badge>
                )}
              </td>
              <td>{finePercent(config.saved_share)}</td>
              {report.population.successes > 0 ? (
                <td>{counted(config, "successes_lost")}</td>
              ) : (
                <td title="No run has a checked or labelled success">{UNKNOWN}</td>
              )}
              <td>{counted(config, "stopped")}</td>
              <td>
                <Cost amount={config.worst_run_usd} basis={config.cost_basis} />
              </td>
            </tr>
          ))}
        </tbody>
      </table>
    );
  return (
    <>
      <PopulationLine
        population={report.population}
        onOpen={(count) => change(listing({ count }))}
      />
      <div className="lab-halves">
        <div className="stack">
          {report.population.successes > 0 ? (
            <Frontier report={report} onPick={onPick} />
          ) : (
            <p className="note warn">
              There is no frontier without a checked or labelled success. Label runs under Side by
              side, or set their outcomes from a file.
            </p>
          )}
          <Caveats of={report.caveats} />
          {table(
            "On the frontier",
            listed((config) => config.on_frontier),
          )}
        </div>
        <div className="stack">
          <RecommendationCard
            title="Recommended"
            advice={report.recommended}
            successes={report.population.successes}
            isStale={isStale}
            onPick={onPick}
          />
          {report.by_tag.map(({ tag, population, recommended }) => (
            <RecommendationCard
              key={tag}
              title={`For ${tag}, ${plural(population.runs, "run")}`}
              advice={recommended}
              successes={population.successes}
              isStale={isStale}
              onPick={onPick}
            />
          ))}
          {table(
            "Presets",
            listed((config) => config.preset !== null),
          )}
        </div>
      </div>
    </>
  );
}
