import { type ReactNode, useEffect, useRef } from "react";
import { Group, Panel, Separator, usePanelRef } from "react-resizable-panels";

interface Props {
  label: string;
  orientation: "horizontal" | "vertical";
  /** The first part's size until the user moves the divider: pixels, or a percentage such as "60%". */
  size: number | string;
  /** The pixels that the second part needs, if that is more than usual. */
  leastSecond?: number;
  children: [ReactNode, ReactNode];
}

/** Two parts with a divider that the mouse or the arrow keys move. */
export function Split({ label, orientation, size, leastSecond, children }: Props): ReactNode {
  const least = orientation === "horizontal" ? 280 : 90;
  const first = usePanelRef();
  const followed = useRef<Props["size"] | null>(size);
  useEffect(() => {
    if (followed.current === null || followed.current === size) return;
    followed.current = size;
    first.current?.resize(size);
  }, [first, size]);
  return (
    <Group
      orientation={orientation}
      className="split"
      onLayoutChanged={(_, { isUserInteraction }) => {
        if (isUserInteraction) followed.current = null;
      }}
    >
      <Panel
        panelRef={first}
        defaultSize={size}
        minSize={least}
        groupResizeBehavior={typeof size === "number" ? "preserve-pixel-size" : undefined}
      >
        <div className="pane">{children[0]}</div>
      </Panel>
      <Separator className={`divider ${orientation}`} aria-label={label} />
      <Panel minSize={leastSecond ?? least}>
        <div className="pane">{children[1]}</div>
      </Panel>
    </Group>
  );
}
