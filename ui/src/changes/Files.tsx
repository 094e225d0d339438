import { ChevronDown, ChevronRight } from "lucide-react";
import { type ReactNode, useState } from "react";
import { useApi } from "../api/queries";
import { apiPath } from "../api/routes";
import type { DiffBasis, FileChange, FileStatus } from "../api/types";
import { Badge, Section, type Tone } from "../components/basics";
import { LineDiff } from "../components/LineDiff";
import { Loaded } from "../components/Loaded";
import { plural } from "../lib/format";
import { useRun } from "../run/context";
import { StepLinks } from "../run/StepLinks";
import { hunkLines } from "./hunks";

const TONES: Record<FileStatus, Tone> = {
  added: "good",
  modified: "accent",
  deleted: "bad",
  unchanged: "neutral",
};

const BASES: Record<DiffBasis, string> = {
  rebuilt: "Rebuilt from the edits and the lines that the run had read.",
  shown: "As the run printed it. It is against the last commit.",
  fragments: "The edits alone: the run does not show where in the file they lie.",
  unknown: "Changed by a command, content unknown.",
};

export function Files({ files, at }: { files: FileChange[]; at: number }): ReactNode {
  const changed = files.filter(({ status, outside }) => status !== "unchanged" && !outside);
  const others = files.filter((file) => !changed.includes(file));
  return (
    <Section title={`Files (${files.length})`}>
      <div>
        {[...changed, ...others].map((file) => (
          <File
            key={file.path}
            file={file}
            at={at}
            opens={changed.length === 1 && file === changed[0]}
          />
        ))}
      </div>
    </Section>
  );
}

function File({ file, at, opens }: { file: FileChange; at: number; opens: boolean }): ReactNode {
  const { cursor } = useRun();
  const [chosen, choose] = useState<boolean | null>(null);
  const { path, status, basis, lines_added, lines_removed, rejected_edits, steps } = file;
  const open = chosen ?? (opens || steps.some((step) => step === cursor?.step));
  const isChanged = status !== "unchanged";
  return (
    <div className="listed stack tight" data-file={path}>
      <button
        type="button"
        className="row wrap change-line"
        aria-expanded={open}
        onClick={() => choose(!open)}
      >
        {open ? <ChevronDown /> : <ChevronRight />}
        <b className="mono grow plain">{path}</b>
        {isChanged && basis === "unknown" ? (
          <span className="small muted">content unknown</span>
        ) : (
          <span className="small number">
            {!!lines_added && <span className="good">+{lines_added} </span>}
            {!!lines_removed && <span className="bad">−{lines_removed}</span>}
          </span>
        )}
        {rejected_edits > 0 && <Badge tone="warn">{plural(rejected_edits, "rejected edit")}</Badge>}
        {file.stray && (
          <Badge tone="warn" title="It looks like a throwaway file that was left behind">
            stray
          </Badge>
        )}
        {file.outside && (
          <Badge title="It lies outside the run's folder, and so outside the patch">outside</Badge>
        )}
        <Badge tone={TONES[status]}>{status}</Badge>
      </button>
      {open && (
        <>
          <p className="small muted">
            {isChanged
              ? BASES[basis]
              : "Its edits were rejected or undone, or it was made and removed again."}
          </p>
          {steps.length > 0 && (
            <p className="row wrap small muted">
              Edited at <StepLinks steps={steps} />
            </p>
          )}
          {isChanged && <FileDiff path={path} at={at} />}
        </>
      )}
    </div>
  );
}

function FileDiff({ path, at }: { path: string; at: number }): ReactNode {
  const changes = useApi(apiPath("/runs/{id}/changes", useRun().id), { at, path });
  return (
    <Loaded query={changes}>
      {({ files }) => {
        const file = files.find((file) => file.path === path);
        return (
          file?.diff && (
            <>
              {file.basis === "unknown" && <p className="small muted">Its other edits:</p>}
              <LineDiff lines={hunkLines(file.diff)} />
            </>
          )
        );
      }}
    </Loaded>
  );
}
