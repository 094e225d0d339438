//! Says in plain words why a request cannot be read, and which of its fields is wrong.

use axum::extract::path::ErrorKind as PathError;
use axum::extract::rejection::{JsonRejection, PathRejection, QueryRejection};
use axum::http::StatusCode;

use crate::Error;

pub(crate) fn bad_body(rejection: &JsonRejection) -> Error {
    match (rejection, cause::<serde_json::Error>(rejection)) {
        (JsonRejection::JsonDataError(_), Some(error)) => bad_json(error),
        (_, Some(error)) => Error::usage(format!("the request is not JSON: {}", error.inner())),
        (JsonRejection::MissingJsonContentType(_), _) => {
            Error::usage("the request does not say that it is JSON")
                .hint("Send it with `Content-Type: application/json`.")
        }
        _ if rejection.status() == StatusCode::PAYLOAD_TOO_LARGE => {
            Error::usage("the request is too large").hint("Send less at a time.")
        }
        _ => Error::usage("the request broke off before its end"),
    }
}

pub(crate) fn bad_json(error: &serde_path_to_error::Error<serde_json::Error>) -> Error {
    let (text, inner) = (error.inner().to_string(), error.inner());
    let position = format!(" at line {} column {}", inner.line(), inner.column());
    bad_field(&error.path().to_string(), text.trim_end_matches(&position))
}

pub(crate) fn bad_query(rejection: &QueryRejection) -> Error {
    match cause::<serde::de::value::Error>(rejection) {
        Some(error) => bad_field(&error.path().to_string(), &error.inner().to_string()),
        None => Error::usage("the address cannot be read"),
    }
}

pub(crate) fn bad_path(rejection: &PathRejection) -> Error {
    let PathRejection::FailedToDeserializePathParams(failure) = rejection else {
        return Error::failed(rejection.body_text());
    };
    match failure.kind() {
        PathError::ParseErrorAtKey { value, expected_type, .. }
        | PathError::ParseErrorAtIndex { value, expected_type, .. }
        | PathError::ParseError { value, expected_type } => Error::usage(format!(
            "the address has `{value}` where it needs {}",
            plain_type(expected_type)
        )),
        PathError::DeserializeError { message, .. } | PathError::Message(message) => {
            bad_field(".", message)
        }
        _ => Error::usage("the address cannot be read"),
    }
}

fn cause<'a, E: std::error::Error + 'static>(
    rejection: &'a (dyn std::error::Error + 'static),
) -> Option<&'a serde_path_to_error::Error<E>> {
    std::iter::successors(Some(rejection), |it| it.source()).find_map(|it| it.downcast_ref())
}

/// Rewords serde's `cause`. Our own types' messages are plain already. `path` is `.` for the whole.
fn bad_field(path: &str, cause: &str) -> Error {
    let name = if path == "." { "the request".to_owned() } else { format!("`{path}`") };
    let (found, expected) = cause.rsplit_once(", expected ").unwrap_or((cause, ""));
    let choices = expected.trim_start_matches("one of ");
    let takes = |wanted: &str| Error::usage(format!("{name} must be {}", plain_type(wanted)));
    let error = if let Some(value) = found.strip_prefix("unknown variant ") {
        Error::usage(format!("{name} cannot be {value}")).hint(format!("It can be {choices}."))
    } else if let Some(field) = found.strip_prefix("unknown field ") {
        Error::usage(format!("there is no field {field}"))
            .hint(format!("The fields are {choices}."))
    } else if let Some(field) = cause.strip_prefix("missing field ") {
        Error::usage(format!("{name} lacks {field}"))
    } else if let Some(field) = cause.strip_prefix("duplicate field ") {
        Error::usage(format!("{field} is given twice"))
    } else if cause.starts_with("invalid ") && !expected.is_empty() {
        takes(expected)
    } else if ["invalid float", "cannot parse float"].iter().any(|it| cause.starts_with(it)) {
        takes("f64")
    } else if ["invalid digit", "cannot parse integer"].iter().any(|it| cause.starts_with(it)) {
        takes("u64")
    } else if cause.starts_with("number too large") {
        Error::usage(format!("{name} is too large"))
    } else if cause.starts_with("provided string was not") {
        takes("a boolean")
    } else {
        Error::usage(cause)
    };
    if path == "." { error } else { error.field(path) }
}

fn plain_type(expected: &str) -> &str {
    match expected {
        "u32" => "a whole number from 0 to 4294967295",
        "u64" | "usize" => "a whole number from 0",
        "i32" | "i64" => "a whole number",
        "f32" | "f64" => "a number",
        "a boolean" => "true or false",
        "a string" => "a text",
        "a sequence" => "a list",
        _ if expected == "a map" || expected.starts_with("struct ") => "an object",
        _ => expected,
    }
}
