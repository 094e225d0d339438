// Toasts: short notifications that belong to no view.

import { type ReactNode, useSyncExternalStore } from "react";

export interface Toast {
  id: number;
  content: ReactNode;
}

const SHOWN_MS = 5000;

let toasts: Toast[] = [];
let lastId = 0;
const listeners = new Set<() => void>();

function show(next: Toast[]): void {
  toasts = next;
  listeners.forEach((listener) => listener());
}

export function dismiss(id: number): void {
  show(toasts.filter((toast) => toast.id !== id));
}

/** Changes what a toast says, unless it has gone. */
export function retell(id: number, content: ReactNode): void {
  show(toasts.map((toast) => (toast.id === id ? { id, content } : toast)));
}

/** Shows `content` for a moment, or with `stay` until it is dismissed. */
export function toast(content: ReactNode, { stay = false } = {}): number {
  const id = ++lastId;
  show([...toasts, { id, content }]);
  if (!stay) setTimeout(() => dismiss(id), SHOWN_MS);
  return id;
}

function subscribe(listener: () => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

export function useToasts(): Toast[] {
  return useSyncExternalStore(subscribe, () => toasts);
}
