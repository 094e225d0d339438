// Shortens text so that more of it fits on one line.

import { sum } from "d3-array";
import { eastAsianWidth } from "get-east-asian-width";

/** Arguments without JSON's braces, quotes and escapes, which would fill a line. They may be cut short. */
export function withoutJsonSyntax(json: string): string {
  if (!json.startsWith("{")) return json;
  const bare = (text: string): string =>
    text.replace(/\\(.)/g, (_, sign) => ("nrt".includes(sign) ? " " : sign));
  return json
    .replace(/^\{|\}$/g, "")
    .replace(/(\d|true|false|null),"(?=\w+":)/g, '$1, "')
    .replace(
      /"((?:[^"\\]|\\.)*)(?:"|$)([:,]?)/g,
      (_, text, after) => bare(text) + (after && `${after} `),
    );
}

const DEEP_PATH = /(?<=^|[\s("'=])(?:\/[\w.@+-]+){3,}((?:\/[\w.@+-]+){2})/g;

/** Deep paths by their last two parts, since the start is the same in every line. */
export function withShortPaths(text: string): string {
  return text.replace(DEEP_PATH, "…$1");
}

function characterWidth(character: string): number {
  return eastAsianWidth(character.codePointAt(0) ?? 0);
}

/** The width of a text in Latin letters. A CJK character or an emoji counts as two. */
export function textWidth(text: string): number {
  return sum(text, characterWidth);
}

/** The start of `text`, in at most `width` Latin letters with its ellipsis. */
export function truncate(width: number, text: string): string {
  if (textWidth(text) <= width) return text;
  let used = 0;
  const kept = Array.from(text).filter((character) => (used += characterWidth(character)) < width);
  return `${kept.join("")}…`;
}
