import { expect, test } from "vitest";
import { truncate, withoutJsonSyntax, withShortPaths } from "./lines";

test("arguments lose their punctuation, even when they are cut short", () => {
  expect(withoutJsonSyntax('{"path":"a.py","line":3,"text":"one\\ntw')).toBe(
    "path: a.py, line: 3, text: one tw",
  );
});

test("a deep path keeps its file's name, while addresses and short paths stay whole", () => {
  expect(withShortPaths("cat /home/ann/work/app/src/main.py")).toBe("cat …/src/main.py");
  for (const text of ["/etc/ssh/config", "https://example.com/a/b/c/d/e/f", "a/b/c/d/e/f"])
    expect(withShortPaths(text)).toBe(text);
});

test("a Chinese name is cut to the same width as a Latin one", () => {
  expect(
    ["reviewer", "senior reviewer", "后端开发工程师", "🚀🚀🚀🚀🚀"].map((name) =>
      truncate(9, name),
    ),
  ).toEqual(["reviewer", "senior r…", "后端开发…", "🚀🚀🚀🚀…"]);
});
