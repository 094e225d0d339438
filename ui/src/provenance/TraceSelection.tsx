import "./provenance.css";

import { Route } from "lucide-react";
import { type ReactNode, useEffect, useState } from "react";
import { useCommands } from "../lib/commands";
import { useRun } from "../run/context";
import { tracing } from "./claims";

/** The text travels in the address. */
const LONGEST_TRACED = 500;
const BUTTON = { width: 90, height: 32 };

interface Selected {
  text: string;
  left: number;
  top: number;
}

function readSelection(): Selected | null {
  const selection = document.getSelection();
  const text = selection?.toString().trim().slice(0, LONGEST_TRACED);
  const isInRun = selection?.anchorNode?.parentElement?.closest(".pane");
  if (!selection || !text || !isInRun || selection.isCollapsed) return null;
  const box = selection.getRangeAt(0).getBoundingClientRect();
  return {
    text,
    left: Math.max(0, Math.min(box.left, innerWidth - BUTTON.width)),
    top: Math.max(0, Math.min(box.bottom + 4, innerHeight - BUTTON.height)),
  };
}

/** Offers to trace whatever text is selected in the run. */
export function TraceSelection(): ReactNode {
  const { change } = useRun();
  const [selected, setSelected] = useState<Selected | null>(null);
  useEffect(() => {
    const stop = new AbortController();
    const update = (): void => setSelected(readSelection());
    for (const event of ["selectionchange", "scroll"])
      document.addEventListener(event, update, { capture: true, signal: stop.signal });
    return () => stop.abort();
  }, []);
  const trace = (): void => {
    change(tracing({ text: selected?.text }));
    document.getSelection()?.removeAllRanges();
  };
  useCommands("Run", [{ title: "Trace the selected text", keys: ["T"], run: trace }]);
  if (!selected) return null;
  return (
    <button
      type="button"
      className="button compact trace-selection"
      style={{ left: selected.left, top: selected.top }}
      // A press would otherwise end the selection before the click.
      onMouseDown={(event) => event.preventDefault()}
      onClick={trace}
    >
      <Route />
      Trace
    </button>
  );
}
