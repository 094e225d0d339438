import { Content, List, Root, Trigger } from "@radix-ui/react-tabs";
import type { ReactNode } from "react";

interface Props {
  label: string;
  tabs: readonly { id: string; label: string }[];
  selected: string;
  onSelect: (id: string) => void;
  /** The selected tab's content, which scrolls. */
  children: ReactNode;
}

export function Tabs({ label, tabs, selected, onSelect, children }: Props): ReactNode {
  return (
    <Root className="pane" value={selected} onValueChange={onSelect}>
      <List className="tabs" aria-label={label}>
        {tabs.map(({ id, label }) => (
          <Trigger key={id} value={id}>
            {label}
          </Trigger>
        ))}
      </List>
      <Content key={selected} value={selected} className="scroll">
        {children}
      </Content>
    </Root>
  );
}
