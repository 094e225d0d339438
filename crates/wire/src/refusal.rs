//! What a server's error says is wrong with a request.

use crate::failure::is_overflow;

/// A smaller number in an error is a part of a name, or leaves no room for a reply.
const LEAST_OUTPUT_LIMIT: u64 = 256;

pub(crate) struct Refusal<'a> {
    text: &'a str,
    lower_case: String,
}

impl<'a> Refusal<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, lower_case: text.to_lowercase() }
    }

    /// Whether it holds `field` as a whole word.
    pub fn names(&self, field: &str) -> bool {
        self.text.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == field)
    }

    /// Whether it holds one of `phrases`, which are in lower case.
    pub fn says(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.lower_case.contains(phrase))
    }

    pub fn is_overflow(&self) -> bool {
        is_overflow(&self.lower_case)
    }

    /// The highest output limit that it allows, if it is about the limit that was `sent`.
    pub fn output_limit(&self, sent: u64) -> Option<u64> {
        if !self.says(&["max_tokens", "completion_tokens", "output_tokens", "outputtokens"]) {
            return None;
        }
        let words: Vec<&str> = self.text.split_whitespace().collect();
        let number =
            |word: &str| word.trim_matches(|c: char| c.is_ascii_punctuation()).parse().ok();
        let allowed: Option<u64> = if self.is_overflow() {
            // What the input leaves of the window.
            words.windows(5).find_map(|words| match *words {
                [input, "+", _, ">", window] | [_, ">", window, "-", input] => {
                    u64::checked_sub(number(window)?, number(input)?)
                }
                _ => None,
            })
        } else {
            let is_exclusive = u64::from(self.says(&["(exclusive)"]));
            let numbers = words.iter().filter_map(|word| number(word));
            numbers
                .map(|it| it.saturating_sub(is_exclusive))
                .filter(|it| it + is_exclusive < sent)
                .max()
        };
        allowed.filter(|limit| (LEAST_OUTPUT_LIMIT..sent).contains(limit))
    }
}
