import "./provenance.css";

import { Route } from "lucide-react";
import { type ReactNode, useEffect, useState } from "react";
import { useCommands } from "../lib/commands";
import { useRun } from "../run/context";
import { type Subject, traceChange } from "./claims";

/** The text goes into the address, so its length is limited. */
const LONGEST_TRACED = 500;
const LONGEST_BEFORE = 40;
const BUTTON = { width: 90, height: 32 };

interface Selected {
  subject: Subject;
  left: number;
  top: number;
}

/** The event in which a range lies, and the text before it there. */
function placeOf(range: Range): Subject {
  const node = range.startContainer;
  const element = node instanceof Element ? node : node.parentElement;
  const holder = element?.closest<HTMLElement>("[data-event]");
  // A selection that runs on into other steps belongs to none. A triple click ends at the next one's start.
  if (!holder || (!holder.contains(range.endContainer) && range.endOffset > 0)) return {};
  const earlier = document.createRange();
  earlier.setStart(holder, 0);
  earlier.setEnd(node, range.startOffset);
  const before = Array.from(earlier.toString()).slice(-LONGEST_BEFORE).join("");
  return { event: holder.dataset.event, before };
}

function readSelection(): Selected | null {
  const selection = document.getSelection();
  const text = selection?.toString().trim().slice(0, LONGEST_TRACED);
  const isInRun = selection?.anchorNode?.parentElement?.closest(".pane");
  if (!selection || !text || !isInRun || selection.isCollapsed) return null;
  const range = selection.getRangeAt(0);
  const box = range.getBoundingClientRect();
  return {
    subject: { text, ...placeOf(range) },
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
    change(traceChange(selected?.subject ?? {}));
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
