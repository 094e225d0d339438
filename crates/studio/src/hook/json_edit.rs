//! Edits to a JSON text that leave every other byte of it as it was.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::Serialize;
use serde_json::Value;
use serde_json::ser::{PrettyFormatter, Serializer};
use serde_json::value::RawValue;

/// A valid JSON text. A path names members by their keys, and elements by their numbers.
pub(super) struct JsonText(pub String);

impl JsonText {
    pub fn get(&self, path: &[&str]) -> Option<Value> {
        serde_json::from_str(&self.0[self.find(path)?]).ok()
    }

    pub fn replace(&mut self, path: &[&str], value: &Value) {
        if let Some(span) = self.find(path) {
            self.0.replace_range(span, &value.to_string());
        }
    }

    /// Adds a last member, or without a `key` a last element, laid out like those before it.
    pub fn append(&mut self, path: &[&str], key: Option<&str>, value: &Value) {
        let Some(parent) = self.find(path) else { return };
        let (inside, unit) = (parent.start + 1..parent.end - 1, self.indent_unit());
        let last_end = self.children(&parent).last().map(|(_, span)| span.end);
        let newline = if self.0.contains("\r\n") { "\r\n" } else { "\n" };
        let line = self.0[..parent.start].rsplit('\n').next().unwrap_or_default();
        let outer = format!("{newline}{}", leading_space(line));
        let gap = match last_end {
            Some(_) => leading_space(&self.0[inside.clone()]).to_owned(),
            None => format!("{outer}{unit}"),
        };
        let written = match gap.contains('\n') {
            true => pretty(value, &unit).replace('\n', &gap),
            false => value.to_string(),
        };
        let name = key.map(|key| format!("{}: ", Value::from(key))).unwrap_or_default();
        match last_end {
            Some(end) => self.0.insert_str(end, &format!(",{gap}{name}{written}")),
            None => self.0.replace_range(inside, &format!("{gap}{name}{written}{outer}")),
        }
    }

    /// Removes a member or an element. That undoes [`Self::append`].
    pub fn remove(&mut self, path: &[&str]) {
        let Some((name, parent)) = path.split_last() else { return };
        let Some(parent) = self.find(parent) else { return };
        let children = self.children(&parent);
        let Some(at) = children.iter().position(|(key, _)| key == name) else { return };
        let end = children[at].1.end;
        let removed = match at {
            0 if children.len() == 1 => parent.start + 1..parent.end - 1,
            0 => parent.start + 1..end + leading_space(&self.0[end..]).len() + ",".len(),
            _ => children[at - 1].1.end..end,
        };
        self.0.replace_range(removed, "");
    }

    fn find(&self, path: &[&str]) -> Option<Range<usize>> {
        let root = leading_space(&self.0).len()..self.0.trim_end().len();
        path.iter().try_fold(root, |parent, name| {
            self.children(&parent).into_iter().find(|(key, _)| key == name).map(|(_, span)| span)
        })
    }

    /// The name of each value in an object or a list, and where it stands, in the text's order.
    fn children(&self, parent: &Range<usize>) -> Vec<(String, Range<usize>)> {
        let text = &self.0[parent.clone()];
        let members: BTreeMap<String, &RawValue> = serde_json::from_str(text).unwrap_or_default();
        let elements: Vec<&RawValue> = serde_json::from_str(text).unwrap_or_default();
        let elements = elements.into_iter().enumerate().map(|(at, raw)| (at.to_string(), raw));
        // A raw value is a slice of the text that it was read from.
        let locate = |(name, raw): (String, &RawValue)| {
            let start = raw.get().as_ptr().addr() - self.0.as_ptr().addr();
            (name, start..start + raw.get().len())
        };
        let mut children: Vec<_> = members.into_iter().chain(elements).map(locate).collect();
        children.sort_by_key(|(_, span)| span.start);
        children
    }

    fn indent_unit(&self) -> String {
        let mut indents = self.0.lines().filter(|it| !it.trim().is_empty()).map(leading_space);
        indents.find(|indent| !indent.is_empty()).unwrap_or("  ").to_owned()
    }
}

fn leading_space(text: &str) -> &str {
    &text[..text.len() - text.trim_start().len()]
}

fn pretty(value: &Value, unit: &str) -> String {
    let formatter = PrettyFormatter::with_indent(unit.as_bytes());
    let mut serializer = Serializer::with_formatter(Vec::new(), formatter);
    match value.serialize(&mut serializer) {
        Ok(()) => String::from_utf8_lossy(&serializer.into_inner()).into_owned(),
        Err(_) => value.to_string(),
    }
}
