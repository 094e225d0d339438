import { useEffect, useState } from "react";
import { readAhead } from "../api/queries";
import { apiPath } from "../api/routes";

const LINGER_MS = 200;

/** Starts reading the run that the pointer rests on, because a long one takes a moment. */
export function useReadAhead(): (run: string | null) => void {
  const [run, setRun] = useState<string | null>(null);
  useEffect(() => {
    if (run === null) return;
    const timer = setTimeout(() => readAhead(apiPath("/runs/{id}", run)), LINGER_MS);
    return () => clearTimeout(timer);
  }, [run]);
  return setRun;
}
