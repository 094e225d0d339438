//! Secrets that are recognised by their name: `NAME=value`, `"name": "value"`, `--name value`.
//!
//! Source code has the same forms, so a value that could be code must look more like a secret to count.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::names::{self, NameKind};
use super::{pattern, values};

const LONGEST_VALUE: usize = 4096;
const LONGEST_NAME: usize = 80;

/// Part of every name that [`names::classify`] accepts.
static NAME_PREFILTER: LazyLock<Regex> = LazyLock::new(|| {
    pattern("(?i-u)pass|pw|secret|token|key|auth|cookie|credential|jwt|_pat|mnemonic")
});
/// What stands between a name and its value. Quotes may be escaped, as in JSON held in a string.
static SEPARATOR: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?x-u)^(?:
            \\*["']?,?(?:\s|\\+n)*\\*["']?value\\*["']?:\ *  # a name and a value as two fields
            | :\ ?&?(?:str|string|String)\ =\                # a declaration with a type
            | (?:\\*["'`]\]?|\*\*)?[\ \t]*(?::=|=>|=|:(?:\*\*)?)[\ \t]*
            | (?:\x1b\[[0-9;]*[mK])+=                          # a name in colour
            | >
            | \ (?:is:?\ )?
        )"#,
    )
});
static SCHEME: LazyLock<Regex> =
    LazyLock::new(|| pattern("^(?i-u:bearer|basic|token|digest|apikey) +"));
static CLIENT_SETTING: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?-u:([\w-]+)["']\s*:\s*["'])([^"'\\]+)"#));

/// How certain it is that a value is data and not code.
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
    while let Some(hint) = NAME_PREFILTER.find_at(text, done) {
        let (before, after) = text.as_bytes().split_at(hint.start());
        let mut start = hint.start() - before.iter().rev().take_while(is_in_name).count();
        done = hint.start() + after.iter().take_while(is_in_name).count();
        if text[..start].ends_with('\\') && text[start..].starts_with(['n', 'r', 't']) {
            start += 1;
        } else if text[..start].ends_with("\x1b[") {
            start += text[start..hint.start()].find(['m', 'K']).map_or(0, |at| at + 1);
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
    let named = (name.len() <= LONGEST_NAME && NAME_PREFILTER.is_match(name))
        .then(|| names::classify(name))??;
    secret_in(value, named, Form::Data)
}

pub(super) fn client_credentials(settings: &str) -> Vec<Range<usize>> {
    if !NAME_PREFILTER.is_match(settings) {
        return Vec::new();
    }
    let all = CLIENT_SETTING.captures_iter(settings);
    all.filter(|it| names::is_client_credential(&it[1]))
        .filter_map(|it| Some(it.get(2)?.range()))
        .collect()
}

/// A name with what stands around it.
struct Assignment<'a> {
    before: &'a str,
    name: &'a str,
    link: &'a str,
    /// The text from the value on.
    rest: &'a str,
}

fn value_of(text: &str, name: Range<usize>) -> Option<Range<usize>> {
    let link = SEPARATOR.find(&text[name.end..]).filter(|_| name.len() <= LONGEST_NAME)?.as_str();
    let (before, start) = (&text[..name.start], name.end + link.len());
    let rest = &text[start..text.floor_char_boundary(start + LONGEST_VALUE)];
    let assignment = Assignment { before, name: &text[name], link, rest };
    let named = assignment.named().filter(|_| link != ">" || before.ends_with('<'))?;
    let (value, form) = match rest.trim_start_matches('\\').starts_with(['"', '\'', '`']) {
        true => assignment.quoted(),
        false => assignment.unquoted(),
    }?;
    let secret = secret_in(&rest[value.clone()], named, form)?;
    Some(start + value.start + secret.start..start + value.start + secret.end)
}

