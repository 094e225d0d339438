//! An error in a loop file, with its line and a hint on how to fix it.

use std::fmt;

use toml::de::{DeTable, DeValue};

/// A name that is less similar than this to every known one is not treated as a typo.
const LEAST_SIMILARITY: f64 = 0.75;

#[derive(Clone, Debug, thiserror::Error)]
pub struct LoopError(Box<Parts>);

#[derive(Clone, Debug, Default)]
struct Parts {
    what: String,
    hint: String,
    /// The keys and positions that lead to the value at fault.
    path: Vec<String>,
    offset: Option<usize>,
    /// The file, the line's number and its text.
    location: Option<(String, usize, String)>,
}

impl LoopError {
    pub(crate) fn new(what: impl Into<String>, hint: impl Into<String>) -> Self {
        Self(Box::new(Parts { what: what.into(), hint: hint.into(), ..Parts::default() }))
    }

    pub(crate) fn unknown<'a>(
        noun: &str,
        name: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        Self::new(format!("there is no {noun} `{name}`"), suggest(name, known))
    }

    pub(crate) fn at(mut self, path: impl IntoIterator<Item = impl ToString>) -> Self {
        self.0.path = path.into_iter().map(|step| step.to_string()).collect();
        self
    }

    pub(super) fn from_toml(error: toml::de::Error) -> Self {
        let message = error.message().trim();
        let quoted: Vec<&str> = message.split('`').skip(1).step_by(2).collect();
        let mut loop_error = match (quoted.split_first(), message.split_once(", expected ")) {
            (Some((name, known)), _) if message.starts_with("unknown field") => Self::new(
                format!("there is no setting `{name}` here"),
                suggest(name, known.to_vec()),
            ),
            (Some((name, known)), _) if message.starts_with("unknown variant") => {
                Self::unknown("choice", name, known.to_vec())
            }
            (Some((name, _)), _) if message.starts_with("missing field") => {
                Self::new(format!("`{name}` is missing"), format!("add {}", example(name)))
            }
            (_, Some((what, expected))) => {
                Self::new(what.replace("map", "table"), format!("write {}", in_words(expected)))
            }
            _ if message.starts_with("duplicate key") => {
                Self::new("this key is set twice", "keep one; each agent needs its own [[agents]]")
            }
            _ => Self::new(message, "fix the TOML here; text goes in quotes, as in key = \"text\""),
        };
        loop_error.0.offset = Some(error.span().map_or(0, |span| span.start));
        loop_error
    }

    /// Finds the line in `text`, the content of `file`.
    pub(crate) fn with_location(mut self, file: &str, text: &str) -> Self {
        let offset = self.0.offset.or_else(|| offset_of(&self.0.path, text));
        self.0.location = offset.and_then(|offset| text.get(..offset)).map(|before| {
            let index = before.matches('\n').count();
            (file.into(), index + 1, text.lines().nth(index).unwrap_or_default().trim().into())
        });
        self
    }

    /// What to do about it.
    pub fn hint(&self) -> &str {
        &self.0.hint
    }
}

impl fmt::Display for LoopError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Parts { what, location, .. } = &*self.0;
        match location {
            Some((file, line, text)) => write!(formatter, "{file}:{line}: {what}\n    {text}"),
            None => formatter.write_str(what),
        }
    }
}

/// Where the value at `path` begins, or the nearest one above it that the file has.
fn offset_of(path: &[String], text: &str) -> Option<usize> {
    let root = DeValue::Table(DeTable::parse(text).ok()?.into_inner());
    let (mut value, mut offset) = (&root, None);
    for step in path {
        let by_position = || value.get(step.parse::<usize>().ok()?);
        let Some(next) = value.get(step.as_str()).or_else(by_position) else { break };
        (value, offset) = (next.get_ref(), Some(next.span().start));
    }
    offset
}

/// A hint for an unknown name: the nearest known one, or else all of them.
pub(crate) fn suggest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    let scored = known.iter().map(|known| (strsim::jaro(name, known), known));
    match scored.max_by(|one, other| one.0.total_cmp(&other.0)) {
        Some((similarity, nearest)) if similarity >= LEAST_SIMILARITY => {
            format!("did you mean `{nearest}`?")
        }
        Some(_) => format!("use one of {}", known.join(", ")),
        None => "declare it, or take this out".into(),
    }
}

fn example(field: &str) -> String {
    match field {
        "task" => "task = \"what the loop should achieve\" above the first table".into(),
        "agents" => "an [[agents]] table with a name, a model and a prompt".into(),
        "model" => "model = \"PROVIDER/NAME\", such as \"openai/gpt-4o-mini\"".into(),
        _ => format!("{field} = \"…\" to this table"),
    }
}

fn in_words(expected: &str) -> &str {
    match expected {
        "u32" | "u64" => "a whole number, without quotes",
        "a boolean" => "true or false, without quotes",
        "a string" | "literal string" => "text in quotes",
        "a sequence" => "a list: [\"a\", \"b\"] for values, [[double brackets]] for tables",
        "a map" => "a table, such as { key = \"value\" }",
        other if other.starts_with("struct") => "a table, such as { key = \"value\" }",
        other => other,
    }
}
