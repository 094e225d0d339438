import { Share } from "lucide-react";
import { type ReactNode, useState } from "react";
import { IconButton } from "../components/controls";
import { useCommands } from "../lib/commands";
import { plural } from "../lib/format";
import { runOffers } from "./offers";
import { type Shared, ShareDialog } from "./ShareDialog";

export function ShareButton({ runs }: { runs: string[] }): ReactNode {
  return (
    <SaveButton
      title="Save a report or an export…"
      subject={plural(runs.length, "run")}
      name={runs.length === 1 ? String(runs[0]) : `${runs.length}-runs`}
      offers={runOffers(runs)}
    />
  );
}

export function SaveButton({
  title = "Save a report…",
  ...shared
}: Shared & { title?: string }): ReactNode {
  const [isOpen, setOpen] = useState(false);
  useCommands("Share", [{ title, run: () => setOpen(true) }]);
  return (
    <>
      <IconButton icon={Share} label={title} onClick={() => setOpen(true)} />
      {isOpen && <ShareDialog {...shared} onClose={() => setOpen(false)} />}
    </>
  );
}
