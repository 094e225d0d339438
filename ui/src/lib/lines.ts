// Making the most of one line.

/** Arguments without JSON's braces, quotes and escapes, which would fill a line. They may be cut short. */
export function unpunctuated(json: string): string {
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

const WIDE = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\u3000-\u303f\uff00-\uff60]/gu;

/** About how many Latin letters a text is wide. */
export function lettersWide(text: string): number {
  return Array.from(text).length + (text.match(WIDE)?.length ?? 0);
}

export function cutTo(letters: number, text: string): string {
  if (lettersWide(text) <= letters) return text;
  const kept = Array.from(text).slice(0, letters);
  while (lettersWide(kept.join("")) >= letters) kept.pop();
  return `${kept.join("")}…`;
}
