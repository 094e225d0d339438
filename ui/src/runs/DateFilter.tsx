import { type ReactNode, useState } from "react";
import type { ViewChange } from "../lib/route";
import { dayOf, instantOf, midnight } from "./days";

const PRESETS = { Today: 0, "Last 7 days": 7, "Last 30 days": 30, "Last year": 365 };
const BETWEEN = "between";

type Edge = "since" | "until";

interface Props {
  view: URLSearchParams;
  change: (change: ViewChange) => void;
}

/** The last few days, or the days between any two. */
export function DateFilter({ view, change }: Props): ReactNode {
  const [wantsDays, setWantsDays] = useState(false);
  const since = view.get("since") ?? "";
  const presets = Object.entries(PRESETS).map(([label, days]) => ({ label, from: midnight(days) }));
  const isPreset = !view.has("until") && (!since || presets.some(({ from }) => from === since));
  const chosen = wantsDays || !isPreset ? BETWEEN : since;
  const choose = (value: string): void => {
    setWantsDays(value === BETWEEN);
    if (value !== BETWEEN) change({ since: value || null, until: null });
  };
  const day = (edge: Edge, label: string): ReactNode => (
    <Day
      label={label}
      edge={edge}
      instant={view.get(edge)}
      onChange={(instant) => {
        setWantsDays(true);
        change({ [edge]: instant });
      }}
    />
  );
  return (
    <>
      <select
        className={chosen ? "filter set" : "filter"}
        aria-label="Filter by date"
        value={chosen}
        onChange={({ target }) => choose(target.value)}
      >
        <option value="">Any date</option>
        {presets.map(({ label, from }) => (
          <option key={label} value={from}>
            {label}
          </option>
        ))}
        <option value={BETWEEN}>Between…</option>
      </select>
      {chosen === BETWEEN && (
        <span className="row days">
          {day("since", "From")}
          {day("until", "to")}
        </span>
      )}
    </>
  );
}

/** The box keeps a half-typed day, and follows the address when something else changes that. */
function Day(props: {
  label: string;
  edge: Edge;
  instant: string | null;
  onChange: (instant: string | null) => void;
}): ReactNode {
  const { label, edge, instant, onChange } = props;
  const [typed, setTyped] = useState({ day: dayOf(instant), instant });
  if (typed.instant !== instant) setTyped({ day: dayOf(instant), instant });
  return (
    <label className="row muted">
      {label}
      <input
        type="date"
        value={typed.day}
        onChange={({ target: { value: day } }) => {
          setTyped({ day, instant: instantOf(day, edge) });
          onChange(instantOf(day, edge));
        }}
      />
    </label>
  );
}
