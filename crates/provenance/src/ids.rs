//! What a claim's id is made of. Reviews are stored under it, so this is a stored format.

use crate::mentions::Mention;
use crate::scan::Shape;
use crate::words::{Key, spelling_key};
use crate::{ClaimKind, Provenance};

impl Provenance<'_> {
    /// The mention's identity, which does not depend on the stemmer.
    pub(crate) fn stored_identity(&self, mention: &Mention) -> Key {
        if !matches!(mention.kind, ClaimKind::Name | ClaimKind::Text | ClaimKind::Statement) {
            return mention.identity();
        }
        let (text, atoms) = (self.text(mention.at), self.atoms(mention.at));
        let stored = |&key: &Key| {
            let word = atoms.iter().find(|it| it.key == key && it.shape == Shape::Word);
            word.map_or(key, |word| spelling_key(id_form(&text[word.span.clone()])))
        };
        Mention { keys: mention.keys.iter().map(stored).collect(), ..mention.clone() }.identity()
    }
}

/// A word without its common English endings. Any change here would orphan stored reviews.
fn id_form(word: &str) -> &str {
    if word.len() < 4 || !word.bytes().all(|byte| byte.is_ascii_alphabetic()) {
        return word;
    }
    let cut = |word: &'_ str, endings: &[&str], least: usize| {
        let fits = |ending: &&&str| {
            word.len() >= ending.len() + least
                && word[word.len() - ending.len()..].eq_ignore_ascii_case(ending)
        };
        word.len() - endings.iter().find(fits).map_or(0, |ending| ending.len())
    };
    let mut stem = word;
    if !stem.ends_with("ss") {
        stem = &stem[..cut(stem, &["s"], 3)];
    }
    stem = &stem[..cut(stem, &["ication", "ation", "ment", "able", "ion", "ly"], 4)];
    stem = &stem[..cut(stem, &["ing", "ied", "ed", "ie", "e", "y"], 3)];
    stem = &stem[..cut(stem, &["at"], 4)];
    match stem.as_bytes() {
        [_, _, .., before, last] if before == last => &stem[..stem.len() - 1],
        _ => stem,
    }
}
