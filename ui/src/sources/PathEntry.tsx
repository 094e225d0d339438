import type { ReactNode } from "react";
import { InlineForm } from "../components/InlineForm";
import { useKept } from "../lib/kept";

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
  const [typed, setTyped] = useKept(`path of ${of}`, "");
  return (
    <InlineForm {...entry} onSubmit={({ path = "" }) => onSubmit(path).then(() => setTyped(""))}>
      <input
        name="path"
        required
        value={typed}
        onChange={({ target }) => setTyped(target.value)}
        aria-label={`The path of ${of}`}
        placeholder={`The full path of ${of}`}
      />
      {children}
    </InlineForm>
  );
}
