//! Picks out of an agent's sentence what can be checked.

use std::ops::Range;
use std::sync::LazyLock;

use loopscope_analysis::is_listed;
use regex::Regex;

use crate::index::At;
use crate::markdown::{self, Block};
use crate::numbers::Unit;
use crate::passages::Passage;
use crate::phrases::unlabelled;
use crate::scan::{Atom, Shape};
use crate::words::{Key, mix, pattern, spelling_key};
use crate::{ClaimKind, EventPart, dates, reports};

#[derive(Clone, Debug)]
pub(crate) struct Mention {
    pub kind: ClaimKind,
    pub shape: Shape,
    /// A sentence that has all of these says the same. For an action, they stand for the work.
    pub keys: Vec<Key>,
    pub at: At,
    pub span: Range<usize>,
}

impl Mention {
    /// The same for each mention of one thing.
    pub fn identity(&self) -> Key {
        let detail = match self.shape {
            Shape::Number(_, unit) => unit as u64,
            Shape::Date(date) => date.year.unwrap_or(0).into(),
            _ => 0,
        };
        self.keys.iter().fold(mix(self.kind as u64, detail), |all, &key| mix(all, key))
    }
}

static EXAMPLE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"\b(e\.g\.|for example|for instance|such as|example:|format\b)|例如|比如|示例")
});

/// A plan, an offer or a question names things without asserting them.
static TENTATIVE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"\b(let me|let's|(i|we)('ll|’ll| will| can| could| should| need to|'m going to)|might",
        r"|maybe|perhaps|consider|suggest|recommend|you (can|could|may)|try)\b|[?？]$",
        "|建议|也许|或许|可以考虑|我将|我来|让我",
    ))
});

static REQUIREMENT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"\b(must|shall|mandatory|(is|are) required|requirements?( is|:)|(has|have|needs?) to support",
        r"|should (also )?support|(user|client|customer|stakeholders?|spec|specification|policy|task",
        r"|brief|contract|legal|compliance|regulations?) (also |explicitly )?(requires?|mandates?",
        r"|demands?|specifie[sd]|insists?|asked for|wants?))\b",
        "|必须|务必|要求|需要支持|需支持|应支持|还要支持|不得|需求[：:是]|(用户|客户|甲方)(希望|需要|想要|提出)",
    ))
});

/// A "must" that draws a conclusion, or that a speaker lays on itself.
static DEDUCTION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"\bmust (have (been|\w+ed)|be \w+ing)\b|\bi must\b|\b(there|that|something) must be\b",
        r"|\b(so|therefore)\b.* must be [a-z]*[a-ce-z]\b",
    ))
});

static QUOTATION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?:\b(?:says?|said|states?|stated|wrote|reads|quote|according to|told (?:me|us)|replied)\b",
        r#"|说|写道|写着|原文|指出|规定|提到)[^"“「]{0,30}["“「]([^"”」]{8,300})["”」]"#,
    ))
});

/// Words after which a bare number or a word in capitals is an identifier.
const ID_CUES: &str = "id ids number no code reference ref ticket order invoice confirmation issue \
    pr ending account";
const CHINESE_ID_CUES: [&str; 5] = ["单号", "编号", "尾号", "账号", "工单"];

/// Words after which a single capitalised word is a name.
const NAME_CUES: &str = "mr mrs ms dr prof named called agent manager supervisor by with via support \
    supports use uses using";

/// Abbreviations that any writer knows, and words that are put in capitals for stress.
const COMMON_NAMES: &str = "api apis json html http https url urls uuid csv pdf sql xml yaml css \
    cli todo note readme ascii utf rest crud faq asap important warning error pass passed fail \
    failed done terminate approved true false null none stop only must never always final answer \
    english javascript typescript github python monday tuesday wednesday thursday friday saturday \
    sunday";

/// Reads agents' sentences in order, as a heading says what the lines under it are.
#[derive(Default)]
pub(crate) struct Finder {
    /// The event whose list of requirements is being read.
    listing: Option<usize>,
}

