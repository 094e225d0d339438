import { Info } from "lucide-react";
import type { ReactNode } from "react";
import { send } from "../api/client";
import { apiPath } from "../api/routes";
import type { Suspect } from "../api/types";
import { Sentence } from "../components/basics";
import { TextButton } from "../components/controls";
import { Judge, useJudge } from "../provenance/Judge";
import { useRun } from "../run/context";

/** The steps that the rules suspect, and a way to have a model weigh them. */
export function Suspects({ leads }: { leads: Suspect[] }): ReactNode {
  const { id, select } = useRun();
  const asking = useJudge(["diagnosis", id], (body) =>
    send("POST", apiPath("/runs/{id}/diagnosis/judge", id), { body }),
  );
  return (
    <>
      {leads.length > 0 && (
        <p className="finding">
          <Info />
          <span>
            <b>Where the findings began.</b> These are leads, not proof.
          </span>
        </p>
      )}
      <div className="finding-details small">
        {leads.map(({ step, round, agent, reasons }) => (
          <p key={step}>
            <TextButton onClick={() => select({ step })}>
              {agent ?? "The run"}, round {round}
            </TextButton>
            : <Sentence of={reasons.join(" ")} />
          </p>
        ))}
        <div className="provenance suspect-judge">
          <Judge title="Ask a model which steps it suspects" asking={asking} />
        </div>
      </div>
    </>
  );
}
