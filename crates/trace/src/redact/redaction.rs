//! Hiding the secrets of one run. It learns them from all of the run first, so that a password that
//! is named once is also hidden where it appears without its name.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::OnceLock;

use aho_corasick::{AhoCorasick, MatchKind};
use serde_json::Value;

use super::{Redactor, assignments, escaped, is_word_start, merged, replaced, shapes, values};
use crate::json::{self, Object};

/// JSON is held in strings a few levels deep at most.
const MOST_ESCAPINGS: usize = 4;

#[derive(Clone)]
pub struct Redaction {
    redactor: Redactor,
    hides_addresses: bool,
    /// Each secret that was found, by its placeholder.
    found: BTreeMap<String, String>,
    /// The spellings that are hidden wherever they stand.
    bare: BTreeSet<String>,
    searcher: OnceLock<Option<AhoCorasick>>,
}

impl Redaction {
    pub(super) fn new(redactor: Redactor) -> Self {
        let (found, bare, searcher) = Default::default();
        Self { redactor, hides_addresses: false, found, bare, searcher }
    }

    /// Hides e-mail addresses too.
    pub fn with_addresses(self) -> Self {
        Self { hides_addresses: true, ..self }
    }

    /// Whether all that it has learned from is free of secrets.
    pub fn is_empty(&self) -> bool {
        self.found.is_empty()
    }

    pub fn learn_text(&mut self, text: &str) {
        if is_image(text) {
            return;
        }
        for known in self.redactor.known.clone().iter() {
            let is_there = text.contains(&known.value) || text.contains(&known.escaped);
            if is_there && !values::is_stock(&known.value) {
                self.learn_secret(&known.value);
            }
        }
        for range in super::find(text) {
            self.learn_secret(&text[range]);
        }
        for range in self.addresses_in(text) {
            self.found.insert(self.address_placeholder(&text[range.clone()]), text[range].into());
        }
    }

    pub fn learn_json(&mut self, value: &Value) {
        match value {
            Value::String(text) => self.learn_text(text),
            Value::Array(items) => items.iter().for_each(|item| self.learn_json(item)),
            Value::Object(fields) => {
                for (name, item) in fields {
                    for (text, range) in named_secrets(label(fields, name), item) {
                        self.learn_secret(&text[range]);
                    }
                    if !is_plain_name(name) {
                        self.learn_text(name);
                    }
                    self.learn_json(item);
                }
            }
            _ => {}
        }
    }

