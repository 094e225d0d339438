import { useState } from "react";
import type { ForkRequest } from "../api/types";
import { useKept } from "../lib/kept";

interface ForkDraft {
  chosen: ForkRequest;
  /** Whether the choices come from an earlier opening of the dialog. */
  isRestored: boolean;
  setDraft: (request: ForkRequest) => void;
  discard: () => void;
}

/** The fork dialog's choices. They come back when it is opened again, even at another round. */
export function useForkDraft(run: string, start: ForkRequest): ForkDraft {
  const { at, at_event, ...purpose } = start;
  const [kept, keep] = useKept<{ start: ForkRequest; request: ForkRequest } | null>(
    `fork ${run} ${JSON.stringify(purpose)}`,
    null,
  );
  const [isRestored, setRestored] = useState(kept !== null);
  const [chosen, setChosen] = useState(() => {
    if (!kept) return start;
    const isSamePoint = kept.start.at === at && kept.start.at_event === at_event;
    // Consent is given for the command that is shown, each time.
    return { ...kept.request, ...(!isSamePoint && { at, at_event }), allow_command: undefined };
  });
  return {
    chosen,
    isRestored,
    setDraft: (request) => {
      setChosen(request);
      keep({ start, request });
    },
    discard: () => {
      setChosen(start);
      setRestored(false);
      keep(null);
    },
  };
}
