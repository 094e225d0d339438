//! Regular expressions that are compiled on first use, and tested to compile.

use regex::Regex;

/// Declares patterns in verbose syntax, where a space is written `\ `.
macro_rules! patterns {
    ($($(#[$doc:meta])* $visibility:vis $name:ident = $pattern:literal;)*) => {
        $($(#[$doc])*
        $visibility static $name: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| $crate::text::patterns::compile($pattern));)*

        #[test]
        fn every_pattern_compiles_and_needs_text() {
            $(assert!(!$name.is_match(""), stringify!($name));)*
        }
    };
}
pub(crate) use patterns;

/// Classes are ASCII, as Unicode's would make the search of any other text slow.
pub(crate) fn compile(pattern: &str) -> Regex {
    let ascii = [(r"\b", r"(?-u:\b)"), (r"\d", "[0-9]"), (r"\w", "[0-9A-Za-z_]")];
    let pattern = ascii.iter().fold(pattern.to_owned(), |it, (class, own)| it.replace(class, own));
    Regex::new(&format!("(?x){pattern}")).expect("the patterns are tested constants")
}
