//! The structure of a text that is read as Markdown.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

/// Languages of a fenced block that holds prose.
const PROSE: [&str; 3] = ["markdown", "md", "text"];

/// The fenced blocks of code, in order. Indented blocks are left out, as plain text indents freely.
pub(crate) fn code_blocks(text: &str) -> Vec<Range<usize>> {
    if !text.contains("```") && !text.contains("~~~") {
        return Vec::new();
    }
    let block = |(event, span): (Event, Range<usize>)| match event {
        Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) => {
            (!PROSE.contains(&&*language)).then_some(span)
        }
        _ => None,
    };
    Parser::new(text).into_offset_iter().filter_map(block).collect()
}

pub(crate) fn is_heading(line: &str) -> bool {
    line.starts_with('#')
        && matches!(Parser::new(line).next(), Some(Event::Start(Tag::Heading { .. })))
}
