//! The one stemmer: Snowball's for English.

use std::cell::RefCell;

use foldhash::HashMap;
use rust_stemmers::{Algorithm, Stemmer};

const LONGEST_WORD: usize = 32;
const MOST_REMEMBERED: usize = 50_000;

thread_local! {
    /// Stemming costs many times what a look-up does, and a run has few distinct words.
    static STEMS: RefCell<HashMap<Box<str>, Box<str>>> = RefCell::default();
}

/// Gives `take` the stem of an English word, in lower case, or any other word as it is. A stem need
/// not be a word, only the same for each form.
pub fn with_stem<T>(word: &str, take: impl FnOnce(&str) -> T) -> T {
    let is_english = word.bytes().all(|byte| byte.is_ascii_alphabetic());
    if !is_english || !(4..=LONGEST_WORD).contains(&word.len()) {
        return take(word);
    }
    STEMS.with_borrow_mut(|stems| {
        if let Some(stem) = stems.get(word) {
            return take(stem);
        }
        if stems.len() >= MOST_REMEMBERED {
            stems.clear();
        }
        let stem = Stemmer::create(Algorithm::English).stem(&word.to_ascii_lowercase()).into();
        take(stems.entry(word.into()).or_insert(stem))
    })
}
