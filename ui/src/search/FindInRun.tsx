import { ChevronDown, ChevronUp } from "lucide-react";
import { type ReactNode, useEffect, useEffectEvent, useRef } from "react";
import { useApi } from "../api/queries";
import { apiPath } from "../api/routes";
import { IconButton } from "../components/controls";
import { useCommands } from "../lib/commands";
import { useSettled } from "../lib/hooks";
import { useRun } from "../run/context";
import { stepFilterIn } from "../run/stepFilter";

/** Steps through those of the shown steps that wrote some words, from the first. */
export function FindInRun(): ReactNode {
  const { id, view, change, cursor, select } = useRun();
  const box = useRef<HTMLInputElement>(null);
  const typed = view.get("q") ?? "";
  const text = useSettled(typed.trim(), 150);
  const found = useApi(text ? apiPath("/runs/{id}/find", id) : null, {
    ...stepFilterIn(view),
    q: text,
  });
  const steps = found.data?.steps ?? [];
  const here = cursor?.step ?? -1;
  const go = (step: number | undefined): void => void (step !== undefined && select({ step }));
  const next = (): void => go(steps.find((step) => step > here) ?? steps[0]);
  const previous = (): void => go(steps.findLast((step) => step < here) ?? steps.at(-1));

  const answered = found.data && !found.isPlaceholderData ? text : null;
  const showFirst = useEffectEvent(() => document.activeElement === box.current && go(steps[0]));
  useEffect(() => void (answered && showFirst()), [answered]);
  useCommands("Run", [
    { title: "Find in this run", keys: ["/"], run: () => box.current?.select() },
    { title: "Next hit", keys: ["n"], run: next },
    { title: "Previous hit", keys: ["N"], run: previous },
  ]);

  const place = steps.includes(here) ? `${steps.indexOf(here) + 1} of ` : "";
  return (
    <>
      <input
        ref={box}
        type="search"
        className="grow"
        aria-label="Find in this run"
        placeholder="Find in this run  /"
        value={typed}
        onChange={({ target }) => change({ q: target.value || null })}
        onKeyDown={(event) => {
          if (event.key === "Enter" && !event.nativeEvent.isComposing)
            (event.shiftKey ? previous : next)();
          if (event.key !== "Escape") return;
          event.preventDefault();
          event.currentTarget.blur();
        }}
      />
      {found.error && <span className="bad clip">{found.error.message}</span>}
      {found.data && (
        <span className="row find-steps">
          <span className="muted number" role="status">
            {steps.length === 0
              ? "No hits"
              : `${place}${steps.length}${found.data.more ? "+" : ""}`}
          </span>
          <IconButton icon={ChevronUp} label="Previous hit" onClick={previous} />
          <IconButton icon={ChevronDown} label="Next hit" onClick={next} />
        </span>
      )}
    </>
  );
}