impl Assignment<'_> {
    /// In a sentence, `API key` is two words.
    fn named(&self) -> Option<NameKind> {
        let is_placeholder =
            self.before.ends_with('[') && (self.name, self.link) == ("secret", ":");
        let is_verb = self.name.eq_ignore_ascii_case("pass") && self.is_in_sentence();
        if is_placeholder || is_verb {
            return None;
        }
        let word_before =
            self.before.strip_suffix(' ').and_then(|it| line_of(it).rsplit(' ').next());
        let word_before =
            word_before.filter(|it| names::is_in("api access secret private auth", it));
        names::classify(format!("{} {}", word_before.unwrap_or_default(), self.name).trim_start())
    }

    fn is_json(&self) -> bool {
        self.link.contains('"') && self.link.contains(':')
    }

    fn is_variable(&self) -> bool {
        self.link.ends_with('=') && !self.link.contains(' ') && names::is_capitals(self.name)
    }

    fn is_flag(&self) -> bool {
        self.name.starts_with("--")
    }

    /// Whether name and value are part of a sentence, as in `with password hunter2`.
    fn is_in_sentence(&self) -> bool {
        (self.link == " " && !self.is_flag()) || self.link.starts_with(" is")
    }

    fn quoted(&self) -> Option<(Range<usize>, Form)> {
        let Self { before, link, rest, .. } = *self;
        let quote = &rest[..=rest.len() - rest.trim_start_matches('\\').len()];
        // In `input("Password: ")` the quote closes the string that the name is in.
        let is_closing = !link.contains(['"', '\''])
            && (link.contains(':') || self.is_in_sentence())
            && line_of(before).matches(quote).count() % 2 == 1;
        let length = closing(&rest[quote.len()..], quote).filter(|_| !is_closing)?;
        let form = match () {
            () if self.is_json() || self.is_variable() => Form::Data,
            () if self.is_in_sentence() => Form::Bare,
            () => Form::Literal,
        };
        Some((quote.len()..quote.len() + length, form))
    }

    fn unquoted(&self) -> Option<(Range<usize>, Form)> {
        let Self { before, name, link, rest } = *self;
        let is_header = link.starts_with(':') && names::is_client_credential(name);
        let is_in_list = before.ends_with([';', '&', '?']);
        let stops = match () {
            () if is_header && name.to_ascii_lowercase().ends_with("cookie") => "",
            () if link == ">" => "<",
            () if self.is_variable() && !is_in_list && !before.ends_with('(') => " \t",
            () if starts_line(before) && link != "=" && !self.is_in_sentence() => " \t",
            () => " \t,;&)}]",
        };
        let start = SCHEME.find(rest).filter(|_| is_header).map_or(0, |it| it.end());
        let (whole, tail) = rest[start..].split_at(unquoted(&rest[start..], stops));
        let value = whole
            .trim_end_matches(|it| it == ',' || it == ';' || (it == '.' && self.is_in_sentence()));
        let ends_line =
            value == whole && (tail.is_empty() || tail.starts_with(['\n', '\r', '\\', '"']));
        // A line of YAML, of properties or, without indentation, of an INI file.
        let is_setting = ends_line
            && (starts_line(before) || link.contains("value"))
            && (link == "="
                || link.contains(':')
                || (link == " = " && !before.ends_with([' ', '\t'])));
        let line = own_line_of(before).to_ascii_lowercase();
        let follows_user =
            (line.contains("user=") || line.contains("user:") || line.contains("username"))
                && !line.contains(['(', '{'])
                && matches!(link, "=" | ": ")
                && (ends_line || tail.starts_with(' '));
        let is_option = self.is_flag() && (link == "=" || ends_line || tail.starts_with(" -"));
        let is_number = self.is_json() && value.bytes().all(|it| it.is_ascii_digit());
        let form = match () {
            () if self.is_variable() || is_number || start > 0 => Form::Data,
            () if is_setting || follows_user || is_option => Form::Literal,
            () if (is_in_list && link == "=") || link == ">" => Form::Literal,
            () => Form::Bare,
        };
        let is_code = match () {
            () if start > 0 => false,
            () if self.is_variable() => values::is_attribute(value),
            () if is_setting && link.contains(':') => {
                values::is_attribute(value) || (values::is_code(value) && values::is_type(value))
            }
            () if self.is_in_sentence() && !values::is_random(value) => {
                values::is_code(value) || value.contains(['_', '.', '/', '=', ':', '<', '('])
            }
            () => values::is_code(value),
        };
        let is_operator = !self.is_variable() && value.starts_with(['=', '-', '{', ':', '>']);
        (!is_code && !is_operator && !values::is_call(value))
            .then_some((start..start + value.len(), form))
    }
}

/// The part of `value` that is secret, which leaves out a scheme such as `Bearer`.
fn secret_in(value: &str, named: NameKind, form: Form) -> Option<Range<usize>> {
    let start = SCHEME.find(value).filter(|_| named != NameKind::Password).map_or(0, |it| it.end());
    let secret = &value[start..];
    // A private key is found by its shape, with the same bounds wherever it stands.
    let is_other = values::is_placeholder(secret)
        || values::is_prose(secret)
        || (values::is_path(secret) && secret[1..].contains('/'))
        || ["-----BEGIN", "http://", "https://"].iter().any(|it| secret.starts_with(it));
    let is_mixed = secret.len() >= 6 && values::has_letter_and_digit(secret);
    let is_secret = match (named, form) {
        _ if is_other => false,
        (NameKind::Doubtful, _) => values::is_random(secret) || (is_mixed && secret.len() >= 20),
        (NameKind::Password, Form::Data) => true,
        (NameKind::Password, Form::Literal) => secret.len() >= 4 && !values::is_stock(secret),
        _ if secret.contains(' ') && !secret.contains('=') => {
            named == NameKind::Credential && form == Form::Data
        }
        _ if is_mixed || values::is_random(secret) => true,
        _ if start > 0 => form == Form::Data || secret.len() >= 8,
        (NameKind::Credential | NameKind::Variable, Form::Data) => values::is_distinctive(secret),
        (NameKind::Credential, Form::Literal) => {
            secret.len() >= 8 && !values::is_stock(secret) && !values::is_code(secret)
        }
        _ => false,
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

/// The same, but in JSON the first line of a string begins at its quote.
fn own_line_of(before: &str) -> &str {
    let starts = [r#"":""#, r#"": ""#, r#"":\""#, r#"": \""#];
    starts.iter().fold(line_of(before), |line, start| line.rsplit(start).next().unwrap_or(line))
}

/// Whether only indentation, a line number, a diff's sign or a dotted prefix comes before.
fn starts_line(before: &str) -> bool {
    let line = own_line_of(before);
    let is_in_prefix = |it: char| it.is_ascii_alphanumeric() || "._".contains(it);
    let line = if line.ends_with('.') { line.trim_end_matches(is_in_prefix) } else { line };
    !line.replace("\\t", "").contains(|it: char| it.is_alphabetic() || "({".contains(it))
}
