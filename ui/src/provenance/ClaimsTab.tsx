import "./provenance.css";

import { ArrowLeft } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Button } from "../components/controls";
import { useRun } from "../run/context";
import { ChainView } from "./ChainView";
import { ClaimList } from "./ClaimList";
import { type Subject, tracedSubject, traceChange } from "./claims";

/** The run's claims, or the chain of the one that the address names. */
export function ClaimsTab(): ReactNode {
  const subject = tracedSubject(useRun().view);
  return (
    <div key={JSON.stringify(subject)} className="stack padded provenance">
      <Question subject={subject} />
      {subject ? <ChainView subject={subject} /> : <ClaimList />}
    </div>
  );
}

function Question({ subject }: { subject: Subject | null }): ReactNode {
  const { change } = useRun();
  const [text, setText] = useState(subject?.text ?? "");
  return (
    <form
      className="row"
      onSubmit={(event) => {
        event.preventDefault();
        change(traceChange({ text: text.trim() || undefined }));
      }}
    >
      {subject && (
        <Button icon={ArrowLeft} onClick={() => change(traceChange({}))}>
          All claims
        </Button>
      )}
      <input
        className="grow"
        aria-label="Text to trace"
        placeholder={
          subject ? "Trace other text" : "Trace any text: type it, or select it in the run"
        }
        value={text}
        onChange={({ target }) => setText(target.value)}
      />
    </form>
  );
}
