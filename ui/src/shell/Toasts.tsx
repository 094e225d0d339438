import { X } from "lucide-react";
import type { ReactNode } from "react";
import { IconButton } from "../components/controls";
import { dismiss, useToasts } from "../lib/toasts";

export function Toasts(): ReactNode {
  return (
    <div className="toasts" role="status">
      {useToasts().map(({ id, content }) => (
        <div key={id} className="toast">
          <div className="grow stack tight">{content}</div>
          <IconButton icon={X} label="Dismiss" onClick={() => dismiss(id)} />
        </div>
      ))}
    </div>
  );
}
