import { Share } from "lucide-react";
import { type ReactNode, useState } from "react";
import { IconButton } from "../components/controls";
import { useCommands } from "../lib/commands";
import { ShareDialog } from "./ShareDialog";

const TITLE = "Save a report or an export…";

export function ShareButton({ runs }: { runs: string[] }): ReactNode {
  const [isOpen, setOpen] = useState(false);
  useCommands("Share", [{ title: TITLE, run: () => setOpen(true) }]);
  return (
    <>
      <IconButton icon={Share} label={TITLE} onClick={() => setOpen(true)} />
      {isOpen && <ShareDialog runs={runs} onClose={() => setOpen(false)} />}
    </>
  );
}
