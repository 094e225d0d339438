import { Fragment, type ReactNode } from "react";
import type { LabCount, Population } from "../api/types";
import { Cost } from "../components/Cost";
import { plural } from "../lib/format";
import { Count } from "./Count";

interface Props {
  population: Population;
  onOpen: (count: LabCount) => void;
}

const OUTCOMES = [
  ["successes", "succeeded"],
  ["failures", "did not"],
  ["claimed_successes", "only claimed to"],
  ["unknown", "unknown"],
] as const;

export function PopulationLine({ population, onOpen }: Props): ReactNode {
  const shown = OUTCOMES.filter(([count], position) => position < 2 || population[count] > 0);
  return (
    <p className="grow">
      <b>{plural(population.runs, "run")}</b> of {plural(population.tasks, "task")}
      {shown.map(([count, words], position) => (
        <Fragment key={count}>
          {position === 0 ? ": " : ", "}
          <Count of={population[count]} onOpen={() => onOpen(count)}>
            {population[count]} {words}
          </Count>
        </Fragment>
      ))}
      .
      {population.cost_usd !== null && (
        <>
          {" "}
          They cost <Cost amount={population.cost_usd} basis={population.cost_basis} />, the worst{" "}
          <Cost amount={population.worst_run_usd} basis={population.cost_basis} />.
        </>
      )}
    </p>
  );
}
