// Small choices about the view that outlast a launch.

import { useSyncExternalStore } from "react";

const listeners = new Set<() => void>();

// Cached, because every render reads these and reading a cookie blocks on another process.
let cookies: string | undefined;

// Cookies, because local storage is kept per port and the port changes with each launch.
export function preference(name: string): string | undefined {
  cookies ??= document.cookie;
  return new RegExp(`(?:^|; )loopscope-${name}=(\\w+)`).exec(cookies)?.[1];
}

export function setPreference(name: string, value: string): void {
  document.cookie = `loopscope-${name}=${value}; path=/; max-age=31536000; samesite=strict`;
  cookies = undefined;
  listeners.forEach((listener) => listener());
}

export function onPreference(listener: () => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

export function usePreference(name: string): string | undefined {
  return useSyncExternalStore(
    onPreference,
    () => preference(name),
    () => undefined,
  );
}

export function useSwitch(name: string, initial: boolean): [boolean, () => void] {
  const chosen = usePreference(name);
  const on = chosen === undefined ? initial : chosen === "on";
  return [on, () => setPreference(name, on ? "off" : "on")];
}
