import { Command } from "cmdk";
import { type ReactNode, useState } from "react";
import { useLocation } from "wouter";
import { useApi } from "../api/queries";
import { useModal } from "../components/Dialog";
import { currentCommands, filterCommands } from "../lib/commands";
import { useSettled } from "../lib/hooks";
import { runAddress, searchAddress } from "../lib/route";
import { StatusIcon } from "../runs/Status";
import { Keys } from "./Keys";

/** Finds a command or a run by name, or passes the words on to the search. */
export function Palette({ onClose }: { onClose: () => void }): ReactNode {
  const dialog = useModal();
  const [, navigate] = useLocation();
  const [groups] = useState(currentCommands);
  const [typed, setTyped] = useState("");
  const text = typed.trim();
  const runs =
    useApi(text ? "/runs" : null, { q: useSettled(text, 100), limit: 6 }).data?.rows ?? [];
  const matches = (title: string): boolean =>
    text
      .toLowerCase()
      .split(/\s+/)
      .every((word) => title.toLowerCase().includes(word));
  const choose = (action: () => void) => (): void => {
    dialog.current?.close();
    onClose();
    action();
  };

  return (
    <dialog ref={dialog} className="palette" aria-label="Commands" closedby="any" onClose={onClose}>
      <Command label="A command, a run's name or words to search for" shouldFilter={false} loop>
        <Command.Input
          data-first-focus
          placeholder="A command, a run's name or words to search for"
          value={typed}
          onValueChange={setTyped}
        />
        <Command.List>
          {filterCommands(groups, ({ title }) => matches(title)).map(([name, commands]) => (
            <Command.Group key={name} heading={name}>
              {commands.map(({ title, keys, run }) => (
                <Command.Item key={title} value={title} onSelect={choose(run)}>
                  <span className="grow">{title}</span>
                  <Keys keys={keys} />
                </Command.Item>
              ))}
            </Command.Group>
          ))}
          {runs.length > 0 && (
            <Command.Group heading="Runs">
              {runs.map((run) => (
                <Command.Item
                  key={run.id}
                  value={`run ${run.id}`}
                  onSelect={choose(() => navigate(runAddress(run.id)))}
                >
                  <StatusIcon status={run.status} />
                  <span className="clip">{run.name}</span>
                </Command.Item>
              ))}
            </Command.Group>
          )}
          {text && (
            <Command.Item value="search" onSelect={choose(() => navigate(searchAddress(text)))}>
              Search all runs for “{text}”
            </Command.Item>
          )}
        </Command.List>
      </Command>
    </dialog>
  );
}
