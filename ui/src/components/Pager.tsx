import { ChevronLeft, ChevronRight, ChevronsRight } from "lucide-react";
import type { ReactNode } from "react";
import { IconButton } from "./controls";

interface Props {
  offset: number;
  size: number;
  total: number;
  onChange: (offset: number) => void;
}

export function Pager({ offset, size, total, onChange }: Props): ReactNode {
  if (total <= size) return null;
  const last = Math.floor((total - 1) / size) * size;
  return (
    <div className="row small muted">
      <span className="grow number">
        {offset + 1} to {Math.min(offset + size, total)} of {total.toLocaleString("en")}
      </span>
      <IconButton
        icon={ChevronLeft}
        label="Previous page"
        onClick={() => onChange(Math.max(offset - size, 0))}
      />
      <IconButton
        icon={ChevronRight}
        label="Next page"
        onClick={() => onChange(Math.min(offset + size, last))}
      />
      <IconButton icon={ChevronsRight} label="Last page" onClick={() => onChange(last)} />
    </div>
  );
}
