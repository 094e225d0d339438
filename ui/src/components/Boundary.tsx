import type { ReactNode } from "react";
import { ErrorBoundary, type FallbackProps, getErrorMessage } from "react-error-boundary";

interface Props {
  /** A change of this tries again. */
  resetOn: unknown;
  children: ReactNode;
}

/** Keeps a view that fails to draw, on a trace of an unforeseen shape, from taking the page with it. */
export function Boundary({ resetOn, children }: Props): ReactNode {
  return (
    <ErrorBoundary resetKeys={[resetOn]} FallbackComponent={Failed}>
      {children}
    </ErrorBoundary>
  );
}

function Failed({ error }: FallbackProps): ReactNode {
  return (
    <p className="empty" role="alert">
      This view could not be drawn: {getErrorMessage(error)}. Your runs are safe. Go elsewhere, or
      reload the page.
    </p>
  );
}
