import type { ReactNode } from "react";

/** A row of the comparison: a title, and a cell for each run. */
export function Side({
  title,
  className = "",
  children,
}: {
  title: ReactNode;
  className?: string;
  children: ReactNode;
}): ReactNode {
  return (
    <div className={`side ${className}`}>
      <div className="side-title">{title}</div>
      <div className="sides">{children}</div>
    </div>
  );
}
