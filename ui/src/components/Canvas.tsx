import {
  type CanvasHTMLAttributes,
  type ReactNode,
  type RefObject,
  useLayoutEffect,
  useRef,
} from "react";
import { useTheme } from "../lib/theme";

/** A drawing surface in CSS pixels, with the theme's colours by variable name. */
export interface Painter {
  context: CanvasRenderingContext2D;
  color: (variable: string) => string;
}

interface Props extends CanvasHTMLAttributes<HTMLCanvasElement> {
  width: number;
  height: number;
  /** Without a label it is a layer of another canvas, and hidden from screen readers. */
  label?: string;
  draw: (painter: Painter) => void;
  canvas?: RefObject<HTMLCanvasElement | null>;
}

/** Draws whenever `draw`, the size or the theme changes, sharply on any screen. */
export function Canvas({ width, height, label, draw, canvas, ...rest }: Props): ReactNode {
  const own = useRef<HTMLCanvasElement>(null);
  const element = canvas ?? own;
  const scale = devicePixelRatio;
  const theme = useTheme();
  useLayoutEffect(() => {
    const context = element.current?.getContext("2d");
    if (!context || width <= 0) return;
    const style = getComputedStyle(document.documentElement);
    const colors = new Map<string, string>();
    const color = (variable: string): string => {
      if (!colors.has(variable)) colors.set(variable, style.getPropertyValue(variable));
      return colors.get(variable) ?? "";
    };
    context.setTransform(scale, 0, 0, scale, 0, 0);
    context.clearRect(0, 0, width, height);
    context.font = `11px ${color("--font")}`;
    context.textBaseline = "middle";
    draw({ context, color });
  }, [draw, element, width, height, scale, theme]);
  return (
    <canvas
      ref={element}
      role="img"
      aria-label={label}
      aria-hidden={label === undefined}
      width={Math.round(width * scale)}
      height={Math.round(height * scale)}
      style={{ width, height }}
      {...rest}
    />
  );
}
