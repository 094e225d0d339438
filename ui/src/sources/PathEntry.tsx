import type { ReactNode } from "react";
import { InlineForm } from "../components/InlineForm";
interface Props {
  label: string;
  submit: string;
  /** What the path leads to. */
  of: string;
  busy?: boolean;
  onSubmit: (path: string) => Promise<unknown>;
  children?: ReactNode;
}

export function PathEntry({ of, onSubmit, children, ...entry }: Props): ReactNode {
  return (
    <InlineForm {...entry} onSubmit={({ path = "" }) => onSubmit(path)}>
      <input
        name="path"
        required
        aria-label={`The path of ${of}`}
        placeholder={`The full path of ${of}`}
      />
      {children}
    </InlineForm>
  );
}
