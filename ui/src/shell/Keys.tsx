import type { ReactNode } from "react";

export function Keys({ keys }: { keys?: string[] }): ReactNode {
  return (
    <span className="keys">
      {keys?.map((key) => (
        <kbd key={key}>{keyName(key)}</kbd>
      ))}
    </span>
  );
}

const KEY_NAMES: Record<string, string> = {
  ArrowLeft: "←",
  ArrowRight: "→",
  ArrowUp: "↑",
  ArrowDown: "↓",
  " ": "Space",
  Escape: "Esc",
};

function keyName(key: string): string {
  return KEY_NAMES[key] ?? (/^[A-Z]$/.test(key) ? `Shift ${key}` : key);
}
