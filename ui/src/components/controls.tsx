// Buttons and fields.

import type { LucideIcon } from "lucide-react";
import type { ReactNode } from "react";

interface ButtonProps {
  icon?: LucideIcon;
  /** Any of `primary`, `danger` and `compact`. */
  look?: string;
  title?: string;
  disabled?: boolean;
  onClick: () => void;
  children: ReactNode;
}

export function Button({
  icon: Icon,
  look = "",
  children,
  onClick,
  ...rest
}: ButtonProps): ReactNode {
  // The second half of a double click may land on the next question, which nobody has read yet.
  const commits = /primary|danger/.test(look);
  return (
    <button
      type="button"
      className={`button ${look}`}
      onClick={({ detail: clicks }) => !(commits && clicks > 1) && onClick()}
      {...rest}
    >
      {Icon && <Icon />}
      {children}
    </button>
  );
}

export function IconButton(props: {
  icon: LucideIcon;
  label: string;
  onClick: () => void;
}): ReactNode {
  return (
    <button
      type="button"
      className="icon-button"
      aria-label={props.label}
      title={props.label}
      onClick={props.onClick}
    >
      <props.icon />
    </button>
  );
}

/** A button that reads as a link, within a sentence. */
export function TextButton(props: {
  look?: string;
  onClick: () => void;
  children: ReactNode;
}): ReactNode {
  return (
    <button type="button" className={`link ${props.look ?? ""}`} onClick={() => props.onClick()}>
      {props.children}
    </button>
  );
}

export function Field({ label, children }: { label: string; children: ReactNode }): ReactNode {
  return (
    <label className="field">
      <span>{label}</span>
      {children}
    </label>
  );
}

export function Check(props: {
  label: string;
  checked: boolean | undefined;
  onChange: (checked: boolean) => void;
}): ReactNode {
  return (
    <label className="row">
      <input
        type="checkbox"
        checked={props.checked ?? false}
        onChange={({ target }) => props.onChange(target.checked)}
      />
      {props.label}
    </label>
  );
}

interface ChoiceProps<Id extends string> {
  label: string;
  options: Partial<Record<Id, string>>;
  chosen: Id;
  onChoose: (id: Id) => void;
}

/** A segmented control for a few short options. */
export function Choice<Id extends string>({
  label,
  options,
  chosen,
  onChoose,
}: ChoiceProps<Id>): ReactNode {
  return (
    <div className="choice" role="group" aria-label={label}>
      {(Object.keys(options) as Id[]).map((id) => (
        <button key={id} type="button" aria-pressed={id === chosen} onClick={() => onChoose(id)}>
          {options[id]}
        </button>
      ))}
    </div>
  );
}

/** A labelled drop-down, for longer options. */
export function Select<Id extends string>({
  label,
  options,
  chosen,
  onChoose,
}: ChoiceProps<Id>): ReactNode {
  return (
    <Field label={label}>
      <select value={chosen} onChange={({ target }) => onChoose(target.value as Id)}>
        {(Object.keys(options) as Id[]).map((id) => (
          <option key={id} value={id}>
            {options[id]}
          </option>
        ))}
      </select>
    </Field>
  );
}
