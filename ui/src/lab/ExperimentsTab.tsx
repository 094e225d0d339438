import { FlaskConical } from "lucide-react";
import { type ReactNode, useState } from "react";
import { useApi, useAsk } from "../api/queries";
import type { RunChoice } from "../api/types";
import type { BrakeValues } from "../brakes/values";
import { Button } from "../components/controls";
import { Loaded, Problem } from "../components/Loaded";
import { plural } from "../lib/format";
import { ExperimentCard } from "./ExperimentCard";
import { ExperimentDialog } from "./ExperimentDialog";

/** With a control, one arm and one sample, more runs than this would be too many forks. */
const MOST_RUNS = 1000;

export function ExperimentsTab(props: { choice: RunChoice; configs: BrakeValues[] }): ReactNode {
  const experiments = useApi("/experiments");
  const chosen = useAsk("/lab/compare", {
    choice: props.choice,
    configs: [],
    window: { limit: MOST_RUNS },
  });
  const [runs, setRuns] = useState<string[] | null>(null);
  const total = chosen.data?.population.runs ?? 0;
  return (
    <div className="stack">
      <div className="row">
        <p className="grow">
          A recording cannot show what a looser brake, a nudge or another model would have led to.
          An experiment forks each run with each of them, and with an unchanged control.
        </p>
        <Button
          icon={FlaskConical}
          look="primary"
          disabled={chosen.isPlaceholderData || total === 0 || total > MOST_RUNS}
          title={total > MOST_RUNS ? `Choose at most ${MOST_RUNS} runs` : undefined}
          onClick={() => setRuns(chosen.data?.strips.map(({ id }) => id) ?? null)}
        >
          New experiment on {plural(total, "run")}…
        </Button>
      </div>
      <Problem error={chosen.error} />
      <Loaded query={experiments}>
        {(all) => all.map((it) => <ExperimentCard key={it.id} experiment={it} />)}
      </Loaded>
      {runs && (
        <ExperimentDialog
          subject={{ runs, rounds: chosen.data?.population.rounds, configs: props.configs }}
          onClose={() => setRuns(null)}
        />
      )}
    </div>
  );
}
