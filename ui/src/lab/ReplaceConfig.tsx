import type { ReactNode } from "react";
import { brakesText, type BrakeValues } from "../brakes/values";
import { Button } from "../components/controls";
import { Dialog } from "../components/Dialog";
import { letterOf } from "./view";

interface Props {
  brakes: unknown;
  configs: BrakeValues[];
  onChoose: (position: number) => void;
  onClose: () => void;
}

/** Asks which configuration gives way, when there is no room for another. */
export function ReplaceConfig({ brakes, configs, onChoose, onClose }: Props): ReactNode {
  return (
    <Dialog title="Replace a configuration?" onClose={onClose}>
      <div className="stack">
        <p className="code mono">{brakesText(brakes)}</p>
        <p>All {configs.length} places are taken. Choose the one that these brakes take.</p>
        {configs.map((config, position) => (
          <div key={position} className="row">
            <code className="grow">{brakesText(config)}</code>
            <Button look="compact" onClick={() => onChoose(position)}>
              Replace {letterOf(position)}
            </Button>
          </div>
        ))}
      </div>
    </Dialog>
  );
}
