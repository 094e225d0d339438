//! The keys in the environment, so that they can be kept out of what is stored.

use serde_json::Value;

/// Shorter values are stand-ins such as `dummy`, and hiding them would garble ordinary text.
const SHORTEST_SECRET: usize = 12;

/// Names and values of the variables that hold credentials.
#[derive(Clone, Default)]
pub struct Secrets(Vec<(String, String)>);

impl Secrets {
    pub fn from_env() -> Self {
        let mut secrets = Self::default();
        for (name, value) in std::env::vars_os() {
            if let Some((name, value)) = name.to_str().zip(value.to_str())
                && Self::is_secret_name(name)
            {
                secrets.add(name, value);
            }
        }
        secrets
    }

    pub(crate) fn add(&mut self, name: &str, value: &str) {
        let is_path = value.starts_with(['/', '~', '.']);
        if value.len() >= SHORTEST_SECRET && !is_path && self.0.iter().all(|it| it.1 != value) {
            self.0.push((name.into(), value.into()));
        }
    }

    pub(crate) fn is_secret_name(name: &str) -> bool {
        let words = ["KEY", "APIKEY", "TOKEN", "SECRET", "PASSWORD", "PASSWD", "CREDENTIALS"];
        name.split('_').any(|word| words.iter().any(|it| word.eq_ignore_ascii_case(it)))
    }

    pub fn are_in(&self, bytes: &[u8]) -> bool {
        self.0.iter().any(|(_, value)| memchr::memmem::find(bytes, value.as_bytes()).is_some())
    }

    /// `text` with each secret replaced by the name of its variable.
    pub fn hidden(&self, text: &str) -> String {
        self.0
            .iter()
            .fold(text.into(), |text, (name, value)| text.replace(value, &placeholder(name)))
    }

    /// The last `chars` characters of `text`, hidden first so that the cut leaves no half of a key.
    pub(crate) fn hidden_end(&self, text: &str, chars: usize) -> String {
        let text = self.hidden(text.trim());
        text.chars().skip(text.chars().count().saturating_sub(chars)).collect()
    }

    pub(crate) fn hide_in(&self, value: &mut Value) {
        change_strings(value, &|text| self.hidden(text));
    }

    pub(crate) fn restore_in(&self, value: &mut Value) {
        change_strings(value, &|text| self.restored(text));
    }

    /// Undoes [`Self::hidden`] with today's values.
    pub(crate) fn restored(&self, text: &str) -> String {
        self.0
            .iter()
            .fold(text.into(), |text, (name, value)| text.replace(&placeholder(name), value))
    }
}

fn change_strings(value: &mut Value, change: &impl Fn(&str) -> String) {
    match value {
        Value::String(text) => *text = change(text),
        Value::Array(items) => items.iter_mut().for_each(|item| change_strings(item, change)),
        Value::Object(fields) => fields.values_mut().for_each(|it| change_strings(it, change)),
        _ => {}
    }
}

fn placeholder(name: &str) -> String {
    format!("[hidden {name}]")
}
