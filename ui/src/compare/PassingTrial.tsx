// The way from a run that failed to a trial of the same task that passed.

import { GitCompareArrows } from "lucide-react";
import type { ReactNode } from "react";
import { Link, useLocation } from "wouter";
import { useApi } from "../api/queries";
import { apiPath } from "../api/routes";
import { useCommands } from "../lib/commands";
import { compareAddress } from "../lib/route";

/** The address of the two side by side, if there is such a trial. */
function usePassingTrial(run: string): string | null {
  const { data: trial, isPlaceholderData } = useApi(apiPath("/runs/{id}/passing-trial", run));
  return trial && !isPlaceholderData ? compareAddress([run, trial.id]) : null;
}

export function PassingTrialLink({ run }: { run: string }): ReactNode {
  const address = usePassingTrial(run);
  return (
    address && (
      <Link className="small number" href={address}>
        Beside a passing trial
      </Link>
    )
  );
}

export function PassingTrialButton({ run }: { run: string }): ReactNode {
  const [, navigate] = useLocation();
  const address = usePassingTrial(run);
  const title = "Compare with a passing trial of its task";
  useCommands("Run", [address !== null && { title, keys: ["P"], run: () => navigate(address) }]);
  return (
    address && (
      <Link className="button" href={address} title={title}>
        <GitCompareArrows />
        Passing trial
      </Link>
    )
  );
}
