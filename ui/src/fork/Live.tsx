import { useQuery } from "@tanstack/react-query";
import { Pause, Play, Square } from "lucide-react";
import type { ReactNode } from "react";
import { send } from "../api/client";
import { apiQuery, runPath, useChange } from "../api/queries";
import type { LiveRun, Summary } from "../api/types";
import { Button } from "../components/controls";
import { Problem } from "../components/Loaded";
import { words } from "../lib/format";
import { isLive } from "../runs/Status";
import { Question } from "./Question";

const POLL_MS = 250;
const LAST_CHARACTERS = 400;

/** A run that is being executed: the reply on its way, its question, and ways to stop or resume. */
export function Live({ run }: { run: Summary }): ReactNode {
  const isGoing = isLive(run.status);
  const live = useQuery({
    ...apiQuery<LiveRun>(runPath(run.id, "/live")),
    enabled: isGoing || run.status === "interrupted",
    refetchInterval: run.status === "running" && POLL_MS,
  });
  const act = useChange((action: "cancel" | "resume" | "pause") =>
    send("POST", runPath(run.id, `/${action}`)),
  );
  if (!live.data || !(isGoing || run.status === "interrupted")) return null;
  const { question, partial, can_resume: canResume, has_owner: hasOwner, activity } = live.data;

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
              `${words(activity ?? "running")}…`
            ) : (
              "No process is running this. What it did is kept."
            )}
          </span>
          {canResume && (
            <Button
              icon={Play}
              look="compact"
              disabled={act.isPending}
              onClick={() => act.mutate("resume")}
            >
              Resume
            </Button>
          )}
          {hasOwner && activity && (
            <Button
              icon={Pause}
              look="compact"
              disabled={act.isPending}
              onClick={() => act.mutate("pause")}
            >
              Pause
            </Button>
          )}
          {hasOwner && (
            <Button
              icon={Square}
              look="compact"
              disabled={act.isPending}
              onClick={() => act.mutate("cancel")}
            >
              Stop
            </Button>
          )}
        </div>
      )}
      <Problem error={act.error} />
    </div>
  );
}
