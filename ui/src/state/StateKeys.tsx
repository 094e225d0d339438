import { Eye, EyeOff, History as HistoryIcon, Route } from "lucide-react";
import { type ReactNode, useState } from "react";
import type { JsonValue, KeyChange } from "../api/types";
import { Badge, Section } from "../components/basics";
import { IconButton } from "../components/controls";
import { Json } from "../components/Json";
import { Problem } from "../components/Loaded";
import { Pager } from "../components/Pager";
import { withoutJsonSyntax, withShortPaths } from "../lib/lines";
import { traceChange } from "../provenance/claims";
import { useRun } from "../run/context";
import { History } from "./History";
import { useReading } from "./ReadingForm";
import { ValueChange } from "./ValueChange";

const PAGE = 30;

const TONES = { added: "good", changed: "accent", removed: "bad" } as const;

interface KeyEntry {
  name: string;
  value?: JsonValue;
  change?: KeyChange;
}

/** Keys with their values or changes, each with its history. */
export function StateKeys({ title, entries }: { title: string; entries: KeyEntry[] }): ReactNode {
  const [offset, setOffset] = useState(0);
  if (entries.length === 0) return null;
  return (
    <Section title={`${title} (${entries.length})`}>
      <Pager offset={offset} size={PAGE} total={entries.length} onChange={setOffset} />
      <div>
        {entries.slice(offset, offset + PAGE).map((entry) => (
          <Key key={entry.name} {...entry} />
        ))}
      </div>
    </Section>
  );
}

function Key({ name, value, change }: KeyEntry): ReactNode {
  const { run, change: changeView } = useRun();
  const [showsHistory, setShowsHistory] = useState(false);
  const reading = useReading();
  const ignored = run.ignored_keys.includes(name);
  const ignore_keys = ignored
    ? run.ignored_keys.filter((key) => key !== name)
    : [...run.ignored_keys, name];
  return (
    <div className="state-key stack tight">
      <div className="row">
        <b className="mono grow key-name" title={name}>
          {readable(name)}
        </b>
        {ignored && <Badge>ignored</Badge>}
        {change && <Badge tone={TONES[change.kind]}>{change.kind}</Badge>}
        <IconButton
          icon={Route}
          label={`Trace the latest value of ${name.slice(0, 60)}`}
          onClick={() => changeView(traceChange({ key: name }))}
        />
        <IconButton
          icon={HistoryIcon}
          label={`History of ${name.slice(0, 60)}`}
          onClick={() => setShowsHistory(!showsHistory)}
        />
        <IconButton
          icon={ignored ? Eye : EyeOff}
          label={ignored ? "Count this key in the rate" : "Leave this key out of the rate"}
          onClick={() =>
            reading.mutate({ scope: "run", settings: { ...run.settings, ignore_keys } })
          }
        />
      </div>
      <Problem error={reading.error} />
      {showsHistory ? (
        <History name={name} />
      ) : change ? (
        <ValueChange change={change} />
      ) : (
        <Json value={value} />
      )}
    </div>
  );
}

/** A derived key is a tool call. Shortening it lets the arguments that tell keys apart show. */
function readable(name: string): string {
  const [, tool, args] = /^([^(]+)\((\{.*?)\)?$/s.exec(name.slice(0, 400)) ?? [];
  return args ? `${tool} ${withShortPaths(withoutJsonSyntax(args))}` : name;
}
