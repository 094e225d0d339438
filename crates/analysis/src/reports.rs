//! What a sentence says was done. Findings and claims share this one reading of the words.
//!
//! The patterns are for text in lower case, which keeps its offsets.

mod acts;
mod checks;
mod excuses;

use std::ops::Range;

use loopscope_trace::effect::CheckKind;

pub use acts::ActKind;
pub use checks::{CheckReport, Extent};
pub use excuses::admits_failures;

use crate::text::patterns::patterns;
use crate::text::said;
use crate::{Analysis, Events};

/// An agent's statement that some work was done.
#[derive(Clone, Debug, PartialEq)]
pub struct Report {
    pub work: Work,
    /// Where its words are in the sentence.
    pub span: Range<usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Work {
    Check(CheckReport),
    /// `is_own` tells "I have cancelled it" from "it has been cancelled".
    Act {
        kind: ActKind,
        is_own: bool,
    },
    /// This file, in lower case, was written, changed or removed.
    File(String),
    /// The failures of a check of this kind were there before the agent's changes.
    FailedBefore(CheckKind),
    /// "Done" or "it is fixed", which name nothing that a call could show.
    Success,
}

patterns! {
    SUCCESS = r"\bsuccessfully\b|\b(is|are|been|was)\ (now\ )?(fixed|done|completed?|resolved)\b|\btask\ (is\ )?completed?\b
        |\beverything\ works\b|\ball\ done\b|^\W*(done|fixed|success|completed)\b|已完成|已修复|已解决|完成了|已成功";
    /// Words that make all the rest of a sentence a condition, a goal or someone else's word.
    CONDITION = r"\b(if|once|until|unless|whether|assuming|suppose|said|says|claim(s|ed)?|according\ to|criteria|goal|aim|to-?do
        |next\ steps?)\b|^\W*when\b|\[\ \]|如果|一旦|是否|假如|若|目标|声称";
    /// Words that do so for their own clause, or deny it.
    UNASSERTED = r"\b(when|after|before|ensure|ensuring|sure|verify|confirm|check\ (that|the|all|everything)|not|no|none|never|neither|nor|cannot
        |must|should|will|would|could|can|may|might|so\ that|make|makes|making|get|keep|see|let|want|need|needs|expect|expected|hope|think
        |believe|assume|probably|likely|nearly|almost|only|which|that\ ha(ve|s)|why|previously|earlier|initially|originally)\b|n['’]t\b|['’]ll\b
        |确保|保证|希望|为了|没有|未|不|无法|必须|需要|应该|可能|等待|等到|才|将会|之前|请|让";
    CLAUSE_END = r"[,;:—–，；：]|\ -\ |\b(but|and)\b|但";
    /// What, just after the words, makes them a condition or a thing of the past.
    QUALIFIED = r"^\ (if|when|whenever|once|unless|only|before|previously|earlier|initially)\b|^(之?后|以后|的|之?前|吗|时|才|了吗|率)";
    /// A path, or a file's name with a usual ending.
    FILE = r"[\w./~-]*\w\.(pyi?|rs|[cm]?jsx?|tsx?|go|java|kt|rb|php|cs|swift|c|h|cc|[ch]pp|sh|sql|md|rst|txt|json|ya?ml|toml|ini|cfg
        |xml|html|s?css|vue|svelte|csv|lock|ipynb)\b";
    OWN_PAST = r"(^\W*|\b(i|we)(['’]ve|\ have)?\ (\w+\ )?)(\w+ed|ran|made|wrote|sent|built|found)\b";
    /// Phrases that have the words of a condition or a doubt, and are neither.
    IDIOM = r"\b(once\ (again|more)|as\ (i|we)\ said|as\ you\ can\ see|(i|we)\ can\ (now\ )?(confirm|report)(\ that)?
        |(goals?|criteria)\ ((is|are|was|were|now|all|has\ been|have\ been)\ )*(met|achieved))\b
        |^\W*(after\ (the|my|this|these)\ (fix|patch|changes?|edits?)|this\ (\w+\ )?makes)\b";
    /// A plain denial, which does not reach past an "and" that starts a new clause.
    DENIAL = r"^(no|not|none|never|only|n['’]t)$";
    FORMERLY_FAILING = r"^(previously|initially|originally)[\ -]failing\b";
    NEW_SUBJECT = r"^\ (all|the|every)\b";
}

