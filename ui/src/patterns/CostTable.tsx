import "./patterns.css";

import type { ReactNode } from "react";
import type { CostKind, CostPart, CostSplit } from "../api/types";
import { Caveats } from "../components/basics";
import { Cost } from "../components/Cost";
import { count, finePercent, plural, UNKNOWN } from "../lib/format";

/** A part's share of the cost, or of the tokens where no cost is known. */
function shareOf(part: CostPart, split: CostSplit): number | null {
  const unit = split.cost_usd === null ? "tokens" : "cost_usd";
  const [some, whole] = [part[unit], split[unit]];
  return some !== null && whole ? some / whole : null;
}

/** Where the money went, for one set of runs or for several side by side under their `names`. */
export function CostTable({ splits, names }: { splits: CostSplit[]; names?: string[] }): ReactNode {
  if (splits.every((split) => split.cost_usd === null && split.tokens === null))
    return <p className="muted">No cost and no token count is recorded.</p>;
  const partsOf = (kind: CostKind): (CostPart | undefined)[] =>
    splits.map(({ parts }) => parts.find((part) => part.kind === kind));
  const rows = splits[0]?.parts.filter(
    ({ kind }) =>
      kind !== "unrecorded" || partsOf(kind).some((part) => part?.cost_usd || part?.tokens),
  );
  const gaps = splits.flatMap((split, position) =>
    gapsIn(split).map((gap) =>
      splits.every((other) => gapsIn(other).includes(gap)) ? gap : `${names?.[position]}: ${gap}`,
    ),
  );
  return (
    <>
      <table className="figures costs" aria-label="Where the money went">
        {names && (
          <thead>
            <tr>
              <th>Spent on</th>
              {names.map((name, position) => (
                <th key={position} colSpan={2} className="right plain">
                  {name}
                </th>
              ))}
            </tr>
          </thead>
        )}
        <tbody>
          {rows?.map(({ kind, title }) => (
            <tr key={kind}>
              <td>{title}</td>
              {splits.map((split, position) => (
                <Cells key={position} split={split} part={partsOf(kind)[position]} />
              ))}
            </tr>
          ))}
          <tr className="total">
            <td>Total</td>
            {splits.map((split, position) => (
              <td key={position} colSpan={2} className="right number">
                {split.cost_usd === null ? (
                  tokensText(split.tokens)
                ) : (
                  <>
                    <span className="small muted">{split.cost_basis}</span>{" "}
                    <Cost amount={split.cost_usd} basis={split.cost_basis} />
                  </>
                )}
              </td>
            ))}
          </tr>
        </tbody>
      </table>
      <Caveats of={[...new Set(gaps)]} />
    </>
  );
}

function tokensText(tokens: number | null): string {
  return tokens === null ? UNKNOWN : `${count(tokens)} tokens`;
}

function Cells({ split, part }: { split: CostSplit; part: CostPart | undefined }): ReactNode {
  const share = part ? shareOf(part, split) : null;
  const basis = part?.is_estimate && part.cost_usd ? "estimated" : split.cost_basis;
  return (
    <>
      <td className="right number muted small share">
        <span className="bar" style={{ backgroundSize: `${(share ?? 0) * 100}% 6px` }} />
        {finePercent(share)}
      </td>
      <td className="right number amount">
        {split.cost_usd === null ? (
          `${part?.is_estimate && part.tokens ? "≈" : ""}${tokensText(part?.tokens ?? null)}`
        ) : (
          <Cost amount={part?.cost_usd} basis={basis} />
        )}
      </td>
    </>
  );
}

function gapsIn(split: CostSplit): string[] {
  const { runs, runs_without_cost: unpriced, runs_without_cache_counts: uncounted } = split;
  const some = (count: number): string =>
    count === runs ? "" : ` for ${count} of ${plural(runs, "run")}`;
  return [
    unpriced > 0 &&
      `No cost is known${some(unpriced) || ", so the shares are of tokens, which are estimated where none were recorded"}.`,
    uncounted > 0 &&
      `Cache misses are unknown${some(uncounted)}, since no cache counts were recorded.`,
  ].filter((gap) => gap !== false);
}
