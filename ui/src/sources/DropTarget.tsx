import { type ReactNode, useEffect, useEffectEvent, useState } from "react";
import { type Drag, onDesktop } from "../lib/host";
import { toast } from "../lib/toasts";
import { dropped } from "./upload";
import { useImport } from "./useImport";

/** Takes files dropped anywhere: paths from the desktop window, contents from a browser. */
export function DropTarget(): ReactNode {
  const [hovering, setHovering] = useState(false);
  const importer = useImport();
  const onPaths = useEffectEvent((drag: Drag) => {
    setHovering(drag.hovering);
    importer.paths(drag.dropped);
  });
  const onFiles = useEffectEvent((event: DragEvent) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    setHovering(
      event.type === "dragover" || (event.type === "dragleave" && event.relatedTarget !== null),
    );
    if (event.type !== "drop") return;
    dropped(event.dataTransfer.items).then(importer.uploads, (error: Error) =>
      toast(`What was dropped cannot be read: ${error.message}`, { stay: true }),
    );
  });
  useEffect(() => {
    const stop = new AbortController();
    for (const type of ["dragover", "dragleave", "drop"] as const) {
      addEventListener(type, (event) => onFiles(event), { signal: stop.signal });
    }
    onDesktop("drag", (drag) => onPaths(drag), { signal: stop.signal });
    return () => stop.abort();
  }, []);
  return hovering && <div className="drop-target">Drop traces, or a folder of them</div>;
}
