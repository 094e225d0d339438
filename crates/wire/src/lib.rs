//! Providers' requests, replies and streams, to and from our messages. This crate does no I/O.
//!
//! All that differs among providers' APIs is in a [`Dialect`]. The other modules are shared.

mod auth;
mod blocks;
mod dialect;
pub mod dialects;
mod failure;
mod framing;
mod incoming;
mod message_list;
mod messages;
mod refusal;
mod reply;
mod request;
mod stream;
mod tools;

pub use auth::Auth;
pub use dialect::{Dialect, PathParams, Routes};
pub use dialects::openai::UsageMerger;
pub use dialects::responses::{PendingItems, StoredItems};
pub use failure::{Failure, FailureKind};
pub use framing::Framing;
pub use incoming::{Delivery, Incoming, Route};
pub use messages::{read_content, read_messages};
pub use reply::{CutShort, Reply};
pub use request::{Adaptation, Encoded, Request};
pub use stream::{StreamReader, StreamWriter};
pub use tools::{ToolSchema, infer_tools, portable_name, read_tools, unportable_tools};

use serde_json::Value;

/// The items of a list. Null has none, and any other value is its own only item.
fn items(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(items) => items,
        one => std::slice::from_ref(one),
    }
}

/// The object `base` with the fields of `changes`.
fn merged(base: &Value, changes: Value) -> Value {
    let mut fields = base.as_object().cloned().unwrap_or_default();
    if let Value::Object(changes) = changes {
        fields.extend(changes);
    }
    fields.into()
}

/// Removes a field of an object, and keeps the order of the others.
fn remove(object: &mut Value, name: &str) -> Option<Value> {
    object.as_object_mut()?.shift_remove(name)
}

/// The items of a list, to be changed. Any other value has none.
fn items_mut(value: Option<&mut Value>) -> &mut [Value] {
    value.and_then(Value::as_array_mut).map_or(&mut [], |list| list)
}

/// `name` as one segment of a path. It may come from a trace, and must not lead elsewhere.
fn path_segment(name: &str) -> String {
    const RESERVED: percent_encoding::AsciiSet =
        percent_encoding::NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
    percent_encoding::utf8_percent_encode(name, &RESERVED).to_string()
}
