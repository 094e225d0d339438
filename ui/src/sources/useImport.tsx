// Every way of opening traces, each with the same report.

import type { ReactNode } from "react";
import { useLocation } from "wouter";
import { send } from "../api/client";
import { queries } from "../api/queries";
import { apiPath } from "../api/routes";
import type { Imported } from "../api/types";
import { Problem } from "../components/Loaded";
import { plural } from "../lib/format";
import { chooseFiles, desktop } from "../lib/host";
import { runAddress, shownAddress } from "../lib/route";
import { dismiss, retell, toast } from "../lib/toasts";
import { patternsAddress } from "../runs/filter";
import { type Upload, upload, uploadOf } from "./upload";

const MOST_PROBLEMS = 20;
/** It stalls, and its fork dialog proposes a fork that needs no key. */
const FIRST_SAMPLE = "sample-spin";
/** From this many runs on, what they have in common says more than their list. */
const MANY_RUNS = 20;

interface Importer {
  paths: (paths: string[]) => void;
  /** For a path that was typed. It fails, and reports nothing itself, if no run was opened. */
  typedPath: (path: string) => Promise<void>;
  uploads: (uploads: Upload[]) => void;
  samples: () => void;
  chooseFiles: () => void;
  chooseFolders: () => void;
}

type Read = (onProgress: (done: number, all: number) => void) => Promise<Imported>;

export function useImport(): Importer {
  const [, navigate] = useLocation();

  async function open(what: string, read: Read, best?: string): Promise<void> {
    const waiting = toast(`Reading ${what}…`, { stay: true });
    const startedAt = shownAddress();
    try {
      const report = await read((done, all) => {
        if (done > 0) retell(waiting, `Reading ${what}: ${done} of ${all} done…`);
      });
      const address = await addressOf(report.runs, best);
      await queries.invalidateQueries({ queryKey: ["/runs"] });
      toast(<Outcome report={report} />, { stay: report.problems.length > 0 });
      // Runs are listed as they arrive, and a user who has gone on to one is not pulled away.
      if (address && shownAddress() === startedAt) navigate(address);
    } finally {
      dismiss(waiting);
    }
  }

  const start = (what: string, read: Read, best?: string): void =>
    void open(what, read, best).catch((error: Error) =>
      toast(<Problem error={error} />, { stay: true }),
    );
  const named = (names: string[]): string =>
    names.length === 1 ? String(names[0]) : plural(names.length, "file");
  const paths = (paths: string[]): void => {
    if (paths.length > 0) start(named(paths), () => send("POST", "/import", { body: { paths } }));
  };
  const uploads = (all: Upload[]): void => {
    if (all.length > 0)
      start(named(all.map(({ name }) => name)), (onProgress) => upload(all, onProgress));
  };
  const choose = (inFolder: boolean) => (): void =>
    void (desktop
      ? desktop.choosePaths(inFolder).then(paths)
      : chooseFiles({ inFolder }).then((files) => uploads(files.map(uploadOf))));
  return {
    paths,
    typedPath: (path) => open(path, () => importSome(path)),
    uploads,
    samples: () => start("the samples", () => send("POST", "/samples"), FIRST_SAMPLE),
    chooseFiles: choose(false),
    chooseFolders: choose(true),
  };
}

async function importSome(path: string): Promise<Imported> {
  const report = await send("POST", "/import", { body: { paths: [path] } });
  const [problem] = report.problems;
  if (report.runs.length > 0) return report;
  throw new Error(
    `No run was found${problem ? ` in \`${problem.path}\`: ${problem.message}` : " there."}`,
  );
}

/** Where to show the runs that were just opened: one by itself, a few in the list, many by their patterns. */
async function addressOf(runs: string[], best: string | undefined): Promise<string | null> {
  const [first, last] = [runs[0], runs.at(-1)];
  if (best && runs.includes(best)) return runAddress(best);
  if (first === undefined || last === undefined) return null;
  if (runs.length < MANY_RUNS) return runs.length === 1 ? runAddress(first) : "/";
  const batchesOf = async (id: string): Promise<string[]> =>
    (await send("GET", apiPath("/runs/{id}", id))).summary.batches;
  const [ofFirst, ofLast] = await Promise.all([batchesOf(first), batchesOf(last)]);
  return patternsAddress({ batch: ofFirst.findLast((name) => ofLast.includes(name)) });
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
