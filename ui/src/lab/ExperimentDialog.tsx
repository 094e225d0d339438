import "./lab.css";

import { Plus, X } from "lucide-react";
import { type ReactNode, useEffect, useRef } from "react";
import { send } from "../api/client";
import { useChange } from "../api/queries";
import type { BrakeAction, ExperimentPreview, ExperimentRequest, RoundBasis } from "../api/types";
import { BrakeForm } from "../brakes/BrakeForm";
import { Card, Caveats, Facts, Section, Sentence } from "../components/basics";
import { Button, Field, IconButton, Select } from "../components/controls";
import { Dialog } from "../components/Dialog";
import { Problem } from "../components/Loaded";
import { ModelPicker } from "../fork/ModelPicker";
import { cachedPrice, count, plural, words } from "../lib/format";
import { useKept } from "../lib/kept";
import { budgetText, ForkPoints } from "./ExperimentCard";
import {
  type Arm,
  type Draft,
  faultIn,
  firstDraft,
  NEW_ARM,
  requestOf,
  type Subject,
} from "./ExperimentDraft";
import { letterOf } from "./view";

const ACTIONS: BrakeAction[] = ["stop", "nudge", "wrap_up"];
const POINTS: Record<string, string> = {
  "0": "The start",
  stall: "The last progress",
  end: "The last round",
};

export function ExperimentDialog({
  subject,
  onClose,
}: {
  subject: Subject;
  onClose: () => void;
}): ReactNode {
  const pattern = "pattern" in subject ? subject.pattern : null;
  const about = "pattern" in subject ? subject.pattern.signature : JSON.stringify(subject.configs);
  const [draft, setDraft] = useKept(`experiment ${about}`, firstDraft(subject));
  const set = (change: Partial<Draft>): void => setDraft({ ...draft, ...change });
  const { arms } = draft;
  const request = requestOf(subject, draft);
  const price = useChange(async (asked: ExperimentRequest) => {
    const fault = faultIn(draft);
    if (fault) throw new Error(fault);
    return send("POST", "/experiments/preview", { body: asked });
  });
  const start = useChange(() => send("POST", "/experiments", { body: request }), onClose);
  // Only what has been priced can be started.
  const isPriced = JSON.stringify(price.variables) === JSON.stringify(request);
  const preview = isPriced ? price.data : undefined;
  const box = (
    label: string,
    name: Exclude<keyof Draft, "arms">,
    placeholder?: string,
  ): ReactNode => (
    <Field label={label}>
      <input
        type={name === "verify" || name === "name" ? "text" : "number"}
        step="any"
        placeholder={placeholder}
        value={draft[name]}
        onChange={({ target }) => set({ [name]: target.value })}
      />
    </Field>
  );
  // Each button keeps its place, so that a second click on the first cannot land on the second.
  const action = (
    <div className="lab-start">
      <Button
        look={preview ? "" : "primary"}
        disabled={price.isPending}
        onClick={() => price.mutate(request)}
      >
        Show the price
      </Button>
      <Button
        look={preview ? "primary" : ""}
        disabled={!preview || preview.blockers.length > 0 || start.isPending}
        onClick={start.mutate}
      >
        Start {preview && plural(preview.trials, "fork")}
      </Button>
    </div>
  );

  return (
    <Dialog
      title={
        "runs" in subject ? `Experiment on ${plural(subject.runs.length, "run")}` : "Test a cure"
      }
      wide
      action={action}
      note={preview && `Its budget is ${budgetText(preview.budget)}.`}
      onClose={onClose}
    >
      <div className="columns">
        <div className="stack lab">
          {pattern && (
            <p className="plain">
              <b>
                <Sentence of={pattern.title} />
              </b>
              <br />
              <span className="muted">
                Runs that have it are forked, failed ones first: once with each arm's change, and
                once unchanged as a control. The result says how often it came back.
              </span>
            </p>
          )}
          {arms.map((arm, position) => (
            <ArmForm
              key={position}
              letter={letterOf(position)}
              arm={arm}
              rounds={"rounds" in subject ? subject.rounds : null}
              onChange={(next) =>
                set({ arms: arms.flatMap((old, at) => (at === position ? next : old)) })
              }
            />
          ))}
          <div>
            <Button icon={Plus} onClick={() => set({ arms: [...arms, NEW_ARM] })}>
              Add an arm
            </Button>
          </div>
        </div>
        <div className="stack">
          <div className="row">{box("Name", "name", "What its arms change")}</div>
          <Section title="For every fork, the control's too">
            <ModelPicker
              label="Model"
              value={draft.model}
              unchanged="As recorded"
              onChange={(model) => set({ model })}
            />
            <div className="row">
              <Select
                label="Fork at"
                options={pattern ? { ...POINTS, "": "Just before the pattern" } : POINTS}
                chosen={draft.at}
                onChoose={(at) => set({ at })}
              />
            </div>
            <div className="row">
              {pattern && box("Runs", "runs")}
              {box("Samples", "samples")}
              {box("At a time", "concurrency")}
            </div>
            <div className="row">
              {box("Budget in dollars", "usd", "Twice the estimate")}
              {box("Budget in tokens", "tokens")}
            </div>
            {box(
              "Command that decides the outcome",
              "verify",
              "The run's own check, if it has one",
            )}
          </Section>
          <Problem error={(isPriced && price.error) || start.error} />
          {preview && <Price preview={preview} />}
        </div>
      </div>
    </Dialog>
  );
}

