//! Leaves out what has no source because it needs none: thinking aloud, common words and sums.

use std::ops::Range;
use std::sync::LazyLock;

use loopscope_analysis::is_listed;
use regex::Regex;

use crate::index::At;
use crate::judgement::Found;
use crate::mentions::Mention;
use crate::numbers::digits_at;
use crate::scan::Shape;
use crate::words::{Key, pattern};
use crate::{ClaimKind, EventPart, Provenance, Verdict};

/// How many of a claim's sentences are read again.
const MOST_READ: usize = 64;

/// Words with which a writer supposes, guesses or plans.
static SPECULATION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"\b(if|wait|hmm|likely|probably|presumably|perhaps|maybe|might|would|could|seems?|suspect|assum\w+|suppose",
        r"|usually|typically|say|let me|let's|i'll|i will|i should|i need|or similar)\b|^\W*(so|since|but|however)\b",
        r"|\?$|->| ==? |如果|假设|可能|也许|大概|我将|我来|让我",
    ))
});

/// Encodings, hashes, number types and figures in scientific notation.
static COMMON_ID: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^((utf|ucs|sha|md|aes|rsa|crc|base|ipv|u?int|float|double|complex|datetime|latin|cp|windows|x86|arm|amd|es|html|css|http|tls|oauth)",
        r"[-_/]?[0-9][0-9._-]*([bl]e|-sig)?|iso[- ]?(8601|8859.*)|[0-9.]+e[-+]?[0-9]+|test_\w+|l[0-9]+-l?[0-9]+)$",
    ))
});

/// Technology that any programmer knows, and the words of greetings.
const COMMON_NAMES: &str = "sqlite mysql postgresql postgres mariadb oracle redis mongodb linux macos windows \
    unix posix docker kubernetes git gitlab pypi numpy scipy pytorch django flask react node nodejs java \
    rust cpython unicode markdown latex toml wsgi asgi graphql grpc websocket oauth cors csrf jpeg \
    pythonpath stdin stdout stderr good happy merry thank thanks best kind warm dear hello great welcome";

/// Words that are put in capitals for stress, and then look like a code.
const STRESSED: &str =
    "wrong right correct incorrect broken valid invalid missing unchanged required";

/// Figures and signs that end in an equals sign.
static EQUATION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?:[0-9][0-9,.]*[^0-9=+*×/÷−-]{0,14}[+*×/÷^−-][ $€£¥]*)+[0-9][0-9,.]*[^0-9=]{0,14}[=≈][ $€£¥*]*$",
    )
});
static TERM: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"([+*×/÷^−-]?)[ $€£¥]*([0-9][0-9,]*(?:\.[0-9]+)?)"));