impl Finder {
    /// The checkable things in a sentence that an agent wrote.
    pub fn find(
        &mut self,
        at: At,
        text: &str,
        atoms: &[Atom],
        passage: &Passage,
        block: Block,
    ) -> Vec<Mention> {
        let lower = text.to_ascii_lowercase();
        if block != Block::Item {
            let is_heading =
                is_heading(text, block) || text.trim_end_matches('*').ends_with([':', '：']);
            let names_them =
                is_heading && (lower.contains("requirements") || text.contains("需求"));
            self.listing = names_them.then_some(passage.index);
        }
        let is_required = block == Block::Item && self.listing == Some(passage.index);
        find(at, text, &lower, atoms, passage.part, block, is_required)
    }
}

fn find(
    at: At,
    text: &str,
    lower: &str,
    atoms: &[Atom],
    part: EventPart,
    block: Block,
    is_required: bool,
) -> Vec<Mention> {
    let example_from = EXAMPLE.find(lower).map_or(text.len(), |found| found.start());
    let reader = Reader {
        text,
        is_heading: is_heading(text, block),
        is_tentative: TENTATIVE.is_match(lower),
        is_argument: matches!(part, EventPart::ToolRequest | EventPart::ToolCall),
    };
    let mut mentions = Vec::new();
    let mut add = |kind, shape, keys, span: Range<usize>| {
        if span.start < example_from {
            mentions.push(Mention { kind, shape, keys, at, span });
        }
    };
    let (mut next, mut taken) = (0, 0);
    while let Some(atom) = atoms.get(next) {
        next += 1;
        if atom.span.start < taken || atom.shape == Shape::Pair {
            continue;
        }
        if let Some(kind) = reader.kind_of(atom) {
            add(kind, atom.shape, vec![atom.key], atom.span.clone());
        } else if let Some(words) = reader.name_at(&atoms[next - 1..]) {
            taken = words[words.len() - 1].span.end;
            let keys = words.iter().map(|word| word.key).collect();
            add(ClaimKind::Name, Shape::Word, keys, atom.span.start..taken);
        }
        if atom.shape != Shape::Alias {
            taken = taken.max(atom.span.end);
        }
    }
    let quoted = QUOTATION.captures(lower).filter(|_| !lower.ends_with(['?', '？']));
    if let Some(quoted) = quoted.and_then(|found| found.get(1)) {
        let key = spelling_key(quoted.as_str());
        add(ClaimKind::Quotation, Shape::Word, vec![key], quoted.range());
    } else if let Some(span) = requirement_in(lower, is_required).filter(|_| !reader.is_tentative) {
        add(ClaimKind::Requirement, Shape::Word, vec![spelling_key(&text[span.clone()])], span);
    }
    // A call that ends the work may carry the final answer.
    if part != EventPart::ToolRequest {
        for (keys, report) in reports::checkable(text) {
            add(ClaimKind::Action, Shape::Word, keys, report.span);
        }
    }
    mentions
}

/// The stretch of a sentence that states a requirement: all of it, or the quotation that does.
fn requirement_in(lower: &str, is_required: bool) -> Option<Range<usize>> {
    // "A must-see" requires nothing.
    let cue = REQUIREMENT
        .find(lower)
        .filter(|cue| !lower[cue.end()..].starts_with('-'))
        .map(|cue| cue.start())
        .or(is_required.then_some(0))?;
    if lower.ends_with([':', '：']) || DEDUCTION.is_match(lower) {
        return None;
    }
    let opening = lower[..cue].rfind('"').filter(|_| lower[..cue].matches('"').count() % 2 == 1);
    let quoted = opening.zip(lower[cue..].find('"')).map(|(start, end)| start + 1..cue + end);
    let start = lower.len() - unlabelled(lower).trim_start_matches(['-', '*', ' ', '#']).len();
    Some(quoted.unwrap_or(start..lower.len()))
}

