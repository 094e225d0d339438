// Files and folders that a browser hands over by content, since it tells no paths.

import { send } from "../api/client";
import type { Imported } from "../api/types";
import { dayOf } from "../runs/days";

export interface Upload {
  /** With the folders above it, from the one that was dropped or chosen. */
  name: string;
  file: File;
}

export function uploadOf(file: File): Upload {
  return { name: file.webkitRelativePath || file.name, file };
}

/** Every file in what was dropped. It must be called during the drop, which empties `items` after. */
export async function dropped(items: DataTransferItemList): Promise<Upload[]> {
  const read = [...items].map((item) => {
    const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
    return entry?.isDirectory ? filesIn(entry) : file ? [uploadOf(file)] : [];
  });
  return (await Promise.all(read)).flat();
}

async function filesIn(entry: FileSystemEntry): Promise<Upload[]> {
  if (entry.isFile) {
    const file = await new Promise<File>((done, fail) =>
      (entry as FileSystemFileEntry).file(done, fail),
    );
    return [{ name: entry.fullPath.slice(1), file }];
  }
  const reader = (entry as FileSystemDirectoryEntry).createReader();
  const all: Upload[][] = [];
  // A folder is listed a hundred entries at a time.
  for (;;) {
    const some = await new Promise<FileSystemEntry[]>((done, fail) =>
      reader.readEntries(done, fail),
    );
    if (some.length === 0) return all.flat();
    all.push(...(await Promise.all(some.map(filesIn))));
  }
}

/** Imports them as one batch. One file that cannot be read does not stop the others. */
export async function upload(
  given: Upload[],
  onProgress: (done: number, all: number) => void,
): Promise<Imported> {
  const uploads = given
    .filter(({ name }) => !name.includes("/."))
    .sort((a, b) => a.name.localeCompare(b.name));
  const batch = await batchOf(uploads);
  const [runs, problems] = [new Set<string>(), [] as Imported["problems"]];
  for (const [done, { name, file }] of uploads.entries()) {
    onProgress(done, uploads.length);
    try {
      const report = await send("POST", "/import/upload", { query: { name, batch }, body: file });
      report.runs.forEach((run) => runs.add(run));
      problems.push(...report.problems);
    } catch (error) {
      problems.push({ path: name, line: null, message: (error as Error).message });
    }
  }
  return { runs: [...runs], problems };
}

/** A name for their batch, unless the studio's own will do: that of the one file or folder. */
async function batchOf(uploads: Upload[]): Promise<string | undefined> {
  const [top, ...others] = new Set(uploads.map(({ name }) => name.split("/")[0]));
  if (others.length === 0 && uploads.length <= 1) return undefined;
  const wanted = others.length > 0 ? `opened ${dayOf(new Date().toISOString())}` : String(top);
  // Two nights' folders are often both called `results`, and must not become one batch.
  const { batches } = (await send("GET", "/runs", { query: { limit: 0 } })).facets;
  let name = wanted;
  for (let number = 2; batches.includes(name); number++) name = `${wanted} (${number})`;
  return name === top ? undefined : name;
}
