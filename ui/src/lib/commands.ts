// What the user can do right now. One list feeds the keyboard, the palette and the help.

import { useEffect, useLayoutEffect, useRef } from "react";

export interface Command {
  title: string;
  /** Values of `KeyboardEvent.key`. They are ignored while the user types or a dialog is open. */
  keys?: string[];
  run: () => void;
}

interface Group {
  name: string;
  read: () => Command[];
}

type Grouped = [name: string, commands: Command[]][];

const groups = new Set<Group>();

/** Offers commands for as long as the calling view is shown. False entries are left out. */
export function useCommands(name: string, commands: (Command | false)[]): void {
  const latest = useRef(commands);
  useLayoutEffect(() => void (latest.current = commands));
  useEffect(() => {
    const group = { name, read: () => latest.current.filter((command) => command !== false) };
    groups.add(group);
    return () => void groups.delete(group);
  }, [name]);
}

export const EVERYWHERE = "Everywhere";

/** The commands by group. The current view's groups come first, largest first, and win a shared key. */
export function currentCommands(): Grouped {
  const byName = new Map<string, Command[]>();
  for (const group of groups)
    byName.set(group.name, [...(byName.get(group.name) ?? []), ...group.read()]);
  const rank = ([name, commands]: Grouped[number]): number =>
    name === EVERYWHERE ? -1 : commands.length;
  return [...byName].sort((a, b) => rank(b) - rank(a));
}

/** The commands that pass `test`, without the groups that this leaves empty. */
export function filterCommands(groups: Grouped, test: (command: Command) => boolean): Grouped {
  return groups
    .map(([name, commands]): Grouped[number] => [name, commands.filter(test)])
    .filter(([, commands]) => commands.length > 0);
}

export function runKey(event: KeyboardEvent): void {
  if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
  const target = event.target as Element;
  if (target.matches("input:not([type=checkbox]), textarea, select, [role=separator]")) return;
  const presses = event.key === "Enter" || event.key === " ";
  if (presses && target.matches("button, a, summary, input")) return;
  if (document.querySelector("dialog[open]")) return;
  const command = currentCommands()
    .flatMap(([, commands]) => commands)
    .find(({ keys }) => keys?.includes(event.key));
  if (!command) return;
  event.preventDefault();
  command.run();
}
