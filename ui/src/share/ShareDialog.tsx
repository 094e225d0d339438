import { type ReactNode, useState } from "react";
import { useChange } from "../api/queries";
import { Button, Check, Field } from "../components/controls";
import { Dialog } from "../components/Dialog";
import { Problem } from "../components/Loaded";
import { desktop, onDesktop, type Saved, saveFile } from "../lib/host";
import { toast } from "../lib/toasts";
import type { Offer } from "./offers";

export interface Shared {
  /** What is shared, for the dialog's title. */
  subject: string;
  /** The middle of the file's name. */
  name: string;
  offers: Offer[];
}

export function ShareDialog({
  subject,
  name,
  offers,
  onClose,
}: Shared & { onClose: () => void }): ReactNode {
  const [suffix, setSuffix] = useState<string>();
  const [hidesSecrets, setHidesSecrets] = useState(true);
  const [hidesAddresses, setHidesAddresses] = useState(true);
  const offer = offers.find((offer) => offer.suffix === suffix) ?? offers[0];
  const save = useChange(async () => {
    if (!offer) return;
    const redact = hidesSecrets && (hidesAddresses || undefined);
    const file = await offer.file(redact);
    const fileName = `loopscope-${name.replace(/[^\w-]/g, "_").slice(0, 60)}${offer.suffix}`;
    if (desktop) onDesktop("saved", (saved) => report(saved, fileName), { once: true });
    else toast(`Saving ${fileName} with your downloads.`);
    saveFile(file, fileName);
  }, onClose);
  const action = (
    <Button look="primary" disabled={save.isPending} onClick={save.mutate}>
      Save
    </Button>
  );
  return (
    <Dialog title={`Share ${subject}`} action={action} onClose={onClose}>
      <div className="stack">
        <Field label="What to save">
          <select
            data-first-focus
            value={offer?.suffix}
            onChange={({ target }) => setSuffix(target.value)}
          >
            {offers.map(({ label, suffix }) => (
              <option key={suffix} value={suffix}>
                {label}
              </option>
            ))}
          </select>
        </Field>
        <Check label="Hide keys and passwords" checked={hidesSecrets} onChange={setHidesSecrets} />
        {hidesSecrets && (
          <Check
            label="Hide e-mail addresses too"
            checked={hidesAddresses}
            onChange={setHidesAddresses}
          />
        )}
        <p className="muted">
          {hidesSecrets
            ? "Names and other private text stay, so read what you share."
            : "The file will hold every key and password that these runs do."}
        </p>
        <Problem error={save.error} />
      </div>
    </Dialog>
  );
}

/** A browser lists its downloads itself, and the window does not. */
function report({ success, path }: Saved, name: string): void {
  const failure = `The file ${name} could not be saved. Check that your downloads folder exists and has room.`;
  toast(
    success ? (
      `Saved ${path ?? `${name} with your downloads`}`
    ) : (
      <Problem error={new Error(failure)} />
    ),
    { stay: true },
  );
}
