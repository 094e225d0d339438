import { type ReactNode, useState } from "react";
import { Section } from "../components/basics";
import { Dialog } from "../components/Dialog";
import { currentCommands, filterCommands } from "../lib/commands";
import { Keys } from "./Keys";

export function Help({ onClose }: { onClose: () => void }): ReactNode {
  const [groups] = useState(currentCommands);
  return (
    <Dialog title="Keys in this view" wide onClose={onClose}>
      <div className="help">
        {filterCommands(groups, ({ keys }) => keys !== undefined).map(([name, commands]) => (
          <Section key={name} title={name}>
            {commands.map(({ title, keys }) => (
              <div key={title} className="row">
                <span className="grow">{title}</span>
                <Keys keys={keys} />
              </div>
            ))}
          </Section>
        ))}
      </div>
    </Dialog>
  );
}
