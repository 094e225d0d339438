// What the desktop window adds to a browser: the paths of files. Its side is in src-tauri/src.

interface DesktopWindow {
  choosePaths: (folders: boolean) => Promise<string[]>;
}

export interface Drag {
  hovering: boolean;
  dropped: string[];
}

export const desktop = (globalThis as { loopscopeWindow?: DesktopWindow }).loopscopeWindow;

/** A download's end. macOS does not say where the file is. */
export interface Saved {
  success: boolean;
  path: string | null;
}

interface DesktopEvents {
  drag: Drag;
  saved: Saved;
}

export function onDesktop<Name extends keyof DesktopEvents>(
  name: Name,
  listener: (detail: DesktopEvents[Name]) => void,
  options: AddEventListenerOptions,
): void {
  addEventListener(
    `loopscope-${name}`,
    (event) => listener((event as CustomEvent).detail),
    options,
  );
}

/** With `inFolder`, the user chooses a folder, and every file in it is given. */
export function chooseFiles({ inFolder = false } = {}): Promise<File[]> {
  return new Promise((resolve) => {
    const input = Object.assign(document.createElement("input"), { type: "file", multiple: true });
    input.webkitdirectory = inFolder;
    input.addEventListener("change", () => resolve([...(input.files ?? [])]));
    input.addEventListener("cancel", () => resolve([]));
    input.click();
  });
}

/** Hands a file to the browser, or the window, which puts it with the user's downloads. */
export function saveFile(content: Blob, name: string): void {
  const href = URL.createObjectURL(content);
  Object.assign(document.createElement("a"), { href, download: name }).click();
  // The download reads the address after the click has returned.
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
