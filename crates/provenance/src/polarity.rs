//! Whether a sentence affirms or denies some of its words.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use crate::words::pattern;

/// How far before some words a negation bears on them, in bytes.
const NEGATION_REACH: usize = 16;

const NEGATION: &str = concat!(
    r"\b(no|not|non|never|without|neither|nor|none|cannot|lacks?|lacking|unavailable|absence|false",
    r"|disabled|unable|ineligible)\b|n['’]t\b|不|没|无|未|非|否",
);

static NO_NEGATION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\bnot (only|just)\b|不仅|不但|不错|非常|未来|无线|无论"));

static NEGATES: LazyLock<Regex> = LazyLock::new(|| pattern(NEGATION));

/// A negation and at most two more words, at the end of what comes before.
static DENIES_NEXT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(r"(?:{NEGATION})(?:[ -](?:[a-z]+ ){{0,2}}|[一-龥]{{0,2}})$"))
});

static DENIES_PREVIOUS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^[a-z ]{0,16}\b(is|are|was|were)( not|n['’]t| un) ?(available|offered|allowed|accepted|included)",
        r"|^[*: ：]+(no\b|false\b|none\b|否|无)",
    ))
});

static NEW_CLAUSE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r";|，|但|\b(but|however|while|although|though|whereas|yet)\b",
        r"|\band (it|they|there|has|have|is|does|do|offers|provides)\b|, and the\b",
    ))
});

static UNKNOWN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"\b(unknown|unclear|unspecified|specif(y|ied)|information|mention(ed)?|listed|data|details?",
        r"|provided|stated|null)\b|未知|不详|信息|提及|说明",
    ))
});

static CONDITIONAL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\b(if|unless|whether|would|once|until|only|must|should|requires?)\b|如果|是否|除非|若|只有",
    )
});

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Polarity {
    Affirmed,
    Denied,
    /// Its clause has a negation, which may be about something else.
    NearDenial,
    /// It is said to be unknown, or stands in a condition.
    Open,
}

/// The text in lower case, with blanks for the phrases that only look like negations.
fn plain(text: &str) -> String {
    let blanks = |found: &regex::Captures| " ".repeat(found[0].len());
    NO_NEGATION.replace_all(&text.to_ascii_lowercase(), blanks).into_owned()
}

pub(crate) fn has_negation(text: &str) -> bool {
    NEGATES.is_match(&plain(text))
}

/// Whether a negation stands among the words at `span`, or just before them.
pub(crate) fn is_negated_at(text: &str, span: &Range<usize>) -> bool {
    let start = span.start.saturating_sub(NEGATION_REACH);
    NEGATES.find_iter(&plain(text)).any(|it| it.end() > start && it.start() < span.end)
}

/// What the sentence says of the words at `span`.
pub(crate) fn polarity(text: &str, span: &Range<usize>) -> Polarity {
    let lower = plain(text);
    let start = NEW_CLAUSE.find_iter(&lower[..span.start]).last().map_or(0, |it| it.end());
    let end = NEW_CLAUSE.find(&lower[span.end..]).map_or(lower.len(), |it| span.end + it.start());
    let (before, after) = (&lower[start..span.start], &lower[span.end..end]);
    let clause = &lower[start..end];
    // A negation that opens a later phrase, as in "has a pool and no gym", reaches only forward.
    let is_negated = NEGATES.is_match(before)
        || NEGATES.find(after).is_some_and(|it| {
            !["and ", "with ", ", "].iter().any(|joint| after[..it.start()].ends_with(joint))
        });
    let is_unknown = UNKNOWN.is_match(clause)
        && (is_negated
            || ["unknown", "unclear", "unspecified", "null"].iter().any(|it| clause.contains(it)));
    if is_unknown || CONDITIONAL.is_match(clause) {
        Polarity::Open
    } else if DENIES_NEXT.is_match(before) || DENIES_PREVIOUS.is_match(after) {
        Polarity::Denied
    } else if is_negated {
        Polarity::NearDenial
    } else {
        Polarity::Affirmed
    }
}
