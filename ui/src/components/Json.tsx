import { type ReactNode, useState } from "react";
import { plural } from "../lib/format";
import { TextButton } from "./controls";
import { Text } from "./Text";

const OPEN_DEPTH = 3;
const PAGE = 50;

/** Tools often return JSON inside a string, which reads better as a tree. */
export function unwrapped(value: unknown): unknown {
  // Parsing would round an integer this long, such as an id, so such text is shown as written.
  if (typeof value !== "string" || !/^\s*[[{]/.test(value) || /[:,[]\s*-?\d{16}/.test(value))
    return value;
  try {
    return JSON.parse(value);
  } catch {
    return value;
  }
}

export function Json({ value }: { value: unknown }): ReactNode {
  const root = unwrapped(value);
  return (
    <div className="json">
      {typeof root === "string" && root ? (
        <Text text={root} />
      ) : isBranch(root) ? (
        <Children of={root} depth={0} />
      ) : (
        <Leaf value={root} />
      )}
    </div>
  );
}

function isBranch(value: unknown): value is object {
  return typeof value === "object" && value !== null && Object.keys(value).length > 0;
}

function Leaf({ value }: { value: unknown }): ReactNode {
  if (typeof value !== "string" || value === "")
    return <span className="literal">{JSON.stringify(value)}</span>;
  return (
    <span className={value.includes("\n") ? "block" : undefined}>
      <Text text={value} />
    </span>
  );
}

function Children({ of, depth }: { of: object; depth: number }): ReactNode {
  const [limit, setLimit] = useState(PAGE);
  const entries = Object.entries(of);
  return (
    <>
      {entries.slice(0, limit).map(([name, value]) => (
        <Entry key={name} name={name} value={value} depth={depth + 1} />
      ))}
      {entries.length > limit && (
        <TextButton onClick={() => setLimit(limit * 4)}>… {entries.length - limit} more</TextButton>
      )}
    </>
  );
}

function Entry({ name, value, depth }: { name: string; value: unknown; depth: number }): ReactNode {
  const [open, setOpen] = useState(depth < OPEN_DEPTH);
  if (!isBranch(value))
    return (
      <div>
        <span className="key">{name}: </span>
        <Leaf value={value} />
      </div>
    );
  return (
    <div>
      <button type="button" className="key" aria-expanded={open} onClick={() => setOpen(!open)}>
        {open ? "▾" : "▸"} {name}
        {!open && ` (${plural(Object.keys(value).length, Array.isArray(value) ? "item" : "key")})`}
      </button>
      {open && (
        <div className="children">
          <Children of={value} depth={depth} />
        </div>
      )}
    </div>
  );
}
