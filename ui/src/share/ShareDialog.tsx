import { type ReactNode, useState } from "react";
import { fetchFile } from "../api/client";
import { useChange } from "../api/queries";
import type { ExportRequest, ReportFormat } from "../api/types";
import { MOST_COMPARED } from "../compare/ComparePicker";
import { Button, Check, Field } from "../components/controls";
import { Dialog } from "../components/Dialog";
import { Problem } from "../components/Loaded";
import { plural } from "../lib/format";
import { desktop, onDesktop, type Saved, saveFile } from "../lib/host";
import { toast } from "../lib/toasts";

interface ExportOption {
  label: string;
  /** The end of the file's name. */
  suffix: string;
  path: "/report" | "/export";
  options: Partial<ExportRequest> | { format: ReportFormat };
}

const REPORTS: ExportOption[] = [
  {
    label: "Report, as one HTML file",
    suffix: ".html",
    path: "/report",
    options: { format: "html" },
  },
  { label: "Chart, as SVG", suffix: ".svg", path: "/report", options: { format: "svg" } },
  { label: "Chart, as PNG", suffix: ".png", path: "/report", options: { format: "png" } },
];

const EXPORTS: ExportOption[] = [
  {
    label: "Whole, with forks and notes, for another Loopscope",
    suffix: ".jsonl",
    path: "/export",
    options: { format: "native" },
  },
  {
    label: "OpenTelemetry spans, as OTLP JSON",
    suffix: ".otlp.jsonl",
    path: "/export",
    options: { format: "otlp" },
  },
  ...(["parquet", "csv"] as const).flatMap((format) =>
    (["runs", "rounds", "events", "reviews"] as const).map((table): ExportOption => ({
      label: `Table of ${table}, as ${format === "csv" ? "CSV" : "Parquet"}`,
      suffix: `-${table}.${format}`,
      path: "/export",
      options: { format, table },
    })),
  ),
];

export function ShareDialog({ runs, onClose }: { runs: string[]; onClose: () => void }): ReactNode {
  const offers = runs.length <= MOST_COMPARED ? [...REPORTS, ...EXPORTS] : EXPORTS;
  const [suffix, setSuffix] = useState<string>();
  const [hidesSecrets, setHidesSecrets] = useState(true);
  const [hidesAddresses, setHidesAddresses] = useState(true);
  const offer = offers.find((offer) => offer.suffix === suffix) ?? offers[0];
  const save = useChange(async () => {
    if (!offer) return;
    const redact = hidesSecrets && (hidesAddresses || undefined);
    const file = await fetchFile(offer.path, { body: { runs, redact, ...offer.options } });
    const name = runs.length === 1 ? runs[0] : `${runs.length}-runs`;
    const fileName = `loopscope-${name?.replace(/[^\w-]/g, "_").slice(0, 60)}${offer.suffix}`;
    if (desktop) onDesktop("saved", (saved) => report(saved, fileName), { once: true });
    else toast(`Saving ${fileName} with your downloads.`);
    saveFile(file, fileName);
  }, onClose);
  const action = (
    <Button look="primary" disabled={save.isPending} onClick={save.mutate}>
      Save
    </Button>
  );
  return (
    <Dialog title={`Share ${plural(runs.length, "run")}`} action={action} onClose={onClose}>
      <div className="stack">
        <Field label="What to save">
          <select
            data-first-focus
            value={offer?.suffix}
            onChange={({ target }) => setSuffix(target.value)}
          >
            {offers.map(({ label, suffix }) => (
              <option key={suffix} value={suffix}>
                {label}
              </option>
            ))}
          </select>
        </Field>
        <Check label="Hide keys and passwords" checked={hidesSecrets} onChange={setHidesSecrets} />
        {hidesSecrets && (
          <Check
            label="Hide e-mail addresses too"
            checked={hidesAddresses}
            onChange={setHidesAddresses}
          />
        )}
        <p className="muted">
          {hidesSecrets
            ? "Names and other private text stay, so read what you share."
            : "The file will hold every key and password that these runs do."}
        </p>
        <Problem error={save.error} />
      </div>
    </Dialog>
  );
}

/** A browser lists its downloads itself, and the window does not. */
function report({ success, path }: Saved, name: string): void {
  const failure = `The file ${name} could not be saved. Check that your downloads folder exists and has room.`;
  toast(
    success ? (
      `Saved ${path ?? `${name} with your downloads`}`
    ) : (
      <Problem error={new Error(failure)} />
    ),
    { stay: true },
  );
}
