import type { ReactNode } from "react";

interface Props {
  label: string;
  submit: string;
  busy?: boolean;
  /** Gets each named field's text, trimmed. The form empties if the result succeeds. */
  onSubmit: (fields: Record<string, string>) => Promise<unknown>;
  children: ReactNode;
}

/** A one-line form that adds something. The caller shows any error. */
export function InlineForm({ label, submit, busy, onSubmit, children }: Props): ReactNode {
  return (
    <form
      className="row entry"
      aria-label={label}
      onSubmit={(event) => {
        event.preventDefault();
        const form = event.currentTarget;
        const fields = [...new FormData(form)].map(([name, value]) => [name, String(value).trim()]);
        onSubmit(Object.fromEntries(fields)).then(
          () => form.reset(),
          () => {},
        );
      }}
    >
      {children}
      <button type="submit" className="button" disabled={busy}>
        {submit}
      </button>
    </form>
  );
}
