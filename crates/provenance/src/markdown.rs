//! The structure of a text that is read as Markdown.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

/// Languages of a fenced block that holds prose.
const PROSE: [&str; 3] = ["markdown", "md", "text"];

/// What a line is in the text's structure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Block {
    Prose,
    Heading,
    /// The first line of an item in a list.
    Item,
    /// A fenced block. Indented blocks do not count, as plain text indents freely.
    Code,
}

/// The parts of the text that are not plain prose, in order. A heading's or an item's span is its
/// first character, as the lines that continue one may well be the next paragraph.
pub(crate) fn blocks(text: &str) -> Vec<(Range<usize>, Block)> {
    // Markdown's own list markers replace these at the same length, which keeps the offsets.
    let text = text.replace('•', "-  ").replace('、', ".  ");
    let block = |(event, span): (Event, Range<usize>)| {
        let start = span.end - text[span.clone()].trim_start().len();
        match event {
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) => {
                (!PROSE.contains(&&*language)).then_some((span, Block::Code))
            }
            // A rule under a paragraph is seldom meant to make it a heading.
            Event::Start(Tag::Heading { .. }) if text[start..].starts_with('#') => {
                Some((start..start + 1, Block::Heading))
            }
            Event::Start(Tag::Item) => Some((start..start + 1, Block::Item)),
            _ => None,
        }
    };
    Parser::new(&text).into_offset_iter().filter_map(block).collect()
}

pub(crate) fn has_fence(text: &str) -> bool {
    text.contains("```") || text.contains("~~~")
}
