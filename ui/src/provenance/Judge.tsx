// Asking a model for its opinion, and showing it as one.

import { useMutation, type UseMutationResult } from "@tanstack/react-query";
import { Sparkle } from "lucide-react";
import { type ReactNode, useState } from "react";
import { send } from "../api/client";
import type { Opinion } from "../api/types";
import { Button } from "../components/controls";
import { Fold } from "../components/Fold";
import { Problem } from "../components/Loaded";
import { isWholeModel, ModelPicker } from "../fork/ModelPicker";
import { plural } from "../lib/format";
import { Passage } from "./Passage";

type Asking<Answer> = UseMutationResult<Answer, Error, string>;

/** Asks the route at `path` with a model's name. The answer is not stored. */
export function useJudge<Answer>(path: string): Asking<Answer> {
  return useMutation({ mutationFn: (model: string) => send<Answer>("POST", path, { model }) });
}

export function Judge({
  title = "Ask a model",
  asking,
}: {
  title?: string;
  asking: Asking<{ judge?: Opinion }>;
}): ReactNode {
  const [model, setModel] = useState("");
  return (
    <Fold title={title}>
      <div className="stack tight">
        <ModelPicker
          label="Judge"
          value={model}
          unchanged="Choose a provider"
          onChange={setModel}
        />
        <div className="row">
          <Button
            icon={Sparkle}
            look="compact"
            disabled={!isWholeModel(model) || asking.isPending}
            onClick={() => asking.mutate(model)}
          >
            {asking.isPending ? "Asking…" : "Ask"}
          </Button>
          <span className="small muted">This sends parts of the run to the model.</span>
        </div>
        <Problem error={asking.error} />
        {asking.data?.judge && <Remarks opinion={asking.data.judge} />}
      </div>
    </Fold>
  );
}

function Remarks({
  opinion: { label, remarks, discarded, abridged },
}: {
  opinion: Opinion;
}): ReactNode {
  return (
    <>
      <p className="note warn small">
        {label}
        {abridged && " It was shown an abridged run."}
        {remarks.length === 0 && " It had nothing to add."}
        {discarded.length > 0 &&
          ` Discarded, because the trace does not have the words quoted: ${plural(discarded.length, "remark")}.`}
      </p>
      {remarks.map(({ place, quote, reason }) => (
        <div key={`${place?.index} ${quote} ${reason}`} className="candidate">
          {place && <Passage place={place} />}
          <p className="small muted reasons">{reason}</p>
        </div>
      ))}
    </>
  );
}
