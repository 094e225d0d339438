//! Secrets that show by the name that they are given: `NAME=value`, `"name": "value"`, `--name value`.
//!
//! Source code has the same forms, so the less a value looks like data, the more is asked of it.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::names::{self, Named};
use super::{pattern, values};

const LONGEST_VALUE: usize = 4096;
const LONGEST_NAME: usize = 80;

/// Part of every name that [`names::classify`] accepts.
static HINT: LazyLock<Regex> =
    LazyLock::new(|| pattern("(?i-u)pass|pw|secret|token|key|auth|cookie|credential|jwt|_pat"));
/// What leads from a name to its value. Quotes may be escaped, as in JSON held in a string.
static LINK: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?x-u)^(?:
            \\*["']?,?(?:\s|\\+n)*\\*["']?value\\*["']?:\ *  # a name and a value as two fields
            | :\ ?&?(?:str|string|String)\ =\                # a declaration with a type
            | (?:\\*["'`]\]?|\*\*)?[\ \t]*(?::=|=>|=|:(?:\*\*)?)[\ \t]*
            | >
            | \ (?:is:?\ )?
        )"#,
    )
});
static SCHEME: LazyLock<Regex> =
    LazyLock::new(|| pattern("^(?i-u:bearer|basic|token|digest|apikey) +"));
static CLIENT_SETTING: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?-u:([\w-]+)["']\s*:\s*["'])([^"'\\]+)"#));

/// How surely a value is data.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    /// A field of JSON, or a variable of an environment.
    Data,
    /// Quoted, as in source code, or alone on a line of settings.
    Literal,
    /// It may be a variable, a type or the next word of a sentence.
    Bare,
}

pub(super) fn find(text: &str) -> Vec<Range<usize>> {
    let is_in_name = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_-".contains(byte);
    let (mut found, mut done) = (Vec::new(), 0);
    while let Some(hint) = HINT.find_at(text, done) {
        let (before, after) = text.as_bytes().split_at(hint.start());
        let mut start = hint.start() - before.iter().rev().take_while(is_in_name).count();
        done = hint.start() + after.iter().take_while(is_in_name).count();
        if text[..start].ends_with('\\') && text[start..].starts_with(['n', 'r', 't']) {
            start += 1;
        }
        if let Some(value) = value_of(text, start..done) {
            done = value.end;
            found.push(value);
        }
    }
    found
}

/// The secret in the value of a field called `name`.
pub(super) fn in_field(name: &str, value: &str) -> Option<Range<usize>> {
    let named =
        (name.len() <= LONGEST_NAME && HINT.is_match(name)).then(|| names::classify(name))??;
    secret_in(value, named, Form::Data)
}

pub(super) fn client_credentials(settings: &str) -> Vec<Range<usize>> {
    if !HINT.is_match(settings) {
        return Vec::new();
    }
    let all = CLIENT_SETTING.captures_iter(settings);
    all.filter(|it| names::is_client_credential(&it[1]))
        .filter_map(|it| Some(it.get(2)?.range()))
        .collect()
}

fn value_of(text: &str, name: Range<usize>) -> Option<Range<usize>> {
    let (before, after) = (&text[..name.start], &text[name.end..]);
    let link = LINK.find(after).filter(|_| name.len() <= LONGEST_NAME)?.as_str();
    let (start, name) = (name.end + link.len(), &text[name]);
    let rest = &text[start..text.floor_char_boundary(start + LONGEST_VALUE)];
    let is_flag = name.starts_with("--");
    let is_spoken = link.starts_with(" is");
    if (link == " " && !is_flag) || (link == ">" && !before.ends_with('<')) {
        return None;
    }
    let named = names::classify(name)?;
    let is_json = link.contains('"') && link.contains(':');
    let is_variable = link == "=" && names::is_capitals(name);
    let quote = &rest[..rest.len() - rest.trim_start_matches('\\').len()];
    let (value, form) = if rest[quote.len()..].starts_with(['"', '\'', '`']) {
        let quote = &rest[..=quote.len()];
        // In `input("Password: ")` the quote closes the string that the name is in.
        let is_closing = !link.contains(['"', '\''])
            && link.contains(':')
            && line_of(before).matches(quote).count() % 2 == 1;
        let length = closing(&rest[quote.len()..], quote).filter(|_| !is_closing)?;
        let form = if is_json || is_variable { Form::Data } else { Form::Literal };
        (quote.len()..quote.len() + length, form)
    } else {
        let is_header = link.starts_with(':') && names::is_client_credential(name);
        let is_cookie = is_header && name.to_ascii_lowercase().ends_with("cookie");
        let skipped = SCHEME.find(rest).filter(|_| is_header).map_or(0, |it| it.end());
        let stops = match () {
            () if is_cookie => "",
            () if is_variable && !before.ends_with([';', '&', '?', '(']) => " \t",
            () if link == ">" => "<",
            () if starts_line(before) && link != "=" => " \t",
            () => " \t,;&)}]",
        };
        let length = unquoted(&rest[skipped..], stops);
        let tail = &rest[skipped + length..];
        let mut value = rest[skipped..skipped + length].trim_end_matches([',', ';']);
        if is_spoken {
            value = value.trim_end_matches('.');
        }
        let is_alone = (starts_line(before) || link.contains("value"))
            && (link == "=" || link.contains(':'))
            && value.len() == length
            && (tail.is_empty() || tail.starts_with(['\n', '\r', '\\', '"']));
        let is_call = value.split_once(['(', '[']).is_some_and(|(called, _)| {
            called.bytes().all(|it| it.is_ascii_alphanumeric() || b"_.".contains(&it))
                && (!called.bytes().any(|it| it.is_ascii_digit()) || values::is_code(called))
        });
        let is_name = values::is_code(value) && (!is_variable || value.contains('.'));
        if is_call || (is_name && skipped == 0) || value.starts_with(['=', '-', '{', ':', '>']) {
            return None;
        }
        let is_number = is_json && value.bytes().all(|it| it.is_ascii_digit());
        let is_query = link == "=" && before.ends_with([';', '&', '?']);
        let form = match () {
            () if is_variable || is_number || skipped > 0 => Form::Data,
            () if is_alone || is_query || link == ">" || (is_flag && link == "=") => Form::Literal,
            () => Form::Bare,
        };
        (skipped..skipped + value.len(), form)
    };
    let secret = secret_in(&rest[value.clone()], named, form)?;
    Some(start + value.start + secret.start..start + value.start + secret.end)
}

