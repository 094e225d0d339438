import { useQuery } from "@tanstack/react-query";
import { type LucideIcon, Pause, Play, Square } from "lucide-react";
import type { ReactNode } from "react";
import { send } from "../api/client";
import { apiQuery, useChange } from "../api/queries";
import { apiPath } from "../api/routes";
import type { Summary } from "../api/types";
import { Badge } from "../components/basics";
import { Button } from "../components/controls";
import { Problem } from "../components/Loaded";
import { capitalized, words } from "../lib/format";
import { isLive } from "../runs/Status";
import { Question } from "./Question";

const POLL_MS = 250;
const LAST_CHARACTERS = 400;
const RESUMABLE = ["interrupted", "cancelled", "failed"];

type Action = "cancel" | "resume" | "pause";

/** A run that is being executed: the reply on its way, its question, and ways to stop or resume. */
export function Live({ run }: { run: Summary }): ReactNode {
  const isGoing = isLive(run.status);
  const mayResume = RESUMABLE.includes(run.status);
  const live = useQuery({
    ...apiQuery(apiPath("/runs/{id}/live", run.id)),
    enabled: isGoing || mayResume,
    refetchInterval: run.status === "running" && POLL_MS,
  });
  const act = useChange((action: Action) => send("POST", apiPath(`/runs/{id}/${action}`, run.id)));
  if (!live.data) return null;
  const { question, partial, can_resume: canResume, has_owner: hasOwner, activity } = live.data;
  if (!isGoing && run.status !== "interrupted" && !(mayResume && canResume)) return null;
  const button = (action: Action, icon: LucideIcon, label: string): ReactNode => (
    <Button icon={icon} look="compact" disabled={act.isPending} onClick={() => act.mutate(action)}>
      {label}
    </Button>
  );

  return (
    <div className="live stack tight">
      {question ? (
        <Question key={question.id} run={run.id} question={question} />
      ) : (
        <div className="row">
          <span className="grow partial">
            {partial ? (
              <>
                <b>{partial.agent}</b> <span className="muted">{partial.model}</span>{" "}
                {partial.text.slice(-LAST_CHARACTERS)}
              </>
            ) : isGoing ? (
              `${capitalized(words(activity ?? "running"))}…`
            ) : (
              "It stopped before it was done. What it did is kept."
            )}
          </span>
          {canResume && button("resume", Play, "Resume")}
          {hasOwner && activity && button("pause", Pause, "Pause")}
          {hasOwner && button("cancel", Square, "Stop")}
        </div>
      )}
      {partial?.wait && (
        <p className="small">
          <Badge tone="warn">Waiting</Badge> {partial.wait.text}
        </p>
      )}
      <Problem error={act.error} />
    </div>
  );
}
