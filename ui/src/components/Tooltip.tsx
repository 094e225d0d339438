import {
  autoUpdate,
  flip,
  offset,
  shift,
  useFloating,
  type UseFloatingOptions,
} from "@floating-ui/react";
import { type ReactNode, useLayoutEffect } from "react";

/** Below what it explains by `gap` pixels, unless that would leave the window. */
export function placed(gap: number): UseFloatingOptions {
  return {
    strategy: "fixed",
    placement: "bottom-start",
    middleware: [offset(gap), flip(), shift({ padding: 8 })],
  };
}

/** Beside a point of the window, such as the pointer on a canvas. */
export function Tooltip({
  x,
  y,
  children,
}: {
  x: number;
  y: number;
  children: ReactNode;
}): ReactNode {
  const {
    refs: { setPositionReference, setFloating },
    floatingStyles,
  } = useFloating({ ...placed(16), whileElementsMounted: autoUpdate });
  useLayoutEffect(
    () => setPositionReference({ getBoundingClientRect: () => new DOMRect(x, y) }),
    [setPositionReference, x, y],
  );
  return (
    <div ref={setFloating} role="tooltip" className="tooltip" style={floatingStyles}>
      {children}
    </div>
  );
}