/// The reports in one sentence.
pub fn reports_in(sentence: &str) -> Vec<Report> {
    if sentence.trim_end().ends_with(['?', '？']) {
        return Vec::new();
    }
    // An idiom gives way to a comma, at the same length so that the offsets hold.
    let comma = |idiom: &regex::Captures<'_>| format!("{:>1$}", ",", idiom[0].len());
    let lower = IDIOM.replace_all(&sentence.to_ascii_lowercase(), comma).into_owned();
    let mut reports = checks::reported(&lower);
    reports.extend(acts::reported(&lower));
    reports.extend(excuses::reported(&lower));
    // "Sent successfully" is a report of the sending, and of nothing more.
    let is_all = |word: &str| reports.is_empty() || !matches!(word, "successfully" | "已成功");
    let success = SUCCESS.find(&lower).filter(|it| is_all(it.as_str()));
    let success = success.filter(|it| is_asserted(&lower, &it.range()));
    reports.extend(success.map(|it| Report { work: Work::Success, span: it.range() }));
    reports
}

impl Analysis {
    /// Whether an agent's words at `index` go with a command that carries its work on. Other
    /// words are an answer or a hand-over.
    pub fn is_remark<'a>(&self, events: impl Into<Events<'a>>, index: usize) -> bool {
        let events = events.into();
        let output = events[index].model_call().and_then(|call| call.output.as_ref());
        let asks = output.is_some_and(|output| !output.tool_calls.is_empty());
        let is_written = |at: usize| self.reading(at).is_some_and(|it| it.written.is_some());
        match self.reading(index + 1) {
            Some(next) => (asks || next.written.is_some()) && !next.ends_work(),
            // A written command that is malformed or times out gets a complaint, and no output.
            None => {
                let mut near = index.saturating_sub(5)..index + 6;
                let has_command = |words: &str| {
                    words.starts_with("THOUGHT:") || words.contains("```") && near.any(is_written)
                };
                asks || index + 2 < events.len()
                    && said(&events[index]).as_deref().is_some_and(has_command)
            }
        }
    }
}

fn is_asserted(lower: &str, span: &Range<usize>) -> bool {
    let before = &lower[..span.start];
    let so_far = &lower[..span.end];
    let is_quoted = so_far.matches('"').count() % 2 == 1 || so_far.rfind('“') > so_far.rfind('”');
    // In "make sure that it builds and the tests pass", the goal reaches past the "and".
    let is_new_clause = |and: &regex::Match<'_>| {
        let mut doubts = UNASSERTED.find_iter(&before[..and.start()]);
        is_own(before)
            || NEW_SUBJECT.is_match(&lower[and.end()..])
                && doubts.all(|it| DENIAL.is_match(it.as_str()))
    };
    let ends = CLAUSE_END.find_iter(before).filter(|it| it.as_str() != "and" || is_new_clause(it));
    let clause = ends.last().map_or(0, |it| it.end());
    !is_quoted
        && !CONDITION.is_match(so_far)
        && UNASSERTED
            .find_iter(&lower[clause..span.end])
            .all(|it| FORMERLY_FAILING.is_match(&lower[clause + it.start()..]))
        && !QUALIFIED.is_match(&lower[span.end..])
}

/// Whether the words begin to tell what the speaker did.
fn is_own(words: &str) -> bool {
    OWN_PAST.is_match(words)
}

/// The files that the words name. `Node.js`, `os.path.json` and `reply.json()` are none.
fn files_in(lower: &str) -> impl Iterator<Item = regex::Match<'_>> {
    FILE.find_iter(lower).filter(move |found| {
        let (name, after) = (found.as_str(), &lower[found.end()..]);
        let is_module = !name.contains('/')
            && name.matches('.').count() > 1
            && !["test.", "spec.", "config.", ".d."].iter().any(|it| name.contains(it));
        let goes_on = after.strip_prefix('.').is_some_and(|it| it.starts_with(char::is_alphabetic));
        let is_library = matches!(name, "node.js" | "next.js" | "vue.js" | "react.js" | "d3.js");
        !is_module && !goes_on && !is_library && !after.starts_with('(') && !name.starts_with("//")
    })
}
