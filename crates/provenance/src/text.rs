//! Turns a value into plain text, tells its code from its prose, and cuts it into sentences.

use std::borrow::Cow;
use std::ops::Range;

use loopscope_trace::json;
use serde_json::Value;

use crate::markdown::{self, Block};

/// A line with no full stop is cut near this length, so that a sentence is cheap to read again.
const LONGEST_SENTENCE: usize = 500;

/// Arguments that hold a program, a pattern or a search, none of which asserts anything.
const CODE_KEYS: &str = "command cmd commands code script source patch diff pattern regex glob \
    query q sql expression keystrokes old_string old_str selector";
const CONTENT_KEYS: &str = "content contents text file_text new_string new_str new_source";
const DOCUMENT_ENDINGS: [&str; 4] = [".md", ".txt", ".rst", ".markdown"];

#[derive(Clone, Debug, Default)]
pub(crate) struct Text {
    pub body: String,
    /// The stretches that are code, in order.
    code: Vec<Range<usize>>,
}

impl Text {
    /// JSON held in the string is opened, so that its escapes do not hide words.
    pub fn of_str(text: &str) -> Self {
        if text.trim_start().starts_with(['{', '['])
            && let Ok(value) = serde_json::from_str::<Value>(text)
        {
            return Self::flattened("", &value);
        }
        Self { body: text.to_owned(), code: Vec::new() }
    }

    pub fn of_value(value: &Value) -> Self {
        match value {
            Value::String(text) => Self::of_str(text),
            other => Self::flattened("", other),
        }
    }

    /// One `key: value` line for each string and number.
    pub fn flattened(key: &str, value: &Value) -> Self {
        let mut text = Self::default();
        text.add(key, value, names_code_file(key), 0);
        text
    }

    /// A tool's arguments. A bare string is a command.
    pub fn of_args(args: &Value) -> Self {
        let args = json::unwrapped(args);
        Self::flattened(if args.is_string() { "command" } else { "" }, &args)
    }

    fn add(&mut self, key: &str, value: &Value, in_code_file: bool, depth: usize) {
        let opened = if depth < 8 { json::unwrapped(value) } else { Cow::Borrowed(value) };
        match &*opened {
            Value::Null | Value::Bool(_) => {}
            Value::Array(items) => {
                items.iter().for_each(|item| self.add(key, item, in_code_file, depth + 1));
            }
            Value::Object(fields) => {
                let is_file = |(key, value): (&String, &Value)| {
                    (key.contains("path") || key.contains("file"))
                        && value.as_str().is_some_and(names_code_file)
                };
                let in_code_file = in_code_file || fields.iter().any(is_file);
                for (key, item) in fields {
                    self.add(key, item, in_code_file || names_code_file(key), depth + 1);
                }
            }
            leaf => self.add_line(key, &json::display(leaf), in_code_file),
        }
    }

    fn add_line(&mut self, key: &str, value: &str, in_code_file: bool) {
        if value.starts_with("data:") {
            return;
        }
        let body = &mut self.body;
        let start = body.len();
        if !key.is_empty() {
            body.push_str(key);
            body.push_str(": ");
        }
        body.push_str(value);
        body.push('\n');
        let among = |keys: &str| keys.split(' ').any(|known| known == key);
        let is_file_text = in_code_file && (value.contains('\n') || among(CONTENT_KEYS));
        if is_file_text || among(CODE_KEYS) && !writes_document(value) {
            self.code.push(start..body.len());
        }
    }

    /// Visits each sentence with its block. Of a source only the code is told apart, which spares
    /// parsing most of a run's text.
    pub fn for_each_sentence(&self, is_source: bool, mut visit: impl FnMut(Range<usize>, Block)) {
        let mut start = 0;
        let is_parsed = !is_source || markdown::has_fence(&self.body);
        let blocks = if is_parsed { markdown::blocks(&self.body) } else { Vec::new() };
        let mut blocks = blocks.into_iter().peekable();
        let mut code = self.code.iter().peekable();
        for line in self.body.split_inclusive('\n') {
            while code.next_if(|range| range.end <= start).is_some() {}
            while blocks.next_if(|(span, _)| span.end <= start).is_some() {}
            let block = match blocks.peek() {
                _ if code.peek().is_some_and(|it| it.start <= start) => Block::Code,
                Some((span, block)) if span.start < start + line.len() => *block,
                _ => Block::Prose,
            };
            let mut at = 0;
            while at < line.len() {
                let piece = &line[at..at + sentence_length(&line[at..])];
                let from = start + at + piece.len() - piece.trim_start().len();
                if !piece.trim().is_empty() {
                    visit(from..from + piece.trim().len(), block);
                }
                at += piece.len();
            }
            start += line.len();
        }
    }
}