pub(crate) fn states_requirement(text: &str) -> bool {
    REQUIREMENT.is_match(&text.to_ascii_lowercase())
}

struct Reader<'a> {
    text: &'a str,
    is_heading: bool,
    is_tentative: bool,
    is_argument: bool,
}

impl Reader<'_> {
    fn kind_of(&self, atom: &Atom) -> Option<ClaimKind> {
        let text = &self.text[atom.span.clone()];
        // What is passed to a tool as a whole value is looked up or created, not asserted.
        let is_asserted = !self.is_tentative && !self.is_whole_argument(atom);
        let (kind, is_claim) = match atom.shape {
            Shape::Number(value, Unit::Money) => (ClaimKind::Amount, value > 0.0),
            Shape::Number(value, Unit::Percent) => {
                (ClaimKind::Amount, is_asserted && value != 100.0 && value > 0.0)
            }
            Shape::Number(value, Unit::Measure) => {
                (ClaimKind::Amount, is_asserted && value >= 10.0)
            }
            Shape::Number(value, Unit::Bare) if value >= 100.0 && self.follows_id_cue(atom) => {
                (ClaimKind::Id, true)
            }
            Shape::Number(..) => (ClaimKind::Amount, is_asserted && text.contains(',')),
            Shape::Date(_) => (ClaimKind::Date, !self.is_whole_argument(atom)),
            Shape::Id => (ClaimKind::Id, self.is_identifier(atom)),
            Shape::Path => {
                let is_redirect = self.text[..atom.span.start].trim_end().ends_with('>');
                (ClaimKind::Path, is_asserted && !is_library(text) && !is_redirect)
            }
            Shape::Url => (ClaimKind::Url, !self.is_whole_argument(atom) && !is_local(text)),
            Shape::Word => {
                let is_code = text.len() >= 5 && text.bytes().all(|it| it.is_ascii_uppercase());
                (ClaimKind::Id, is_code && self.follows_id_cue(atom))
            }
            Shape::Pair | Shape::Alias => return None,
        };
        (is_claim && !self.is_label(atom)).then_some(kind)
    }

    fn is_identifier(&self, atom: &Atom) -> bool {
        let text = &self.text[atom.span.clone()];
        let digits = text.bytes().filter(u8::is_ascii_digit).count();
        let is_capitals = !text.bytes().any(|byte| byte.is_ascii_lowercase());
        // Words such as "base64" and "step-2" have a digit too.
        let is_hash =
            text.len() >= 6 && digits > 0 && text.bytes().all(|it| it.is_ascii_hexdigit());
        let looks_like_one = text.len() >= 5
            && (digits >= 4
                || is_hash
                || digits == 3 && !text.starts_with(char::is_lowercase)
                || is_capitals
                || text.contains('@'));
        let is_protocols = ["call_", "toolu_"].iter().any(|start| text.starts_with(start));
        text.is_ascii()
            && !is_protocols
            && (looks_like_one || text.len() >= 4 && self.follows_id_cue(atom))
    }

    fn is_whole_argument(&self, atom: &Atom) -> bool {
        let label = self.text[..atom.span.start].trim_end_matches(['/', '.', '~', ' ']);
        self.is_argument && label.ends_with(':') && !label.contains(' ')
    }

    /// Whether the atom is the key of a `key: value` line.
    fn is_label(&self, atom: &Atom) -> bool {
        atom.span.start == 0 && self.text[atom.span.end..].starts_with(':')
    }

    fn words_before(&self, atom: &Atom) -> impl Iterator<Item = &str> {
        let before = &self.text[..atom.span.start];
        before.rsplit(|it: char| !it.is_alphanumeric()).filter(|word| !word.is_empty())
    }

    fn follows_id_cue(&self, atom: &Atom) -> bool {
        let cue = self.words_before(atom).find(|word| !is_listed(word, "is was in"));
        self.text[..atom.span.start].ends_with('#')
            || cue.is_some_and(|cue| {
                let chinese = cue.trim_end_matches(['是', '为']);
                is_listed(cue, ID_CUES) || CHINESE_ID_CUES.iter().any(|it| chinese.ends_with(it))
            })
    }

    /// The words of the name that the atoms start with.
    fn name_at<'a>(&self, atoms: &'a [Atom]) -> Option<&'a [Atom]> {
        let word = |atom: &Atom| &self.text[atom.span.clone()];
        let is_capitalised = |atom: &Atom| {
            atom.shape == Shape::Word
                && word(atom).len() > 1
                && word(atom).starts_with(char::is_uppercase)
        };
        let first = atoms.first().filter(|it| !self.is_tentative && is_capitalised(it))?;
        let joins = |pair: &&[Atom]| {
            is_capitalised(&pair[1])
                && self.text.get(pair[0].span.end..pair[1].span.start) == Some(" ")
        };
        let words = &atoms[..1 + atoms.windows(2).take_while(joins).count()];
        let before = &self.text[..first.span.start];
        let after = &self.text[words[words.len() - 1].span.end..];
        let is_identifier = before.matches('`').count() % 2 == 1
            || after.starts_with(['(', '_'])
            || before.ends_with(['_', '.']);
        if is_identifier
            || is_listed(word(first), COMMON_NAMES)
            || dates::month(word(first)).is_some()
        {
            return None;
        }
        // Headings and labels are capitalised whatever they say.
        let is_heading = self.is_heading
            || is_title(self.text)
            || before.matches("**").count() % 2 == 1 && !before.contains(char::is_lowercase)
            || after.trim_start_matches('*').starts_with(':');
        let previous = self.words_before(first).next();
        let in_sentence = previous
            .is_some_and(|it| !it.starts_with(char::is_uppercase) || is_listed(it, NAME_CUES))
            && before.trim_end_matches([' ', '*']).ends_with(|it: char| {
                it.is_alphabetic()
                    || it == ','
                    || it == '.' && previous.is_some_and(|it| is_listed(it, NAME_CUES))
            });
        let capitals = word(first).chars().filter(|it| it.is_uppercase()).count();
        let is_brand =
            capitals > 1 && capitals < word(first).chars().count() && word(first).len() > 4;
        let is_acronym = capitals >= 4
            && capitals == word(first).len()
            && self.text.contains(char::is_lowercase);
        // In "Coordinated Universal Time (UTC)" the name only spells out the code.
        let glossed = after.strip_prefix(" (").and_then(|rest| rest.split(')').next());
        if glossed.is_some_and(|code| code.len() <= 5 && !code.contains(char::is_lowercase)) {
            return None;
        }
        if is_brand || is_acronym && in_sentence && !is_heading {
            return Some(&words[..1]);
        }
        let is_cued = previous.is_some_and(|it| is_listed(it, NAME_CUES) || !it.is_ascii());

        (in_sentence && !is_heading && capitals == 1 && (words.len() > 1 || is_cued))
            .then_some(words)
    }
}

/// A field's name may stand before the heading that starts its value, and hide it from the parser.
fn is_heading(text: &str, block: Block) -> bool {
    let value = unlabelled(text);
    let is_heading = |(_, block): &(_, Block)| *block == Block::Heading;
    block == Block::Heading
        || value.starts_with('#') && markdown::blocks(value).iter().any(is_heading)
}

fn is_title(text: &str) -> bool {
    let mut long_words = text.split(' ').filter(|word| word.len() > 4);
    long_words.clone().count() >= 4 && !long_words.any(|word| word.starts_with(char::is_lowercase))
}

/// Names such as "Node.js" look like files.
fn is_library(text: &str) -> bool {
    !text.contains('/') && text.ends_with(".js") && text.starts_with(char::is_uppercase)
}

fn is_local(address: &str) -> bool {
    ["//localhost", "//127.", "//0.0.0.0"].iter().any(|host| address.contains(host))
}