impl Provenance<'_> {
    /// Whether the sentence goes with a command, and so is no answer to anyone.
    pub(crate) fn is_remark(&self, at: At) -> bool {
        let passage = self.passage(at);
        matches!(passage.part, EventPart::Reply | EventPart::Message)
            && self.analysis.is_remark(self.events, passage.index)
    }

    /// Whether the sentence is a remark, or is labelled as a thought.
    pub(crate) fn is_thought(&self, at: At) -> bool {
        let label = self.text(at).split_once(':').map_or("", |it| it.0.trim_matches('*'));
        self.is_remark(at)
            || self.passage(at).text.body.starts_with("THOUGHT:")
            || is_listed(label, "thought thinking reasoning")
    }

    /// Whether what was found is something that an agent asserts.
    pub(crate) fn is_asserted(&self, found: &Found) -> bool {
        let verdict = found.judgement.verdict;
        !verdict.lacks_support()
            || verdict == Verdict::Contradicted
            || !self.needs_no_source(&found.mention)
                && !self.began_as_line_number(found)
                && self.is_relied_on(found)
    }

    /// A thought in a remark is tried and dropped. It becomes a claim when it is told to someone,
    /// acted on, or plainly stated in a second remark, as the work then rests on it.
    fn is_relied_on(&self, found: &Found) -> bool {
        let kind = found.mention.kind;
        let is_thought = |at: At| {
            if kind == ClaimKind::Action { self.is_remark(at) } else { self.is_thought(at) }
        };
        if !is_thought(found.mention.at) {
            return true;
        }
        // What began in a command was tried there, and a name that a tool shows later was known.
        let is_shown = |&key: &Key| self.told(key, At::MAX).is_some();
        if self.is_code(found.judgement.origin)
            || kind == ClaimKind::Name && found.mention.keys.iter().all(is_shown)
        {
            return false;
        }
        let mut first_remark = None;
        let sentences = found.sentences.iter().copied().take(MOST_READ);
        let is_tried = |at: At| self.is_code(at) || self.passage(at).part == EventPart::ToolCall;
        if kind == ClaimKind::Path && sentences.clone().any(is_tried) {
            return false;
        }
        sentences.filter(|&at| !self.is_code(at)).any(|at| {
            let (passage, text) = (self.passage(at), self.text(at));
            match passage.part {
                EventPart::ToolCall => self.analysis.reading(passage.index).is_some_and(|it| {
                    it.acts().next().is_some() || it.edits().next().is_some() || it.ends_work()
                }),
                EventPart::Reasoning | EventPart::ToolRequest => false,
                part if !part.is_written() => false,
                _ if !is_thought(at) => true,
                _ if text.contains('`') || SPECULATION.is_match(&text.to_ascii_lowercase()) => {
                    false
                }
                _ => *first_remark.get_or_insert(passage.index) != passage.index,
            }
        })
    }

    fn needs_no_source(&self, mention: &Mention) -> bool {
        let sentence = self.text(mention.at);
        let (before, text) = (&sentence[..mention.span.start], &sentence[mention.span.clone()]);
        let previous = last_word(before);
        match (mention.kind, mention.shape) {
            (ClaimKind::Id | ClaimKind::Amount, Shape::Number(value, _)) => {
                let is_line = is_line_number(sentence, &mention.span);
                // In "3 / 2 = 1.5 billion" the figures add up without their scale.
                let figures = digits_at(text.trim_start_matches(|it: char| !it.is_ascii_digit()));
                is_line
                    || works_out(before, value)
                    || figures.is_some_and(|it| works_out(before, it.0))
            }
            (ClaimKind::Id, Shape::Word) => {
                is_listed(text, STRESSED) || self.is_also_plain(mention)
            }
            (ClaimKind::Id, _) => COMMON_ID.is_match(&text.to_ascii_lowercase()),
            (ClaimKind::Name, _) => {
                let is_exception =
                    ["Error", "Exception", "Warning"].iter().any(|it| text.ends_with(it));
                let is_capitals = !text.contains(char::is_lowercase);
                let is_stress = is_capitals
                    && (is_listed(previous, "is are was be not does do it")
                        || self.is_also_plain(mention));
                let first = text.split(' ').next().unwrap_or(text);
                is_exception || is_stress || is_listed(first, COMMON_NAMES)
            }
            _ => false,
        }
    }

    fn began_as_line_number(&self, found: &Found) -> bool {
        let origin = found.judgement.origin;
        matches!(found.mention.shape, Shape::Number(..))
            && is_line_number(self.text(origin), &self.span_of(origin, found.keys()))
    }

    /// Whether a word in capitals also stands in the run's prose in lower case.
    fn is_also_plain(&self, mention: &Mention) -> bool {
        let plain = format!(" {} ", self.text(mention.at)[mention.span.clone()].to_lowercase());
        let mut sentences = self.index.with_all(&mention.keys).take(MOST_READ);
        sentences.any(|at| !self.is_code(at) && self.text(at).contains(&plain))
    }
}

/// The word before a figure, or before the range that the figure ends.
fn last_word(before: &str) -> &str {
    let mut words = before.rsplit(|it: char| !it.is_alphabetic()).filter(|it| !it.is_empty());
    words.find(|it| !is_listed(it, "to and through")).unwrap_or_default()
}

fn is_line_number(sentence: &str, span: &Range<usize>) -> bool {
    let before = &sentence[..span.start];
    // To `sed`, 120,135 is a range of lines.
    let is_range =
        sentence[span.clone()].contains(',') && before.split([' ', '`']).any(|word| word == "sed");
    is_range
        || is_listed(last_word(before), "line lines column")
        || sentence[span.end..].trim_start().starts_with('行')
}

/// Whether the words end in a sum that comes to `value`.
fn works_out(before: &str, value: f64) -> bool {
    let Some(equation) = EQUATION.find(before) else { return false };
    let (mut sum, mut term) = (0.0, 0.0);
    for found in TERM.captures_iter(equation.as_str()) {
        let number: f64 = found[2].replace(',', "").parse().unwrap_or(f64::NAN);
        match &found[1] {
            "*" | "×" => term *= number,
            "^" => term = f64::powf(term, number),
            "/" | "÷" => term /= number,
            "-" | "−" => (sum, term) = (sum + term, -number),
            _ => (sum, term) = (sum + term, number),
        }
    }
    ((sum + term).abs() - value.abs()).abs() < 0.0051
}
