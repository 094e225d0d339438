import { type RefObject, useEffect, useEffectEvent, useLayoutEffect, useState } from "react";

/** The value once it has stopped changing. Values are compared as JSON. */
export function useSettled<T>(value: T, millis: number): T {
  const json = JSON.stringify(value);
  const [settled, setSettled] = useState(value);
  const isSettled = json === JSON.stringify(settled);
  const settle = useEffectEvent(() => setSettled(value));
  useEffect(() => {
    if (isSettled) return;
    const timer = setTimeout(() => settle(), millis);
    return () => clearTimeout(timer);
  }, [json, isSettled, millis]);
  return settled;
}

export function useSize(element: RefObject<HTMLElement | null>): { width: number; height: number } {
  const [size, setSize] = useState({ width: 0, height: 0 });
  useLayoutEffect(() => {
    const target = element.current;
    if (!target) return;
    const measure = (): void => {
      const { clientWidth: width, clientHeight: height } = target;
      setSize((old) => (old.width === width && old.height === height ? old : { width, height }));
    };
    const observer = new ResizeObserver(measure);
    observer.observe(target);
    measure();
    return () => observer.disconnect();
  }, [element]);
  return size;
}

export function useTitle(title: string): void {
  useEffect(() => {
    document.title = `${title} · Loopscope`;
  }, [title]);
}
