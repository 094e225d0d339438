// One step in a line: what kind it is, who did it and what it says.

import {
  ArrowUpFromLine,
  Bell,
  BookOpen,
  Camera,
  CircleDot,
  Flag,
  FoldVertical,
  Info,
  type LucideIcon,
  MessageCircleQuestionMark,
  MessageSquare,
  OctagonMinus,
  PenLine,
  Play,
  ShieldCheck,
  Sparkle,
  Wrench,
} from "lucide-react";
import type { ReactNode } from "react";
import stripAnsi from "strip-ansi";
import type { Origin, ReminderKind, Step } from "../api/types";
import { Badge, type Tone } from "../components/basics";
import { words } from "../lib/format";
import { truncate, withoutJsonSyntax, withShortPaths } from "../lib/lines";
import { Underlined } from "../provenance/Underlined";
import { EffectBadges, badgesShowFailure } from "./Effects";
import { MarkBadges, REMINDERS } from "./marks";

const ICONS: Record<string, LucideIcon> = {
  message: MessageSquare,
  model_call: Sparkle,
  tool_call: Wrench,
  state_read: BookOpen,
  state_write: PenLine,
  snapshot: Camera,
  arbitration: ArrowUpFromLine,
  verification: ShieldCheck,
  compaction: FoldVertical,
  brake: OctagonMinus,
  notice: Info,
  reminder: Bell,
  question: MessageCircleQuestionMark,
  tool_started: Play,
  end: Flag,
};

export function KindIcon({ kind }: { kind: string }): ReactNode {
  const Icon = ICONS[kind] ?? CircleDot;
  return <Icon className="kind-icon" role="img" aria-hidden={false} aria-label={words(kind)} />;
}

const ORIGINS: Record<Origin, [Tone, string]> = {
  recorded: ["neutral", "It happened in the traced run"],
  replayed: ["neutral", "The fork took this from the recording"],
  simulated: ["warn", "A model or the user made this up in the fork"],
  live: ["accent", "It happened while the fork ran"],
};

export function StepBadges({ step }: { step: Step }): ReactNode {
  const [tone, meaning] = ORIGINS[step.origin];
  const exitCode = step.call?.exit_code;
  return (
    <>
      <EffectBadges effects={step.effects} />
      <MarkBadges step={step} />
      {step.failed &&
        step.kind !== "verification" &&
        !step.handling &&
        !badgesShowFailure(step) && (
          <Badge tone="bad">
            {step.kind === "state_write" ? "rejected" : exitCode ? `exit ${exitCode}` : "error"}
          </Badge>
        )}
      {step.escalation && (
        <Badge tone="warn">escalation{step.escalation.derived && ", derived"}</Badge>
      )}
      {step.derived && !step.escalation && (
        <Badge title="Inferred: the source has no such record">derived</Badge>
      )}
      {step.origin !== "recorded" && (
        <Badge tone={tone} title={meaning}>
          {step.origin}
        </Badge>
      )}
    </>
  );
}

/** How much of a call is shown before its answer. An error matters more, so it gets more room. */
const [BEFORE_ANSWER, BEFORE_ERROR, BEFORE_TEXT] = [80, 48, 300];

/** The tag that a reminder starts with repeats its heading, unless it names who ruled. */
const REMINDER_TAG = /^\[(?!ruling)[\w ]+\]\s*/;

function heading({ kind, title, unknown_type }: Step): string {
  if (unknown_type) return words(kind);
  if (kind === "reminder") return REMINDERS[title as ReminderKind];
  if (kind === "question") return "asks a person";
  if (kind === "verification") return title ?? "result unknown";
  return title ?? words(kind);
}

/** What a call was given. For a line, that is its command or its file and not all of its arguments. */
function subjectOf({ kind, call, effects, text }: Step, whole: boolean): string {
  // The text of a message is the answer to its command.
  if (kind !== "tool_call") return call?.command ?? "";
  const files = effects.map((it) => (it.kind === "edit" ? it.subject : null));
  const brief = call?.command ?? (files.every(Boolean) && [...new Set(files)].join(", "));
  return withShortPaths(
    (!whole && brief) || withoutJsonSyntax(text).replace(/^(file_)?path: /, ""),
  );
}

function CallText({ step, whole }: { step: Step; whole: boolean }): ReactNode {
  const { kind, call, failed, effects } = step;
  const subject = subjectOf(step, whole);
  const printed = call?.output ?? (kind === "tool_call" ? step.answer : step.text);
  // A check's badge tells its result, which its first words never do.
  const isTold = !whole && effects.some((it) => it.kind === "check" && it.succeeded !== null);
  const answer = step.error ?? (isTold ? null : printed);
  const room = whole ? BEFORE_TEXT : failed ? BEFORE_ERROR : BEFORE_ANSWER;
  return (
    <>
      {(whole || !call?.command) && kind === "tool_call" ? (
        <b className={failed ? "bad" : undefined}>{heading(step)} </b>
      ) : (
        <b className={failed ? "bad" : undefined}>$ </b>
      )}
      <Underlined step={step.step} text={answer ? truncate(room, subject) : subject} />
      {answer !== null && (
        <span className={failed ? "bad" : "muted"}>
          {" "}
          → {withShortPaths(stripAnsi(answer).trim()) || "no output"}
        </span>
      )}
    </>
  );
}

/** With `whole`, there is room for more than a line. */
export function StepText({ step, whole = false }: { step: Step; whole?: boolean }): ReactNode {
  const { kind, title, to, requests, answer } = step;
  if (step.call || (kind === "tool_call" && !step.unknown_type))
    return <CallText step={step} whole={whole} />;
  if (kind === "tool_started" && !step.unknown_type)
    return <span className="muted">starts {title}</span>;
  const said = kind === "reminder" ? step.text.replace(REMINDER_TAG, "") : step.text;
  const text = step.unknown_type ? withShortPaths(withoutJsonSyntax(said)) : stripAnsi(said);
  const isCall = kind === "model_call";
  const isSpeech = isCall || kind === "message";
  return (
    <>
      {to.length > 0 && <span className="muted">→ {to.join(", ")} </span>}
      {!isSpeech && <b className={step.failed ? "bad" : undefined}>{heading(step)} </b>}
      <span className={isSpeech ? undefined : "muted"}>
        <Underlined
          step={step.step}
          text={answer ? truncate(step.failed ? BEFORE_ERROR : BEFORE_ANSWER, text) : text.trim()}
        />
      </span>
      {requests.length > 0 && <span className="muted"> calls {requests.join(", ")}</span>}
      {answer && (
        <span className={step.failed ? "bad" : undefined}>
          {" "}
          → {withShortPaths(stripAnsi(answer).trim())}
        </span>
      )}
      {isCall && !text && !answer && requests.length === 0 && (
        <span className="muted">no text</span>
      )}
    </>
  );
}
