import "./settings.css";

import { type ReactNode, useState } from "react";
import { Link } from "wouter";
import { useApi } from "../api/queries";
import { Facts } from "../components/basics";
import { Button } from "../components/controls";
import { Document, Part } from "../components/Document";
import { InlineForm } from "../components/InlineForm";
import { Loaded, Problem } from "../components/Loaded";
import { plural } from "../lib/format";
import { Prices } from "./Prices";
import { Providers } from "./Providers";
import { useConfigChange } from "./useConfigChange";

export function SettingsPage(): ReactNode {
  const config = useApi("/config");
  const info = useApi("/info").data;
  return (
    <Document title="Settings">
      <Loaded query={config}>
        {(config) => (
          <>
            <Providers config={config} />
            <Prices prices={config.prices ?? {}} />
            <Retention days={config.retention_days ?? 0} />
            <Part
              title="This studio"
              about={
                <>
                  Watched folders and receivers are under <Link href="/sources">Sources</Link>.
                </>
              }
            >
              <Facts
                of={{
                  Version: info?.version,
                  "Data folder": <code>{info?.home}</code>,
                  "These settings": <code>{config.path}</code>,
                }}
              />
            </Part>
          </>
        )}
      </Loaded>
    </Document>
  );
}

function Retention({ days }: { days: number }): ReactNode {
  const change = useConfigChange();
  const [asked, setAsked] = useState<number | null>(null);
  const set = (days: number): void =>
    change.mutate({ retention_days: days }, { onSuccess: () => setAsked(null) });
  return (
    <Part
      title="Retention"
      about={
        days === 0
          ? "Every run is kept until you delete it."
          : `Runs are deleted after ${plural(days, "day")}, unless you added to them. Sources lists what was deleted.`
      }
    >
      <InlineForm
        label="Retention"
        submit="Set"
        busy={change.isPending}
        onSubmit={async ({ days }) => (Number(days) === 0 ? set(0) : setAsked(Number(days)))}
      >
        <input
          name="days"
          type="number"
          min={0}
          required
          aria-label="Days to keep runs"
          placeholder="Days to keep runs, or 0 to keep them all"
        />
      </InlineForm>
      {asked !== null && (
        <p className="note bad row" role="alert">
          <span className="grow">
            Every run that has not changed for {plural(asked, "day")} will be deleted, unless you
            have added a label, a note or anything else to it.
          </span>
          <Button look="compact" onClick={() => setAsked(null)}>
            Cancel
          </Button>
          <Button look="compact danger" onClick={() => set(asked)}>
            Delete such runs
          </Button>
        </p>
      )}
      <Problem error={change.error} />
    </Part>
  );
}
