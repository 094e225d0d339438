import { Plus, X } from "lucide-react";
import { type ReactNode, useState } from "react";
import { send } from "../api/client";
import { useChange } from "../api/queries";
import type { BrakeAction, ExperimentPreview, ExperimentRequest, RoundBasis } from "../api/types";
import { BrakeForm } from "../brakes/BrakeForm";
import { brakesText, type BrakeValues, filled } from "../brakes/values";
import { Card, Caveats, Facts, Section } from "../components/basics";
import { Button, Field, IconButton, Select } from "../components/controls";
import { Dialog } from "../components/Dialog";
import { Problem } from "../components/Loaded";
import { ModelPicker } from "../fork/ModelPicker";
import { count, plural, usd, words } from "../lib/format";
import { budgetText } from "./ExperimentCard";
import { letterOf } from "./view";

interface Arm {
  brakes: BrakeValues;
  action: BrakeAction;
  model: string;
}

const ACTIONS: BrakeAction[] = ["stop", "nudge", "wrap_up"];
const POINTS: Record<string, string> = {
  "0": "The start",
  stall: "The last progress",
  end: "The last round",
};
const FIRST_OPTIONS = { at: "0", samples: "3", concurrency: "2", usd: "", tokens: "", verify: "" };

function requestOf(
  runs: string[],
  arms: Arm[],
  model: string,
  options: typeof FIRST_OPTIONS,
): ExperimentRequest {
  const amount = (text: string): number | undefined => (text.trim() ? Number(text) : undefined);
  return {
    runs,
    at: options.at === "stall" || options.at === "end" ? options.at : 0,
    samples: amount(options.samples),
    concurrency: amount(options.concurrency),
    budget: { usd: amount(options.usd), tokens: amount(options.tokens) },
    shared: { model: model || undefined, verify: options.verify.trim() || undefined },
    arms: arms.map(({ brakes, action, model }, position) => {
      const parts = [model, brakesText(brakes), action !== "stop" && words(action)];
      return {
        name: `${letterOf(position)}: ${parts.filter(Boolean).join(", ")}`,
        changes: { brakes: filled(brakes), on_brake: action, model: model || undefined },
      };
    }),
  };
}

interface Props {
  runs: string[];
  /** What the runs count as a round. */
  rounds: RoundBasis | null | undefined;
  /** The first arms. */
  configs: BrakeValues[];
  onClose: () => void;
}

export function ExperimentDialog({ runs, rounds, configs, onClose }: Props): ReactNode {
  const [arms, setArms] = useState(
    configs.map((brakes): Arm => ({ brakes, action: "stop", model: "" })),
  );
  const [model, setModel] = useState("");
  const [options, setOptions] = useState(FIRST_OPTIONS);
  const request = requestOf(runs, arms, model, options);
  const price = useChange((asked: ExperimentRequest) =>
    send("POST", "/experiments/preview", { body: asked }),
  );
  const start = useChange(() => send("POST", "/experiments", { body: request }), onClose);
  // Only what has been priced can be started.
  const isPriced = JSON.stringify(price.variables) === JSON.stringify(request);
  const preview = isPriced ? price.data : undefined;
  const box = (label: string, name: keyof typeof options, placeholder?: string): ReactNode => (
    <Field label={label}>
      <input
        type={name === "verify" ? "text" : "number"}
        step="any"
        placeholder={placeholder}
        value={options[name]}
        onChange={({ target }) => setOptions({ ...options, [name]: target.value })}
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
      title={`Experiment on ${plural(runs.length, "run")}`}
      wide
      action={action}
      note={preview && `Its budget is ${budgetText(preview.budget)}.`}
      onClose={onClose}
    >
      <div className="columns">
        <div className="stack">
          {arms.map((arm, position) => (
            <ArmForm
              key={position}
              letter={letterOf(position)}
              arm={arm}
              rounds={rounds}
              onChange={(next) =>
                setArms(arms.flatMap((old, at) => (at === position ? next : old)))
              }
            />
          ))}
          <div>
            <Button
              icon={Plus}
              onClick={() => setArms([...arms, { brakes: {}, action: "stop", model: "" }])}
            >
              Add an arm
            </Button>
          </div>
        </div>
        <div className="stack">
          <Section title="For every fork, the control's too">
            <ModelPicker label="Model" value={model} unchanged="As recorded" onChange={setModel} />
            <div className="row">
              <Select
                label="Fork at"
                options={POINTS}
                chosen={options.at}
                onChoose={(at) => setOptions({ ...options, at })}
              />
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
function ArmForm(
  props: { letter: string; arm: Arm; onChange: (arms: Arm[]) => void } & Pick<Props, "rounds">,
): ReactNode {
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
  return (
    <section className="stack tight" aria-label="Price">
      <Facts
        of={{
          Forks: `${plural(runs, "run")} × ${arms.length} arms × ${plural(samples, "sample")}`,
          Estimated: `${price === null ? "no known price" : `≈${usd(price)}`}, ${count(preview.estimated_tokens)} tokens`,
          Budget: budgetText(preview.budget),
          Runs: preview.commands.length > 0 && <pre>{preview.commands.join("\n")}</pre>,
        }}
      />
      {preview.blockers.map((text) => (
        <p key={text} className="note bad">
          {text}
        </p>
      ))}
      <Caveats of={preview.caveats} />
    </section>
  );
}
