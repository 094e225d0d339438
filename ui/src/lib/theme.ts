// Light or dark: the system's choice until the user makes one.

import { useSyncExternalStore } from "react";
import { onPreference, preference, setPreference } from "./preference";

export type Theme = "light" | "dark";

const systemQuery = matchMedia("(prefers-color-scheme: dark)");
// Read once: Chromium drops a change's event if `matches` is read before the event is due.
let systemDark = systemQuery.matches;
systemQuery.addEventListener("change", (event) => (systemDark = event.matches));

function current(): Theme {
  const chosen = preference("theme");
  return chosen === "light" || chosen === "dark" ? chosen : systemDark ? "dark" : "light";
}

function subscribe(listener: () => void): () => void {
  const stop = onPreference(listener);
  systemQuery.addEventListener("change", listener);
  return () => {
    stop();
    systemQuery.removeEventListener("change", listener);
  };
}

export function followTheme(): void {
  const apply = (): void => void (document.documentElement.dataset.theme = current());
  subscribe(apply);
  apply();
}

export function toggleTheme(): void {
  setPreference("theme", current() === "dark" ? "light" : "dark");
}

export function useTheme(): Theme {
  return useSyncExternalStore(subscribe, current);
}
