//! Takes typed fields out of a JSON object, and remembers those that had the wrong type.

use std::borrow::Cow;
use std::fmt;

use serde::de::{DeserializeOwned, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::first_chars;
use crate::json::{self, Object};

pub(super) struct Fields<'a> {
    /// A list, because hashing the names took longer than searching a dozen of them.
    rest: Vec<(Cow<'a, str>, Option<Value>)>,
    /// A Bloom filter of the names, which rules out most absent fields without a search.
    filter: u64,
    unreadable: Vec<(String, Value)>,
    warnings: Vec<String>,
}

impl<'a> Fields<'a> {
    pub fn new(object: Object) -> Self {
        Self::of(object.into_iter().map(|(name, value)| (name.into(), Some(value))).collect())
    }

    fn of(rest: Vec<(Cow<'a, str>, Option<Value>)>) -> Self {
        let filter = rest.iter().fold(0, |filter, (name, _)| filter | filter_bit(name));
        Self { rest, filter, unreadable: Vec::new(), warnings: Vec::new() }
    }

    /// Offers each remaining field to `take`, moves those that it declines into `extra`, and
    /// returns the warnings.
    pub fn finish(
        self,
        extra: &mut Object,
        mut take: impl FnMut(&str, &mut Value) -> bool,
    ) -> Vec<String> {
        for (name, value) in self.rest {
            if let Some(mut value) = value
                && !take(&name, &mut value)
            {
                extra.insert(name.into_owned(), value);
            }
        }
        if !self.unreadable.is_empty() {
            extra.insert("unreadable".into(), self.unreadable.into_iter().collect());
        }
        self.warnings
    }

    pub fn has(&self, key: &str) -> bool {
        self.peek(key).is_some()
    }

    pub fn peek(&self, key: &str) -> Option<&Value> {
        self.rest.iter().rfind(|(name, _)| name == key)?.1.as_ref()
    }

    /// Takes the field only if `convert` accepts it.
    pub fn take_if<T>(&mut self, key: &str, convert: fn(&mut Value) -> Option<T>) -> Option<T> {
        let (_, value) = self.rest.iter_mut().rfind(|(name, _)| name == key)?;
        let converted = convert(value.as_mut()?)?;
        self.raw(key);
        Some(converted)
    }

    pub fn rename(&mut self, from: &str, to: &'a str) {
        if !self.has(to)
            && let Some(value) = self.raw(from)
        {
            self.put(to, value);
        }
    }

    pub fn put(&mut self, key: &'a str, value: Value) {
        self.filter |= filter_bit(key);
        self.rest.push((key.into(), Some(value)));
    }

    /// The field as it is, where `null` is a value like any other. Of repeats, the last counts.
    pub fn raw(&mut self, key: &str) -> Option<Value> {
        if self.filter & filter_bit(key) == 0 {
            return None;
        }
        let mut found = None;
        for (name, value) in &mut self.rest {
            if value.is_some() && name == key {
                found = value.take();
            }
        }
        found
    }

    pub fn value(&mut self, key: &str) -> Option<Value> {
        self.raw(key).filter(|value| !value.is_null())
    }

    pub fn refuse(&mut self, key: &str, expected: &str, value: Value) {
        let found = value.to_string();
        let found = first_chars(&found, 60);
        self.warnings.push(format!("`{key}` should be {expected}, not {found}"));
        self.unreadable.push((key.into(), value));
    }

    pub fn read<T>(
        &mut self,
        key: &str,
        expected: &str,
        convert: impl FnOnce(&Value) -> Option<T>,
    ) -> Option<T> {
        // Spreadsheets and shell scripts write an empty string for "not given".
        let value = self.value(key).filter(|value| value != "")?;
        self.convert(key, expected, value, convert)
    }

    fn convert<T>(
        &mut self,
        key: &str,
        expected: &str,
        value: Value,
        convert: impl FnOnce(&Value) -> Option<T>,
    ) -> Option<T> {
        let converted = convert(&value);
        if converted.is_none() {
            self.refuse(key, expected, value);
        }
        converted
    }

    /// Any value, as text.
    pub fn text(&mut self, key: &str) -> Option<String> {
        self.value(key).map(|value| match value {
            Value::String(text) => text,
            other => other.to_string(),
        })
    }

    pub fn name(&mut self, key: &str) -> Option<String> {
        match self.value(key)? {
            Value::String(name) => Some(name).filter(|name| !name.is_empty()),
            other => self.convert(key, "a string", other, json::name),
        }
    }

    pub fn names(&mut self, key: &str) -> Vec<String> {
        self.read(key, "a list of strings", names).unwrap_or_default()
    }

    pub fn count(&mut self, key: &str) -> Option<u64> {
        self.read(key, "a whole number from 0", json::count)
    }

    pub fn number(&mut self, key: &str) -> Option<f64> {
        self.read(key, "a number", json::number)
    }

    pub fn amount(&mut self, key: &str) -> Option<f64> {
        self.read(key, "a number from 0", |value| {
            json::number(value).filter(|number| (0.0..1e15).contains(number))
        })
    }

    pub fn flag(&mut self, key: &str) -> Option<bool> {
        self.read(key, "true or false", json::flag)
    }

    pub fn object(&mut self, key: &str) -> Option<Object> {
        match self.value(key)? {
            Value::Object(object) => Some(object),
            other => {
                let object = json::unwrapped(&other).as_object().cloned();
                if object.is_none() {
                    self.refuse(key, "an object", other);
                }
                object
            }
        }
    }

    /// One of an enum's names, in either case.
    pub fn choice<T: DeserializeOwned>(&mut self, key: &str, expected: &str) -> Option<T> {
        self.read(key, expected, |value| {
            let name = value.as_str()?;
            let tidied = || serde_json::from_value(name.trim().to_ascii_lowercase().into());
            T::deserialize(value).or_else(|_| tidied()).ok()
        })
    }
}

fn filter_bit(name: &str) -> u64 {
    let first = name.bytes().next().unwrap_or_default();
    1 << ((usize::from(first) + 11 * name.len()) % 64)
}

impl<'de> Deserialize<'de> for Fields<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(FieldsVisitor)
    }
}

struct FieldsVisitor;

impl<'de> Visitor<'de> for FieldsVisitor {
    type Value = Fields<'de>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a JSON object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Fields<'de>, A::Error> {
        #[derive(Deserialize)]
        struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

        let mut rest = Vec::with_capacity(10);
        while let Some((Name(name), value)) = object.next_entry()? {
            rest.push((name, Some(value)));
        }
        Ok(Fields::of(rest))
    }
}

/// A list of names, or one name alone.
pub(super) fn names(value: &Value) -> Option<Vec<String>> {
    match value {
        Value::Array(items) => items.iter().filter(|item| *item != "").map(json::name).collect(),
        one => json::name(one).map(|name| vec![name]),
    }
}
