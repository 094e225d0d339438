//! The one definition of a secret: a value that we hold, a known shape, or a value with a secret's name.
//!
//! What we store of an executed run loses only the values that we hold, which a fork can put back.
//! What leaves the studio goes through a [`Redaction`], which hides every kind.

mod assignments;
mod names;
mod redaction;
mod runs;
mod shapes;
#[cfg(test)]
mod tests;
mod values;

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

pub use self::redaction::Redaction;

/// Cheap to clone. The default holds no values, and finds secrets by shape and name alone.
#[derive(Clone, Default)]
pub struct Redactor {
    /// Longest first, so that a value that holds another is hidden whole.
    known: Arc<Vec<Known>>,
    salt: Option<[u8; 32]>,
}

#[derive(Clone)]
struct Known {
    placeholder: String,
    value: String,
    /// The value as it stands inside a JSON string.
    escaped: String,
}

impl Redactor {
    /// Knows the secrets among these environment variables, such as the password in `DATABASE_URL`.
    pub fn new(variables: impl IntoIterator<Item = (String, String)>) -> Self {
        variables.into_iter().fold(Self::default(), |redactor, (name, value)| {
            if Self::is_secret_variable(&name) && !values::is_path(&value) {
                return redactor.with_key(&name, &value);
            }
            find(&value).into_iter().enumerate().fold(redactor, |redactor, (index, range)| {
                let name = if index == 0 { name.clone() } else { format!("{name} {}", index + 1) };
                redactor.with_key(&name, &value[range])
            })
        })
    }

    /// Also knows `value`, unless it is a stand-in such as `dummy`, whose hiding would garble text.
    pub fn with_key(mut self, name: &str, value: &str) -> Self {
        let value = value.trim();
        if values::is_safe_to_replace(value) && self.known.iter().all(|it| it.value != value) {
            let known = Arc::make_mut(&mut self.known);
            let placeholder = format!("[hidden {name}]");
            known.push(Known { placeholder, value: value.into(), escaped: escaped(value) });
            known.sort_by_key(|it| std::cmp::Reverse(it.value.len()));
        }
        self
    }

    /// Gives each secret a placeholder of its own. Without the salt, which must be random and stay
    /// private, nobody can test a guess against a placeholder.
    pub fn with_salt(self, salt: [u8; 32]) -> Self {
        Self { salt: Some(salt), ..self }
    }

    /// Starts hiding the secrets of one run.
    pub fn redaction(&self) -> Redaction {
        Redaction::new(self.clone())
    }

    /// Whether an environment variable of this name holds a secret.
    pub fn is_secret_variable(name: &str) -> bool {
        names::is_secret_variable(name)
    }

    /// Whether files at such a path hold credentials, whatever is in this one.
    pub fn is_credential_file(path: &Path) -> bool {
        names::is_credential_file(path)
    }

    /// Whether a header or setting of this name is how a client proves who it is.
    pub fn is_client_credential(name: &str) -> bool {
        names::is_client_credential(name)
    }

    /// A client's settings, written as JSON or Python, with `stand_in` for its credentials.
    pub fn without_client_credentials<'a>(settings: &'a str, stand_in: &str) -> Cow<'a, str> {
        replaced(settings, assignments::client_credentials(settings), |_| stand_in.into())
    }

    /// A server's error without the `keys` that it was sent, whole or with their middle starred out.
    pub fn without_echo<'a>(error: &str, keys: impl Iterator<Item = &'a str>) -> String {
        const HIDDEN: &str = "[key]";
        // Stand-ins such as `x` or `none` are no secret.
        let keys = keys.filter(|key| key.len() > 4);
        let text = keys.fold(error.to_owned(), |text, key| text.replace(key, HIDDEN));
        let words = text.split(' ').map(|word| if word.contains("****") { HIDDEN } else { word });
        words.collect::<Vec<_>>().join(" ")
    }

    /// Whether a file's content holds a secret of any kind. Stock passwords, such as `test`, are none.
    pub fn holds_secret(&self, content: &[u8]) -> bool {
        let text = String::from_utf8_lossy(content);
        self.holds_known(content)
            || find(&text).into_iter().any(|range| !values::is_stock(&text[range]))
    }

    /// Whether `bytes` hold one of the values that we know.
    pub fn holds_known(&self, bytes: &[u8]) -> bool {
        let holds = |value: &str| memchr::memmem::find(bytes, value.as_bytes()).is_some();
        self.known
            .iter()
            .any(|it| holds(&it.value) || (it.escaped != it.value && holds(&it.escaped)))
    }

    /// `text` with each known value replaced by the name of its variable.
    pub fn hide_known(&self, text: &str) -> String {
        self.known.iter().fold(text.into(), |text, it| {
            text.replace(&it.escaped, &it.placeholder).replace(&it.value, &it.placeholder)
        })
    }

    /// The last `chars` characters of `text`, hidden first so that the cut leaves no half of a key.
    pub fn hide_known_in_end(&self, text: &str, chars: usize) -> String {
        let text = self.hide_known(text.trim());
        text.chars().skip(text.chars().count().saturating_sub(chars)).collect()
    }

    pub fn hide_known_in(&self, value: &mut Value) {
        change_strings(value, &|text| self.hide_known(text));
    }

    /// Undoes [`Self::hide_known`] with today's values.
    pub fn restore_known(&self, text: &str) -> String {
        self.known.iter().fold(text.into(), |text, it| text.replace(&it.placeholder, &it.value))
    }

    pub fn restore_known_in(&self, value: &mut Value) {
        change_strings(value, &|text| self.restore_known(text));
    }
}

impl fmt::Debug for Redactor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Redactor of {} values", self.known.len())
    }
}

/// Where `text` has a secret by its shape or its name, in order.
fn find(text: &str) -> Vec<Range<usize>> {
    merged([shapes::find(text), assignments::find(text)].concat())
}

fn merged(mut ranges: Vec<Range<usize>>) -> Vec<Range<usize>> {
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|later, earlier| {
        let overlaps = later.start < earlier.end;
        if overlaps {
            earlier.end = earlier.end.max(later.end);
        }
        overlaps
    });
    ranges
}

fn replaced<'a>(
    text: &'a str,
    ranges: Vec<Range<usize>>,
    replacement: impl Fn(&str) -> String,
) -> Cow<'a, str> {
    if ranges.is_empty() {
        return text.into();
    }
    let (mut result, mut done) = (String::new(), 0);
    for range in ranges {
        result += &text[done..range.start];
        done = range.end;
        result += &replacement(&text[range]);
    }
    (result + &text[done..]).into()
}

/// Whether a word can start after `before`. In JSON held in a string, it can after the `n` of `\n`.
fn is_word_start(before: &str) -> bool {
    !before.ends_with(|it: char| it.is_ascii_alphanumeric())
        || ["\\n", "\\r", "\\t"].iter().any(|escape| before.ends_with(escape))
}

fn escaped(text: &str) -> String {
    let quoted = Value::from(text).to_string();
    quoted[1..quoted.len() - 1].into()
}

fn change_strings(value: &mut Value, change: &impl Fn(&str) -> String) {
    match value {
        Value::String(text) => *text = change(text),
        Value::Array(items) => items.iter_mut().for_each(|item| change_strings(item, change)),
        Value::Object(fields) => fields.values_mut().for_each(|it| change_strings(it, change)),
        _ => {}
    }
}

fn pattern(source: &str) -> regex::Regex {
    regex::Regex::new(source).expect("the pattern is a tested constant")
}
