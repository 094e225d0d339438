// The files that can be saved from each view.

import { fetchFile } from "../api/client";
import type {
  BatchPair,
  ExportRequest,
  ExportTable,
  PatternRequest,
  ReportFormat,
} from "../api/types";
import { MOST_COMPARED } from "../compare/ComparePicker";

/** Left out, secrets are hidden. `true` hides e-mail addresses too, and `false` hides nothing. */
type Redact = boolean | undefined;

export interface Offer {
  label: string;
  /** The end of the file's name. */
  suffix: string;
  file: (redact: Redact) => Promise<Blob>;
}

const REPORTS: Record<ReportFormat, string> = {
  html: "Report, as one HTML file",
  svg: "Chart, as SVG",
  png: "Chart, as PNG",
};

const TABLES: Record<ExportTable, string> = {
  runs: "runs",
  rounds: "rounds",
  events: "events",
  reviews: "reviews",
  patterns: "patterns",
  occurrences: "each run's patterns",
  costs: "where each run's money went",
};

function reports(file: (format: ReportFormat, redact: Redact) => Promise<Blob>): Offer[] {
  return (Object.keys(REPORTS) as ReportFormat[]).map((format) => ({
    label: REPORTS[format],
    suffix: `.${format}`,
    file: (redact) => file(format, redact),
  }));
}

export function patternOffers(body: PatternRequest): Offer[] {
  return reports((format, redact) =>
    fetchFile("/patterns/report", { body, query: { format, redact } }),
  );
}

export function comparisonOffers(body: BatchPair): Offer[] {
  return reports((format, redact) =>
    fetchFile("/batches/compare/report", { body, query: { format, redact } }),
  );
}

/** The report on more runs than fit side by side is that of their patterns. */
export function runOffers(runs: string[]): Offer[] {
  const exported = (label: string, suffix: string, options: Partial<ExportRequest>): Offer => ({
    label,
    suffix,
    file: (redact) => fetchFile("/export", { body: { runs, redact, ...options } }),
  });
  return [
    ...(runs.length <= MOST_COMPARED
      ? reports((format, redact) => fetchFile("/report", { body: { runs, format, redact } }))
      : patternOffers({ choice: { runs } })),
    exported("Whole, with forks and notes, for another Loopscope", ".jsonl", { format: "native" }),
    exported("OpenTelemetry spans, as OTLP JSON", ".otlp.jsonl", { format: "otlp" }),
    ...(["parquet", "csv"] as const).flatMap((format) =>
      (Object.keys(TABLES) as ExportTable[]).map((table) =>
        exported(
          `Table of ${TABLES[table]}, as ${format === "csv" ? "CSV" : "Parquet"}`,
          `-${table}.${format}`,
          { format, table },
        ),
      ),
    ),
  ];
}
