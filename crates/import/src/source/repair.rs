//! Rewrites nearly-JSON as JSON, where its meaning is not in doubt.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

/// Strings are matched whole, so that nothing inside one is taken for a token.
static TOKEN: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(
        r#"(?x) "(?:[^"\\]|\\.)*" | //[^\n]* | /\*(?s:.*?)\*/ | ,[\x20\t\r\n]*[\]}]
            | -?(?:Infinity|NaN) | None | True | False | -?[0-9][0-9.]*[eE]\+?[0-9]{3,}"#,
    )
    .ok()
});

static ESCAPE: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(
        r"(?xi) (?<pair> \\ud[89ab][0-9a-f]{2} \\ud[c-f][0-9a-f]{2} )
            | (?<lone> \\ud[89a-f][0-9a-f]{2} ) | \\. | (?<control> [\x00-\x1f] )",
    )
    .ok()
});

/// The first number in `text` that JSON cannot hold, such as `NaN`.
pub(super) fn first_non_finite(text: &str) -> Option<&str> {
    let mut tokens = TOKEN.as_ref()?.find_iter(text).map(|token| token.as_str());
    tokens.find(|token| token.parse().is_ok_and(|number: f64| !number.is_finite()))
}

/// Numbers that are not finite become `null`, since they stand for a value that is not known.
/// Half a surrogate pair, left where text was cut, becomes the replacement character.
pub(super) fn repaired(text: &str) -> Cow<'_, str> {
    let Some(pattern) = TOKEN.as_ref() else { return text.into() };
    pattern.replace_all(text, |found: &Captures| match &found[0] {
        "True" => "true".to_owned(),
        "False" => "false".to_owned(),
        string if string.starts_with('"') => repaired_string(string).into_owned(),
        comment if comment.starts_with('/') => String::new(),
        trailing if trailing.starts_with(',') => trailing[1..].to_owned(),
        number if number.parse().is_ok_and(f64::is_finite) => number.to_owned(),
        _ => "null".to_owned(),
    })
}

fn repaired_string(string: &str) -> Cow<'_, str> {
    let Some(pattern) = ESCAPE.as_ref() else { return string.into() };
    pattern.replace_all(string, |found: &Captures| {
        if found.name("lone").is_some() {
            "\\ufffd".to_owned()
        } else if found.name("control").is_some() {
            format!("\\u{:04x}", found[0].as_bytes()[0])
        } else {
            found[0].to_owned()
        }
    })
}
