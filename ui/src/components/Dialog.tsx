import { X } from "lucide-react";
import { type ReactNode, type RefObject, useLayoutEffect, useRef } from "react";
import { Button, IconButton } from "./controls";

interface Props {
  title: string;
  wide?: boolean;
  /** The primary button. A Cancel button is added beside it. */
  action?: ReactNode;
  /** What to know before pressing it. */
  note?: string;
  onClose: () => void;
  children: ReactNode;
}

export function Dialog({ title, wide, action, note, onClose, children }: Props): ReactNode {
  const dialog = useModal();
  return (
    <dialog ref={dialog} className={wide ? "wide" : undefined} aria-label={title} onClose={onClose}>
      <header className="row">
        <h2 className="grow clip">{title}</h2>
        <IconButton icon={X} label="Close" onClick={() => dialog.current?.close()} />
      </header>
      <div className="scroll padded">{children}</div>
      {action && (
        <footer className="row">
          <span className="grow muted">{note}</span>
          <Button onClick={() => dialog.current?.close()}>Cancel</Button>
          {action}
        </footer>
      )}
    </dialog>
  );
}

/** Opens the browser's modal dialog, which traps the focus, returns it, and closes on Escape. */
export function useModal(): RefObject<HTMLDialogElement | null> {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    if (!dialog.current?.open) dialog.current?.showModal();
    dialog.current?.querySelector<HTMLElement>("[data-first-focus]")?.focus();
  }, []);
  return dialog;
}
