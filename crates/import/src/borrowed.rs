//! Field types that borrow from a record's text, and accept any JSON in place of what is expected.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use loopscope_trace::{Timestamp, json};
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

/// A field that is usually a string, a flag or null. It reads as the same `Value` would.
#[derive(Default)]
pub(crate) enum Loose<'a> {
    #[default]
    Absent,
    Null,
    Flag(bool),
    Text(Cow<'a, str>),
    Other(Box<Value>),
}

impl Loose<'_> {
    pub fn as_str(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    /// A string's text. Any other value has none.
    pub fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Absent | Self::Null)
    }

    /// Whether it is true, however that is written.
    pub fn is_set(&self) -> bool {
        json::flag(&self.value()) == Some(true)
    }

    pub fn name(&self) -> Option<String> {
        match self {
            Self::Text(text) => (!text.is_empty()).then(|| text.as_ref().to_owned()),
            other => json::name(&other.value()),
        }
    }

    pub fn time(&self) -> Option<Timestamp> {
        self.as_str().map_or_else(|| Timestamp::from_json(&self.value()), Timestamp::parse)
    }

    pub fn value(&self) -> Cow<'_, Value> {
        match self {
            Self::Absent | Self::Null => Cow::Owned(Value::Null),
            Self::Flag(flag) => Cow::Owned((*flag).into()),
            Self::Text(text) => Cow::Owned(text.as_ref().into()),
            Self::Other(value) => Cow::Borrowed(value),
        }
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Loose<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(LooseVisitor)
    }
}

struct LooseVisitor;

fn other<'a, E>(value: impl Into<Value>) -> Result<Loose<'a>, E> {
    Ok(Loose::Other(Box::new(value.into())))
}

impl<'de> Visitor<'de> for LooseVisitor {
    type Value = Loose<'de>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("any JSON")
    }

    fn visit_unit<E: Error>(self) -> Result<Self::Value, E> {
        Ok(Loose::Null)
    }

    fn visit_bool<E: Error>(self, flag: bool) -> Result<Self::Value, E> {
        Ok(Loose::Flag(flag))
    }

    fn visit_borrowed_str<E: Error>(self, text: &'de str) -> Result<Self::Value, E> {
        Ok(Loose::Text(text.into()))
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Self::Value, E> {
        Ok(Loose::Text(text.to_owned().into()))
    }

    fn visit_i64<E: Error>(self, number: i64) -> Result<Self::Value, E> {
        other(number)
    }

    fn visit_u64<E: Error>(self, number: u64) -> Result<Self::Value, E> {
        other(number)
    }

    fn visit_f64<E: Error>(self, number: f64) -> Result<Self::Value, E> {
        other(number)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Self::Value, A::Error> {
        other(Value::deserialize(SeqAccessDeserializer::new(items))?)
    }

    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<Self::Value, A::Error> {
        other(Value::deserialize(MapAccessDeserializer::new(fields))?)
    }
}

/// The fields of an object. Any other value has none.
#[derive(Default)]
pub(crate) struct IfObject<T>(pub Option<T>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for IfObject<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ObjectVisitor(PhantomData)).map(Self)
    }
}

struct ObjectVisitor<T>(PhantomData<T>);

macro_rules! no_object {
    ($($method:ident($($kind:ty)?)),*) => {
        $(fn $method<E: Error>(self, $(_: $kind)?) -> Result<Self::Value, E> {
            Ok(None)
        })*
    };
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for ObjectVisitor<T> {
    type Value = Option<T>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("any JSON")
    }

    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<Self::Value, A::Error> {
        T::deserialize(MapAccessDeserializer::new(fields)).map(Some)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Self::Value, A::Error> {
        IgnoredAny.visit_seq(items).map(|_| None)
    }

    no_object!(visit_unit(), visit_bool(bool), visit_str(&str));
    no_object!(visit_i64(i64), visit_u64(u64), visit_f64(f64));
}
