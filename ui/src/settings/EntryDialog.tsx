// Adds or changes one provider or price. The others stay as the file has them, since what the page
// shows of them may be out of date.

import type { UseMutationResult } from "@tanstack/react-query";
import { type ReactNode, useId } from "react";
import { Failure, failureOf, send } from "../api/client";
import { useChange } from "../api/queries";
import { apiPath } from "../api/routes";
import type { ConfigSection, JsonValue } from "../api/types";
import { Sentence } from "../components/basics";
import { Button, Field } from "../components/controls";
import { Dialog } from "../components/Dialog";
import { Problem } from "../components/Loaded";
import { useKept } from "../lib/kept";
import { capitalized } from "../lib/format";

/** Each box's text, by its key. The entry's own name is under `name`. */
export type Typed = Partial<Record<string, string>>;

export interface Box {
  key: string;
  label: string;
  placeholder?: string;
  /** Makes it a drop-down. */
  options?: Record<string, string>;
  isHalf?: boolean;
}

interface Props {
  section: ConfigSection;
  title: string;
  boxes: Box[];
  /** With a name, that entry is changed. Without one, a new entry is added. */
  start: Typed;
  /** It throws a `Failure` that names the box, for text that cannot be sent. */
  entryOf: (typed: Typed) => JsonValue;
  onClose: () => void;
}

export function EntryDialog({ section, title, boxes, start, entryOf, onClose }: Props): ReactNode {
  const form = useId();
  const isNew = start.name === undefined;
  const [typed, keep] = useKept(`${section} ${JSON.stringify(start)}`, start);
  const save = useChange(
    async (replace: boolean) => {
      const name = typed.name?.trim();
      if (!name) throw new Failure("It needs a name.", "usage", null, "name");
      return send("PUT", apiPath("/config/{section}/{name}", section, name), {
        query: { replace },
        body: entryOf(typed),
      });
    },
    () => {
      keep(start);
      onClose();
    },
  );
  const { error } = save;
  const isTaken = error instanceof Failure && error.kind === "exists";
  const isAboutBox = failureOf(error, ...boxes.map(({ key }) => key));
  const edit = (key: string, text: string): void => {
    keep({ ...typed, [key]: text });
    save.reset();
  };
  const action = (
    <button type="submit" form={form} className="button primary" disabled={save.isPending}>
      Save
    </button>
  );
  return (
    <Dialog title={title} action={action} onClose={onClose}>
      <form
        id={form}
        className="entry-form"
        onSubmit={(event) => {
          event.preventDefault();
          save.mutate(!isNew);
        }}
      >
        {boxes
          .filter(({ key }) => isNew || key !== "name")
          .map(({ key, label, placeholder, options, isHalf }, position) => (
            <div key={key} className={isHalf ? "half" : undefined}>
              <Field label={label}>
                {options ? (
                  <select value={typed[key]} onChange={({ target }) => edit(key, target.value)}>
                    {Object.entries(options).map(([value, name]) => (
                      <option key={value} value={value}>
                        {name}
                      </option>
                    ))}
                  </select>
                ) : (
                  <input
                    data-first-focus={position === 0 || undefined}
                    aria-invalid={failureOf(error, key) !== null}
                    placeholder={placeholder}
                    spellCheck={false}
                    value={typed[key] ?? ""}
                    onChange={({ target }) => edit(key, target.value)}
                  />
                )}
              </Field>
              <Problem error={failureOf(error, key)} small />
            </div>
          ))}
        {isTaken ? (
          <p className="note bad row" role="alert">
            <span className="grow">
              <Sentence of={`${capitalized(error.message)}.`} />
            </span>
            <Button look="compact danger" onClick={() => save.mutate(true)}>
              Replace it
            </Button>
          </p>
        ) : (
          <Problem error={isAboutBox ? null : error} />
        )}
      </form>
    </Dialog>
  );
}

export function useRemoveEntry(section: ConfigSection): UseMutationResult<unknown, Error, string> {
  return useChange((name: string) =>
    send("DELETE", apiPath("/config/{section}/{name}", section, name)),
  );
}
