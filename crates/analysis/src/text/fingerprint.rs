//! Fast 64-bit hashes by which values are compared. They may change with any build.

use std::hash::{BuildHasher, Hash};

use loopscope_trace::json;
use serde_json::Value;

use super::mask::{is_volatile_key, mask_volatile};
use super::stem::with_stem;
use super::tokens::tokens;
use super::wording::name_words;

pub(crate) fn hash(value: impl Hash) -> u64 {
    foldhash::quality::FixedState::default().hash_one(value)
}

/// Combines two hashes, in order.
pub(crate) fn mix(first: u64, second: u64) -> u64 {
    let product = u128::from(first ^ 0x9e37_79b9_7f4a_7c15) * 0xd6e8_feb8_6659_fd93;
    ((product >> 64) as u64 ^ product as u64).wrapping_add(second).rotate_left(23)
}

/// Equal for values that are equal as canonical JSON.
pub(crate) fn exact(value: &Value) -> u64 {
    structure(value, &|text| hash(text), &|_| false)
}

/// Equal for values that differ only in times, durations and random ids.
pub(crate) fn masked(value: &Value) -> u64 {
    structure(&json::unwrapped(value), &|text| hash(&*mask_volatile(text)), &is_volatile_key)
}

/// Equal for values that only reword each other.
pub(crate) fn gist(value: &Value) -> u64 {
    structure(value, &text_gist, &|_| false)
}

/// The stem of each word of `text` that carries meaning, in lower case.
pub(crate) fn content_words(text: &str) -> impl Iterator<Item = u64> {
    let words = name_words(text).into_iter().filter(|word| !is_filler(word));
    words.flat_map(|word| match word.is_ascii() {
        true => vec![with_stem(&word, |stem| hash(stem))],
        false => tokens(&word).map(|token| token.hash).collect(),
    })
}

fn structure(value: &Value, of_text: &impl Fn(&str) -> u64, skip: &impl Fn(&str) -> bool) -> u64 {
    match value {
        Value::Null => 1,
        Value::Bool(flag) => 2 + u64::from(*flag),
        Value::Number(_) => mix(4, hash(json::canonical(value))),
        Value::String(text) => of_text(text),
        Value::Array(items) => {
            items.iter().fold(5, |sum, item| mix(sum, structure(item, of_text, skip)))
        }
        // A sum does not depend on the order of the keys.
        Value::Object(object) => object
            .iter()
            .filter(|(key, _)| !skip(key))
            .map(|(key, item)| hash((key, structure(item, of_text, skip))))
            .fold(6, u64::wrapping_add),
    }
}

/// Code is its visible characters. Prose is its set of content words, and its numbers in order.
fn text_gist(text: &str) -> u64 {
    let is_code = text.contains(['=', '{', '<', '>', '[', '+', '\t'])
        || text.contains("\n  ")
        || text.as_bytes().windows(2).any(|pair| pair[1] == b'(' && pair[0] != b' ');
    if is_code {
        // Indentation can carry meaning, so only blank lines and trailing space are dropped.
        let lines = text.lines().map(str::trim_end).filter(|line| !line.is_empty());
        return lines.fold(7, |sum, line| mix(sum, hash(line)));
    }
    let lower = text.to_lowercase();
    let mut numbers = 8;
    let mut words = Vec::new();
    for token in tokens(&lower) {
        let word = &lower[token.span.clone()];
        if word.bytes().any(|byte| byte.is_ascii_digit()) {
            let negative = lower[..token.span.start].ends_with('-');
            numbers = mix(numbers, token.hash ^ u64::from(negative));
        } else if !is_filler(word) {
            words.push(with_stem(word, |stem| hash(stem)));
        }
    }
    // One or two words are a label, such as "option a", in which every letter counts.
    if words.len() < 2 {
        return tokens(&lower).fold(numbers, |sum, token| mix(sum, token.hash));
    }
    words.sort_unstable();
    words.dedup();
    words.into_iter().fold(numbers, mix)
}

#[rustfmt::skip]
pub(crate) fn is_filler(word: &str) -> bool {
    matches!(
        word,
        "a" | "an" | "the" | "is" | "are" | "was" | "were" | "be" | "been" | "to" | "of" | "and"
            | "that" | "this" | "it" | "its" | "we" | "i" | "you" | "our" | "please" | "just"
            | "really" | "very" | "also" | "again" | "still" | "now" | "then" | "so" | "will"
            | "should" | "has" | "have" | "for" | "in" | "s"
            | "的" | "了" | "请" | "是" | "把" | "吧" | "再" | "也" | "很" | "地"
    )
}
