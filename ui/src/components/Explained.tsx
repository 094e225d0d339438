import {
  useDismiss,
  useFloating,
  useFocus,
  useHover,
  useInteractions,
  useRole,
} from "@floating-ui/react";
import { type ReactNode, useState } from "react";
import { placed } from "./Tooltip";

/** A name with a tooltip on hover or focus. */
export function Explained({ text, children }: { text: ReactNode; children: ReactNode }): ReactNode {
  const [open, onOpenChange] = useState(false);
  const {
    refs: { setReference, setFloating },
    floatingStyles,
    context,
  } = useFloating({ ...placed(4), open, onOpenChange });
  const { getReferenceProps, getFloatingProps } = useInteractions([
    useHover(context),
    useFocus(context),
    useDismiss(context),
    useRole(context, { role: "tooltip" }),
  ]);
  return (
    <>
      <button ref={setReference} type="button" className="explained" {...getReferenceProps()}>
        {children}
      </button>
      {open && (
        <div ref={setFloating} className="tooltip" style={floatingStyles} {...getFloatingProps()}>
          {text}
        </div>
      )}
    </>
  );
}
