//! Finds a phrase in a text, whatever its case and punctuation.

use std::ops::Range;

use loopscope_trace::words;

/// Puts `word` into `folded` in lower case. Each character is folded alone, so that the beginning
/// of a word folds as the whole word does.
pub(super) fn fold(word: &str, folded: &mut String) {
    folded.clear();
    if word.is_ascii() {
        folded.push_str(word);
        folded.make_ascii_lowercase();
    } else {
        let lower = word.chars().flat_map(char::to_lowercase);
        folded.extend(lower.map(|letter| if letter == 'ς' { 'σ' } else { letter }));
    }
}

/// Words in a row, in any case and with any punctuation between. The last may be unfinished.
pub struct Phrase(pub(super) Vec<String>);

impl Phrase {
    /// `None` if `query` has no letter or digit.
    pub fn new(query: &str) -> Option<Self> {
        let folded = |place: Range<usize>| {
            let mut word = String::new();
            fold(&query[place], &mut word);
            word
        };
        Some(Self(words(query).map(folded).collect())).filter(|phrase| !phrase.0.is_empty())
    }

    /// Where the phrase first stands in `text`.
    pub(super) fn find(&self, text: &str) -> Option<Range<usize>> {
        let mut folded = String::new();
        let mut fits = |position: usize, word: &str| {
            fold(word, &mut folded);
            let wanted = &self.0[position];
            if position + 1 == self.0.len() {
                folded.starts_with(wanted)
            } else {
                folded == *wanted
            }
        };
        words(text).find_map(|first| {
            if !fits(0, &text[first.clone()]) {
                return None;
            }
            let rest = &text[first.end..];
            let mut following = words(rest);
            let mut end = 0;
            for position in 1..self.0.len() {
                end = following.next().filter(|word| fits(position, &rest[word.clone()]))?.end;
            }
            Some(first.start..first.end + end)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Phrase;

    fn found<'a>(query: &str, text: &'a str) -> Option<&'a str> {
        Phrase::new(query).unwrap().find(text).map(|place| &text[place])
    }

    #[test]
    fn a_phrase_is_found_whatever_its_case_and_punctuation() {
        assert_eq!(found("fips 14", "needs FIPS-140 mode"), Some("FIPS-140"));
        assert_eq!(found("user id", "a user, a user_id"), Some("user_id"));
        assert_eq!(found("循环", "进入死循环了"), Some("循环"));
        assert_eq!(found("oauth登录", "用OAuth登录"), Some("OAuth登录"));
        assert_eq!(found("ÉTÉ", "un été"), Some("été"));
        assert_eq!(found("fund", "refund"), None);
        assert_eq!(found("fip 140", "FIPS-140"), None);
        assert!(Phrase::new(" => ").is_none());
    }
}