/// The part of `value` that is secret, which leaves out a scheme such as `Bearer`.
fn secret_in(value: &str, named: Named, form: Form) -> Option<Range<usize>> {
    let start = SCHEME.find(value).filter(|_| named != Named::Password).map_or(0, |it| it.end());
    let secret = &value[start..];
    // A private key is found by its shape, with the same bounds wherever it stands.
    let is_other = values::is_stand_in(secret)
        || values::is_prose(secret)
        || values::is_path(secret)
        || ["-----BEGIN", "http://", "https://"].iter().any(|it| secret.starts_with(it));
    let is_mixed = secret.len() >= 6 && values::has_letter_and_digit(secret);
    let is_secret = match (named, form) {
        _ if is_other => false,
        (Named::Doubtful, _) => values::is_random(secret) || (is_mixed && secret.len() >= 20),
        (_, Form::Bare) | (Named::Variable, Form::Literal) => is_mixed || values::is_random(secret),
        (Named::Password, Form::Data) => true,
        (Named::Password, Form::Literal) => secret.len() >= 4 && !values::is_stock(secret),
        (_, _) if secret.contains(' ') && !secret.contains('=') => false,
        (_, Form::Data) => start > 0 || values::is_distinctive(secret),
        (Named::Credential, Form::Literal) => {
            is_mixed
                || (secret.len() >= 12 && !values::is_stock(secret) && !values::is_code(secret))
        }
    };
    is_secret.then_some(start..value.len())
}

/// Where the string that `quote` opened ends, if it does on this line.
fn closing(rest: &str, quote: &str) -> Option<usize> {
    let line = rest.split('\n').next()?;
    line.match_indices(quote).map(|(at, _)| at).find(|&at| {
        let backslashes = at - line[..at].trim_end_matches('\\').len();
        backslashes.is_multiple_of(2 * quote.len())
    })
}

/// The length of a value that ends at one of `stops`, a quote or the end of its line.
fn unquoted(rest: &str, stops: &str) -> usize {
    let is_end = |&(at, character): &(usize, char)| {
        stops.contains(character)
            || "\n\r\"'`，。；".contains(character)
            || (character == '\\' && rest[at + 1..].starts_with(['n', 'r', 't', '"', '\'', '\\']))
    };
    rest.char_indices().find(is_end).map_or(rest.len(), |(at, _)| at)
}

/// The last line of `before`, as far back as a name's line is read.
fn line_of(before: &str) -> &str {
    let near = &before[before.ceil_char_boundary(before.len().saturating_sub(200))..];
    let line = near.rsplit('\n').next().unwrap_or(near);
    line.rsplit("\\n").next().unwrap_or(line)
}

/// Whether only indentation, a line number, a diff's sign or a dotted prefix comes before.
fn starts_line(before: &str) -> bool {
    let line = line_of(before);
    let is_in_prefix = |it: char| it.is_ascii_alphanumeric() || "._".contains(it);
    let line = if line.ends_with('.') { line.trim_end_matches(is_in_prefix) } else { line };
    !line.replace("\\t", "").contains(|it: char| it.is_alphabetic() || "({".contains(it))
}