    fn learn_secret(&mut self, spelling: &str) {
        let secret = unescaped(spelling);
        if values::is_distinctive(&secret) && !self.bare.contains(spelling) {
            let decoded = percent_encoding::percent_decode_str(&secret).decode_utf8_lossy();
            for other in shapes::key_lines(&secret).chain([&*decoded]) {
                self.found.insert(self.placeholder(other), other.into());
                self.bare.insert(other.into());
            }
            let once = escaped(&secret);
            self.bare.extend([spelling.into(), escaped(&once), once, secret.clone()]);
            self.searcher = OnceLock::new();
        }
        self.found.insert(self.placeholder(spelling), secret);
    }

    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut hidden = replaced(text, self.secrets_in(text), |secret| self.placeholder(secret));
        let addresses = self.addresses_in(&hidden);
        if !addresses.is_empty() {
            hidden =
                replaced(&hidden, addresses, |it| self.address_placeholder(it)).into_owned().into();
        }
        // JSON must stay JSON, which it would not with a placeholder in place of a number.
        if matches!(hidden, Cow::Owned(_))
            && text.trim_start().starts_with(['{', '['])
            && serde_json::from_str::<Value>(&hidden).is_err()
            && let Ok(mut value) = serde_json::from_str::<Value>(text)
        {
            self.json(&mut value);
            return value.to_string().into();
        }
        hidden
    }

    pub fn string(&self, text: &mut String) {
        if let Cow::Owned(hidden) = self.text(text) {
            *text = hidden;
        }
    }

    pub fn json(&self, value: &mut Value) {
        match value {
            Value::String(text) => self.string(text),
            Value::Number(number) if self.bare.contains(&number.to_string()) => {
                *value = self.placeholder(&number.to_string()).into();
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.json(item)),
            Value::Object(fields) => self.object(fields),
            _ => {}
        }
    }

    pub fn object(&self, fields: &mut Object) {
        let labels: Vec<String> = fields.keys().map(|name| label(fields, name).into()).collect();
        for ((mut name, mut item), label) in std::mem::take(fields).into_iter().zip(labels) {
            self.field(&label, &mut item);
            if !is_plain_name(&name) {
                self.string(&mut name);
            }
            fields.insert(name, item);
        }
    }

    fn field(&self, name: &str, item: &mut Value) {
        if let Value::Array(items) = item {
            return items.iter_mut().for_each(|item| self.field(name, item));
        }
        let hidden = named_secrets(name, item).pop().map(|(text, range)| {
            replaced(&text, vec![range], |secret| self.placeholder(secret)).into_owned()
        });
        match hidden {
            Some(hidden) => *item = hidden.into(),
            None => self.json(item),
        }
    }

    /// `text` with the secrets back in place of their placeholders. `is_json` says that they stand
    /// inside JSON strings.
    pub(super) fn restored(&self, text: &str, is_json: bool) -> String {
        let present = self.found.iter().filter(|(placeholder, _)| text.contains(*placeholder));
        present.fold(text.into(), |text, (placeholder, secret)| {
            text.replace(placeholder, &if is_json { escaped(secret) } else { secret.clone() })
        })
    }

    fn secrets_in(&self, text: &str) -> Vec<Range<usize>> {
        if is_image(text) {
            return Vec::new();
        }
        let searcher = self.searcher.get_or_init(|| {
            let mut builder = AhoCorasick::builder();
            builder.match_kind(MatchKind::LeftmostLongest);
            (!self.bare.is_empty()).then(|| builder.build(&self.bare).expect("it fits in memory"))
        });
        let is_whole = |range: &Range<usize>| {
            let (before, after) = (&text[..range.start], &text[range.end..]);
            let is_word =
                is_word_start(before) && !after.starts_with(|it: char| it.is_ascii_alphanumeric());
            is_word || values::is_random(&text[range.clone()])
        };
        let bare = searcher.iter().flat_map(|it| it.find_iter(text)).map(|it| it.range());
        merged(bare.filter(is_whole).chain(super::find(text)).collect())
    }

    fn addresses_in(&self, text: &str) -> Vec<Range<usize>> {
        if self.hides_addresses { shapes::addresses(text) } else { Vec::new() }
    }

    /// The analysis ignores hexadecimal ids and reads digits as numbers. A redacted run must give
    /// the same findings, so only a hexadecimal secret gets a hexadecimal code. Others get letters.
    fn placeholder(&self, spelling: &str) -> String {
        let secret = unescaped(spelling);
        let Some(hash) = self.hash(&secret) else { return "[secret]".into() };
        let is_hex = secret.len() >= 12
            && values::has_letter_and_digit(&secret)
            && secret.bytes().all(|it| it.is_ascii_hexdigit() || it == b'-');
        match is_hex {
            true => format!("[secret:a0{}]", hex::encode(&hash[..5])),
            false => format!("[secret:{}]", letters(&hash)),
        }
    }

    /// The placeholder is an address too, so that provenance can still flag an invented one.
    fn address_placeholder(&self, address: &str) -> String {
        let code = self.hash(&address.to_lowercase()).map_or("someone".into(), |it| letters(&it));
        code + shapes::HIDDEN_DOMAIN
    }

    fn hash(&self, text: &str) -> Option<[u8; 32]> {
        Some(blake3::keyed_hash(self.redactor.salt.as_ref()?, text.as_bytes()).into())
    }
}

fn is_image(text: &str) -> bool {
    text.starts_with("data:image/") && !text.contains(' ')
}

fn letters(hash: &[u8; 32]) -> String {
    hash[..8].iter().map(|byte| char::from(b'a' + byte % 26)).collect()
}

/// The name that a field's value goes by. In `{"name": "DB_PASSWORD", "value": …}` it is another field.
fn label<'a>(fields: &'a Object, name: &'a str) -> &'a str {
    let given = || ["name", "key"].iter().find_map(|it| fields.get(*it)?.as_str());
    if name == "value" { given().unwrap_or(name) } else { name }
}

/// The texts of `item` that are secret because of its name, each with the secret's place in it.
fn named_secrets<'a>(name: &str, item: &'a Value) -> Vec<(Cow<'a, str>, Range<usize>)> {
    match item {
        Value::Array(items) => items.iter().flat_map(|item| named_secrets(name, item)).collect(),
        Value::String(_) | Value::Number(_) => {
            let text = json::display(item);
            assignments::in_field(name, &text).map(|range| (text, range)).into_iter().collect()
        }
        _ => Vec::new(),
    }
}

/// Such names give JSON its structure, and stay even where a password is the same word.
fn is_plain_name(name: &str) -> bool {
    name.len() < 20 && name.bytes().all(|it| it.is_ascii_lowercase() || it == b'_')
}

/// A secret as it is outside of JSON, so that all of its spellings get one placeholder.
fn unescaped(spelling: &str) -> String {
    let once = |text: &String| {
        text.contains('\\').then(|| serde_json::from_str(&format!("\"{text}\"")).ok())?
    };
    let spellings = std::iter::successors(Some(spelling.to_owned()), once);
    spellings.take(MOST_ESCAPINGS).last().unwrap_or_default()
}
