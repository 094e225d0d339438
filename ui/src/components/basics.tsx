// The small parts that show something and take no input.

import { Fragment, type ReactNode } from "react";
import { withoutCommandLine } from "../lib/format";

export type Tone = "neutral" | "good" | "bad" | "warn" | "accent";

export function Badge(props: { tone?: Tone; title?: string; children: ReactNode }): ReactNode {
  return (
    <span className={`badge ${props.tone ?? ""}`} title={props.title}>
      {props.children}
    </span>
  );
}

export function Swatch({ color }: { color: string }): ReactNode {
  return <span className="swatch" style={{ background: `var(${color})` }} />;
}

export function Card({ title, children }: { title: ReactNode; children: ReactNode }): ReactNode {
  return (
    <div className="card">
      <header className="row">{title}</header>
      <div className="body stack tight">{children}</div>
    </div>
  );
}

export function Section({ title, children }: { title: string; children: ReactNode }): ReactNode {
  return (
    <section className="stack tight">
      <h3>{title}</h3>
      {children}
    </section>
  );
}

/** Names and values. A name without a value is left out. */
export function Facts({ of }: { of: Record<string, ReactNode> }): ReactNode {
  const known = Object.entries(of).filter(
    ([, value]) => value != null && value !== false && value !== "",
  );
  if (known.length === 0) return null;
  return (
    <dl className="facts">
      {known.map(([name, value]) => (
        <Fragment key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </Fragment>
      ))}
    </dl>
  );
}

export function Empty({ children }: { children: ReactNode }): ReactNode {
  return <p className="empty">{children}</p>;
}

/** A sentence from the studio, in which backticks mark names. */
export function Sentence({ of }: { of: string }): ReactNode {
  return of
    .split(/`([^`]+)`/)
    .map((part, position) => (position % 2 === 1 ? <code key={position}>{part}</code> : part));
}

export function Caveats({ of }: { of: string[] }): ReactNode {
  return (
    of.length > 0 && (
      <ul className="caveats small muted">
        {of.map((caveat) => (
          <li key={caveat}>
            <Sentence of={withoutCommandLine(caveat)} />
          </li>
        ))}
      </ul>
    )
  );
}
