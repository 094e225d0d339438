import type { ReactNode } from "react";
import type { Population } from "../api/types";
import { Cost } from "../components/Cost";
import { plural } from "../lib/format";

export function PopulationLine({ population }: { population: Population }): ReactNode {
  const { runs, tasks, successes, failures, claimed_successes, unknown } = population;
  const counts = [
    `${successes} succeeded`,
    `${failures} did not`,
    claimed_successes > 0 && `${claimed_successes} only claimed to`,
    unknown > 0 && `${unknown} unknown`,
  ];
  return (
    <p className="grow">
      <b>{plural(runs, "run")}</b> of {plural(tasks, "task")}: {counts.filter(Boolean).join(", ")}.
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
