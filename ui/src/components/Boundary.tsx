import type { ReactNode } from "react";
import { ErrorBoundary, type FallbackProps, getErrorMessage } from "react-error-boundary";

interface Props {
  /** When this changes, the view is rendered again. */
  resetOn: unknown;
  children: ReactNode;
}

/** An error boundary, so that a view that throws on an unusual trace does not blank the page. */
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