fn names_code_file(name: &str) -> bool {
    name.len() < 300
        && crate::scan::has_file_ending(name)
        && !DOCUMENT_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

/// Whether a shell command redirects text into a document.
fn writes_document(command: &str) -> bool {
    command.split('>').skip(1).filter_map(|rest| rest.split_whitespace().next()).any(|target| {
        DOCUMENT_ENDINGS.iter().any(|ending| target.trim_matches(['"', '\'']).ends_with(ending))
    })
}

fn sentence_length(line: &str) -> usize {
    let bytes = line.as_bytes();
    for (at, &byte) in bytes.iter().enumerate() {
        match byte {
            b'.' | b'!' | b'?'
                if bytes.get(at + 1) == Some(&b' ')
                    && (byte != b'.' || !is_abbreviation(&line[..at])) =>
            {
                return at + 1;
            }
            0xE3 | 0xEF if line[at..].starts_with(['。', '！', '？', '；']) => return at + 3,
            b' ' if at >= LONGEST_SENTENCE => return at + 1,
            _ if at >= 2 * LONGEST_SENTENCE && line.is_char_boundary(at) => return at,
            _ => {}
        }
    }
    line.len()
}

fn is_abbreviation(before: &str) -> bool {
    let word = before.rsplit([' ', '(']).next().unwrap_or(before);
    let is_list_number = before.trim_start().len() <= 2;
    is_list_number
        || word.len() == 1 && word.as_bytes()[0].is_ascii_uppercase()
        || matches!(word, "e.g" | "i.e" | "Mr" | "Mrs" | "Ms" | "Dr" | "St" | "No" | "vs" | "Prof")
        || word.len() <= 4 && crate::dates::month(word).is_some() && word != "May"
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn sentences(text: &Text) -> Vec<(String, Block)> {
        let mut all = Vec::new();
        text.for_each_sentence(false, |span, block| all.push((text.body[span].to_string(), block)));
        all
    }

    #[test]
    fn cuts_at_full_stops_but_not_abbreviations() {
        let text = Text::of_str("1. Ask Dr. Wu. It costs $3.50! 好的。再见");
        let cut: Vec<_> = sentences(&text).into_iter().map(|(text, _)| text).collect();
        assert_eq!(cut, ["1. Ask Dr. Wu.", "It costs $3.50!", "好的。", "再见"]);
    }

    #[test]
    fn code_is_what_markdown_fences() {
        let text = "Run:\n~~~sh\nls\n~~~\n````\n```\nrm\n````\n- Then\n  ```\n  cd\n  ```\nDone";
        let prose = sentences(&Text::of_str(text)).into_iter().filter(|it| it.1 != Block::Code);
        assert_eq!(prose.map(|(text, _)| text).collect::<Vec<_>>(), ["Run:", "- Then", "Done"]);
    }

    #[test]
    fn headings_and_items_are_markdowns() {
        use Block::{Heading, Item, Prose};
        let text =
            "## Plan\n#4 is open\n- a\n  + b\n\n• c\n1、丁\n3 files changed\n\n-1 is odd\n---";
        let blocks: Vec<_> = sentences(&Text::of_str(text)).into_iter().map(|it| it.1).collect();
        assert_eq!(blocks, [Heading, Prose, Item, Item, Item, Item, Prose, Prose, Prose]);
    }

    #[test]
    fn a_document_is_prose_and_a_program_is_code() {
        let is_code = |path| {
            let text = Text::of_args(&json!({"path": path, "content": "Use WeChat"}));
            sentences(&text)[1].1 == Block::Code
        };
        assert!(is_code("app/login.py"));
        assert!(!is_code("docs/spec.md"));
    }
}