/** `onChange` gets the changed arm, or nothing if it was removed. */
function ArmForm(props: {
  letter: string;
  arm: Arm;
  rounds: RoundBasis | null | undefined;
  onChange: (arms: Arm[]) => void;
}): ReactNode {
  const { letter, arm, onChange } = props;
  const set = (change: Partial<Arm>): void => onChange([{ ...arm, ...change }]);
  const title = (
    <>
      <b className="grow">Arm {letter}</b>
      <select
        aria-label={`When a brake of ${letter} trips`}
        value={arm.action}
        onChange={({ target }) => set({ action: target.value as BrakeAction })}
      >
        {ACTIONS.map((action) => (
          <option key={action} value={action}>
            On a brake, {words(action)}
          </option>
        ))}
      </select>
      <IconButton icon={X} label={`Remove arm ${letter}`} onClick={() => onChange([])} />
    </>
  );
  return (
    <Card title={title}>
      <Field label={`Add to the system prompt of ${letter}`}>
        <textarea
          rows={2}
          data-first-focus
          value={arm.prompt}
          onChange={({ target }) => set({ prompt: target.value })}
        />
      </Field>
      <BrakeForm values={arm.brakes} rounds={props.rounds} onChange={(brakes) => set({ brakes })} />
      <ModelPicker
        label={`Model of ${letter}`}
        value={arm.model}
        unchanged="As the control"
        onChange={(model) => set({ model })}
      />
    </Card>
  );
}

function Price({ preview }: { preview: ExperimentPreview }): ReactNode {
  const { runs, arms, samples, estimated_usd: price } = preview;
  const section = useRef<HTMLElement>(null);
  useEffect(() => void section.current?.scrollIntoView({ block: "nearest" }), []);
  return (
    <section ref={section} className="stack tight" aria-label="Price">
      <Facts
        of={{
          Forks: `${plural(runs, "run")} × ${arms.length} arms × ${plural(samples, "sample")}`,
          "Forks of": <ForkPoints runs={preview.parents} />,
          Estimated: `${price === null ? "no known price" : `≈${cachedPrice(price, preview.cache_saving_usd)}`}, ${count(preview.estimated_tokens)} tokens`,
          Budget: budgetText(preview.budget),
          Runs: preview.commands.length > 0 && <pre>{preview.commands.join("\n")}</pre>,
        }}
      />
      {preview.blockers.map((text) => (
        <p key={text} className="note bad">
          <Sentence of={text} />
        </p>
      ))}
      <Caveats of={preview.caveats} />
    </section>
  );
}
