//! What a value looks like: a placeholder, a reference to a secret, a word, or something random.

use super::names::{self, is_in};

/// What examples and default set-ups use for a password, and words that follow a name in prose
/// and in types.
const STOCK: &str = "test testing admin root user guest default example sample dummy fake mock \
    changeme foo bar foobar baz abc pw pwd pass postgres mysql redis invalid wrong required \
    optional unknown value text str string bytes int bool boolean any object";
const NOTHING: &str = "none null nil undefined true false yes no empty unset redacted hidden removed enabled disabled";
/// Technical terms that have digits and often appear near secrets: `base64`, `sha256`.
const TERMS: &str = "base utf sha md aes rsa oauth argon pbkdf bcrypt scrypt ascii latin bit bits";
const SECRET_WORDS: &str = "password passwd passphrase pass pwd pw secret token key apikey";

fn has(value: &str, is_wanted: impl Fn(&u8) -> bool) -> bool {
    value.as_bytes().iter().any(is_wanted)
}

pub(super) fn has_letter_and_digit(value: &str) -> bool {
    has(value, u8::is_ascii_alphabetic) && has(value, u8::is_ascii_digit)
}

/// Whether it stands for a secret that is elsewhere: `$KEY`, `{{ key }}`, `<your key>`, `***`.
pub(super) fn is_placeholder(value: &str) -> bool {
    let is_wrapped =
        |(open, close): &(&str, &str)| value.starts_with(open) && value.ends_with(close);
    let is_variable = value.strip_prefix('$').is_some_and(|name| {
        name.starts_with(['{', '('])
            || names::is_capitals(name)
            || name.bytes().all(|it| it.is_ascii_lowercase() || it == b'_')
    });
    let words = if value.len() < 16 { names::words(value) } else { Vec::new() };
    let is_term = |word: &str| is_in(TERMS, word.trim_end_matches(|it: char| it.is_ascii_digit()));
    is_variable
        || [("{", "}"), ("<", ">"), ("[", "]"), ("%", "%"), ("%", "s")].iter().any(is_wrapped)
        || ["[secret", "[hidden", "your-", "your_", "YOUR_"].iter().any(|it| value.contains(it))
        || value.ends_with("...")
        || value.chars().all(|it| !it.is_alphanumeric() || it == 'x' || it == 'X')
        || is_in(NOTHING, value)
        || (!words.is_empty() && words.iter().all(|word| is_term(word)))
}

/// Whether it is made of words such as `test` and `password` alone.
pub(super) fn is_stock(value: &str) -> bool {
    let is_stock = |word: &str| is_in(STOCK, word) || is_in(SECRET_WORDS, word);
    let is_pair =
        |word: &str| (2..word.len()).any(|at| is_stock(&word[..at]) && is_stock(&word[at..]));
    value.len() < 32
        && value.bytes().all(|it| it.is_ascii_alphabetic() || b"-_ ".contains(&it))
        && names::words(value).iter().all(|word| is_stock(word) || is_pair(word))
}

/// Whether it reads as a label or a message about a secret.
pub(super) fn is_prose(value: &str) -> bool {
    value.contains(' ')
        && (value.ends_with(['.', ':', ' ']) || value.to_lowercase().contains("password"))
}

fn mentions_secret(value: &str) -> bool {
    names::words(value).iter().any(|word| is_in(SECRET_WORDS, word))
}

/// Whether, without quotes, it reads as a variable or an attribute: `raw_password`, `self.pw2`.
pub(super) fn is_code(value: &str) -> bool {
    let is_name = |part: &str| {
        part.starts_with(|it: char| it.is_ascii_alphabetic() || it == '_')
            && part.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_')
    };
    let digits = value.bytes().filter(u8::is_ascii_digit).count();
    value.split('.').all(is_name)
        && !is_random(value)
        && digits <= 1
        && (mentions_secret(value) || value.contains('.') || (digits == 0 && value.contains('_')))
}

/// Whether it reads as a secret that is taken from an object: `settings.SECRET_KEY`.
pub(super) fn is_attribute(value: &str) -> bool {
    value.contains('.') && is_code(value) && mentions_secret(value)
}

/// Whether a name in code is written as a type's is: `SecretStr`, `forms.CharField`.
pub(super) fn is_type(value: &str) -> bool {
    has(value, u8::is_ascii_uppercase) && !has(value, u8::is_ascii_digit)
}

/// Whether it begins as a call or an index does: `make_token(user)`, `data[name]`.
pub(super) fn is_call(value: &str) -> bool {
    value.split_once(['(', '[']).is_some_and(|(called, _)| {
        called.bytes().all(|it| it.is_ascii_alphanumeric() || b"_.".contains(&it))
            && (!has(called, u8::is_ascii_digit) || is_code(called))
    })
}

/// Whether it looks generated: a long run of it keeps switching among digits, capitals and lower case.
pub(super) fn is_random(value: &str) -> bool {
    let bytes = value.as_bytes();
    let changes = bytes.windows(2).filter(|pair| {
        pair.iter().all(u8::is_ascii_alphanumeric)
            && (pair[0].is_ascii_digit() != pair[1].is_ascii_digit()
                || (pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase()))
    });
    let needed = if has(value, u8::is_ascii_digit) { 3 } else { value.len() / 4 };
    let is_long_hex = value.len() >= 24 && bytes.iter().all(u8::is_ascii_hexdigit);
    value.len() >= 12 && !value.contains(' ') && (is_long_hex || changes.count() >= needed)
}

/// Base64 can begin with a slash too, but has no dots, and has capitals throughout.
pub(super) fn is_path(value: &str) -> bool {
    let capitals = value.bytes().filter(u8::is_ascii_uppercase).count();
    let is_base64 = !value.contains('.') && capitals * 5 >= value.len() && is_random(value);
    ["/", "~/", "./", "../"].iter().any(|start| value.starts_with(start)) && !is_base64
}

/// Whether it can be replaced even inside a word, with no fear of hitting ordinary text.
pub(super) fn is_safe_to_replace(value: &str) -> bool {
    value.len() >= 12 || (value.len() >= 7 && has_letter_and_digit(value))
}

/// Whether the same word elsewhere in a run is likely to be this secret.
pub(super) fn is_distinctive(value: &str) -> bool {
    (value.len() >= 6 && !is_stock(value)) || (value.len() >= 4 && has_letter_and_digit(value))
}
