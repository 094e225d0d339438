//! Codex's code mode, where one call holds JavaScript that calls the real tools.

use std::cell::RefCell;

use foldhash::HashMap;
use serde_json::Value;
use tree_sitter::{Node, Parser};

use super::shell::children;

const DEEPEST_VALUE: usize = 16;

/// Each `tools.NAME(ARGUMENT)` in `script`, in order. A value that is computed at run time is
/// `null`.
pub(super) fn calls(script: &str) -> Vec<(String, Value)> {
    thread_local!(static PARSER: RefCell<Parser> = RefCell::new(parser()));
    let Some(tree) = PARSER.with_borrow_mut(|parser| parser.parse(script, None)) else {
        return Vec::new();
    };
    let mut values = Values { script, constants: HashMap::default() };
    let (mut calls, mut pending) = (Vec::new(), vec![tree.root_node()]);
    while let Some(node) = pending.pop() {
        let field = |name| node.child_by_field_name(name);
        if let Some((name, value)) = field("name").zip(field("value")) {
            values.constants.insert(values.text(name), values.of(value, 0));
        }
        if let Some(tool) = field("function").and_then(|it| values.text(it).strip_prefix("tools."))
            && tool.chars().all(|it| it.is_alphanumeric() || it == '_')
        {
            let argument = field("arguments").and_then(|arguments| arguments.named_child(0));
            calls.push((tool.to_owned(), argument.map_or(Value::Null, |it| values.of(it, 0))));
        }
        pending.extend(children(node).into_iter().rev());
    }
    calls
}

fn parser() -> Parser {
    let mut parser = Parser::new();
    let language = tree_sitter_javascript::LANGUAGE.into();
    parser.set_language(&language).expect("the grammar fits the library");
    parser
}

struct Values<'a> {
    script: &'a str,
    constants: HashMap<&'a str, Value>,
}

impl<'a> Values<'a> {
    fn text(&self, node: Node<'_>) -> &'a str {
        self.script.get(node.byte_range()).unwrap_or_default()
    }

    fn of(&self, node: Node<'_>, depth: usize) -> Value {
        let parts = children(node).into_iter().filter(Node::is_named);
        match node.kind() {
            _ if depth > DEEPEST_VALUE => Value::Null,
            "string" | "template_string" => {
                parts.map(|part| self.piece(part)).collect::<Option<String>>().into()
            }
            "number" | "true" | "false" => self.text(node).parse().unwrap_or_default(),
            // Only string constants are resolved, so that nested constants cannot grow
            // exponentially.
            "identifier" | "shorthand_property_identifier" => {
                let value = self.constants.get(self.text(node));
                value.filter(|value| value.is_string()).cloned().unwrap_or_default()
            }
            "array" => parts.map(|item| self.of(item, depth + 1)).collect(),
            "object" => {
                let entry = |pair: Node<'_>| {
                    let [key, value] =
                        ["key", "value"].map(|it| pair.child_by_field_name(it).unwrap_or(pair));
                    (self.text(key).trim_matches(['"', '\'']).to_owned(), self.of(value, depth + 1))
                };
                Value::Object(parts.map(entry).collect())
            }
            _ => Value::Null,
        }
    }

    fn piece(&self, node: Node<'_>) -> Option<String> {
        let text = self.text(node);
        match node.kind() {
            "string_fragment" => Some(text.to_owned()),
            "escape_sequence" => {
                let in_json = serde_json::from_str(&format!("\"{text}\""));
                Some(in_json.unwrap_or_else(|_| text[1..].replace('\n', "")))
            }
            _ => None,
        }
    }
}
