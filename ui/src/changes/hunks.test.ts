import { expect, test } from "vitest";
import { hunkLines } from "./hunks";

test("a removed SQL comment is not taken for a file's header", () => {
  expect(hunkLines("@@ -1,2 +1,2 @@\n--- old\n+++ new\n same\n")).toEqual([
    { change: "heading", text: "@@ -1,2 +1,2 @@" },
    { change: "removed", text: "-- old" },
    { change: "added", text: "++ new" },
    { change: "same", text: "same" },
  ]);
});
