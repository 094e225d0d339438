//! What the readers of span formats share. They make spans and keep nothing between records, so a
//! source can be read in any portions.

use loopscope_trace::json::Object;
use serde_json::Value;

use super::Reader;
use crate::draft::Drafts;
use crate::spans::{Span, secrets};

pub(super) struct SpanReader(pub fn(Value, &mut Drafts) -> Result<(), String>);

impl Reader for SpanReader {
    fn read(&mut self, record: Value, drafts: &mut Drafts) -> Result<(), String> {
        let first = drafts.spans.len();
        let outcome = self.0(record, drafts);
        drafts.spans[first..].iter_mut().for_each(secrets::remove_from_span);
        outcome
    }
}

/// Attributes from fields, leaving out those that are null.
pub(super) fn attributes<'a>(fields: impl IntoIterator<Item = (&'a str, &'a Value)>) -> Object {
    let given = fields.into_iter().filter(|(_, value)| !value.is_null());
    given.map(|(key, value)| (key.to_owned(), value.clone())).collect()
}

/// Keeps the spans that could be read, and says how many could not and what they need.
pub(super) fn keep(
    spans: impl IntoIterator<Item = Option<Span>>,
    needs: &str,
    drafts: &mut Drafts,
) -> Result<(), String> {
    keep_with(spans, needs, |span| drafts.spans.push(span))
}

pub(super) fn keep_with(
    spans: impl IntoIterator<Item = Option<Span>>,
    needs: &str,
    mut keep: impl FnMut(Span),
) -> Result<(), String> {
    let mut skipped = 0;
    for span in spans {
        match span {
            Some(span) => keep(span),
            None => skipped += 1,
        }
    }
    if skipped == 0 { Ok(()) } else { Err(format!("{skipped} skipped: {needs}")) }
}
