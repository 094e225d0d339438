// Every way of opening traces, each with the same report.

import type { ReactNode } from "react";
import { useLocation } from "wouter";
import { send } from "../api/client";
import { queries } from "../api/queries";
import type { Imported } from "../api/types";
import { Problem } from "../components/Loaded";
import { plural } from "../lib/format";
import { chooseFiles, desktop } from "../lib/host";
import { runAddress } from "../lib/route";
import { dismiss, toast } from "../lib/toasts";

const MOST_PROBLEMS = 20;
/** It stalls, and its fork dialog proposes a fork that needs no key. */
const FIRST_SAMPLE = "sample-spin";

interface Importer {
  paths: (paths: string[]) => void;
  files: (files: File[]) => void;
  samples: () => void;
  chooseFiles: () => void;
  /** Only the desktop window can do this. */
  chooseFolders: () => void;
}

export function useImport(): Importer {
  const [, navigate] = useLocation();

  async function open(what: string, read: () => Promise<Imported>, best?: string): Promise<void> {
    const waiting = toast(`Reading ${what}…`, { stay: true });
    const startedAt = location.href;
    try {
      const report = await read();
      await queries.invalidateQueries({ queryKey: ["/runs"] });
      toast(<Outcome report={report} />, { stay: report.problems.length > 0 });
      // Runs are listed as they arrive, and a user who has gone on to one is not pulled away.
      if (location.href !== startedAt) return;
      const [first, second] = report.runs;
      if (best && report.runs.includes(best)) navigate(runAddress(best));
      else if (first) navigate(second ? "/" : runAddress(first));
    } catch (error) {
      toast(<Problem error={error as Error} />, { stay: true });
    } finally {
      dismiss(waiting);
    }
  }

  const named = (names: string[]): string =>
    names.length === 1 ? String(names[0]) : plural(names.length, "file");
  const paths = (paths: string[]): void => {
    if (paths.length > 0)
      void open(named(paths), () => send("POST", "/import", { body: { paths } }));
  };
  const files = (files: File[]): void => {
    if (files.length > 0) void open(named(files.map(({ name }) => name)), () => upload(files));
  };
  return {
    paths,
    files,
    samples: () => void open("the samples", () => send("POST", "/samples"), FIRST_SAMPLE),
    chooseFiles: () =>
      void (desktop ? desktop.choosePaths(false).then(paths) : chooseFiles().then(files)),
    chooseFolders: () => void desktop?.choosePaths(true).then(paths),
  };
}

/** One file that cannot be read does not stop the others. */
async function upload(files: File[]): Promise<Imported> {
  const all: Imported = { runs: [], problems: [] };
  for (const file of files) {
    try {
      const report = await send("POST", "/import/upload", {
        query: { name: file.name },
        body: file,
      });
      all.runs = all.runs.concat(report.runs);
      all.problems = all.problems.concat(report.problems);
    } catch (error) {
      all.problems.push({ path: file.name, line: null, message: (error as Error).message });
    }
  }
  return all;
}

function Outcome({ report: { runs, problems } }: { report: Imported }): ReactNode {
  return (
    <>
      <b>
        {runs.length > 0 ? `Opened ${plural(runs.length, "run")}` : "No run was found"}
        {problems.length > 0 && `, with ${plural(problems.length, "problem")}`}
      </b>
      {problems.slice(0, MOST_PROBLEMS).map(({ path, line, message }, position) => (
        <p key={position} className="small">
          <span className="muted">
            {path}
            {line != null && `:${line}`}
          </span>{" "}
          {message}
        </p>
      ))}
      {problems.length > MOST_PROBLEMS && (
        <p className="small muted">… and {problems.length - MOST_PROBLEMS} more</p>
      )}
    </>
  );
}
