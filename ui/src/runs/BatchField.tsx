import { type ReactNode, useId } from "react";
import { useApi } from "../api/queries";
import { Field } from "../components/controls";

/** A batch's name: one that exists, or a new one. */
export function BatchField(props: { value: string; onChange: (name: string) => void }): ReactNode {
  const list = useId();
  const batches = useApi("/runs", { limit: 0 }).data?.facets.batches;
  return (
    <>
      <Field label="Batch">
        <input
          list={list}
          data-first-focus
          placeholder="None"
          value={props.value}
          onChange={({ target }) => props.onChange(target.value)}
        />
      </Field>
      <datalist id={list}>
        {batches?.map((name) => (
          <option key={name}>{name}</option>
        ))}
      </datalist>
    </>
  );
}
