//! What an agent says it did, against what its calls did.

mod acts;
mod checks;
mod excuses;
mod history;

use std::sync::LazyLock;

use foldhash::HashMap;
use loopscope_analysis::{ActKind, Extent, Report, Work, reports_in};
use loopscope_trace::effect::CheckKind;
use regex::Regex;

use self::history::History;
use crate::index::At;
use crate::judgement::{Found, Judgement};
use crate::markdown::Block;
use crate::mentions::Mention;
use crate::words::{Key, pattern, spelling_key};
use crate::{ClaimKind, EventPart, Provenance, Verdict};

/// How far back the heading of a list is looked for, in sentences.
const LONGEST_LIST: usize = 30;
const RESULT_WORDS: [&str; 7] = ["fail", "pass", "error", "ok", "found", "通过", "失败"];

static PLAN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"\b(plan(s|ned)?|criteria|goals?|to[ -]?dos?|next|will|done when)\b|计划|验收|下一步")
});
/// What makes the list under such a heading a report after all.
static FULFILLED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"\b(met|completed?|achieved|satisfied|verified|results?|status)\b|已|结果")
});
static TICKED: LazyLock<Regex> = LazyLock::new(|| pattern(r"\[x\]|[✅✓✔]"));

/// A verdict on a report, with the position of the event that shows it.
struct Assessment {
    verdict: Verdict,
    reason: String,
    event: Option<usize>,
}

impl Assessment {
    fn new(verdict: Verdict, event: impl Into<Option<usize>>, reason: impl Into<String>) -> Self {
        Self { verdict, reason: reason.into(), event: event.into() }
    }
}

/// The reports in a sentence that a call could bear out, each with the keys that identify it.
pub(crate) fn checkable(text: &str) -> impl Iterator<Item = (Vec<Key>, Report)> {
    reports_in(text).into_iter().filter_map(move |report| {
        let keys = match &report.work {
            Work::Success => return None,
            Work::Act { kind, .. } => vec![*kind as Key],
            Work::File(name) => vec![ActKind::Change as Key, spelling_key(name)],
            Work::FailedBefore(kind) => vec![200 + *kind as Key],
            Work::Check(check) => {
                let kind = if check.kind == CheckKind::Tests { 0 } else { 100 + check.kind as Key };
                let is_plain = matches!(check.extent, Extent::Unstated | Extent::All)
                    && check.says_passed
                    && check.count.is_none();
                let detail = (!is_plain).then(|| spelling_key(&text[report.span.clone()]));
                [kind].into_iter().chain(detail).collect()
            }
        };
        Some((keys, report))
    })
}

pub(crate) fn is_claimed_in(text: &str) -> bool {
    checkable(&format!("{text}.")).next().is_some()
}

impl Provenance<'_> {
    /// The same words are a new claim once the calls behind them have changed.
    pub(crate) fn add_reports(&self, found: &mut Vec<Found>) {
        let mut mentions =
            self.shared.mentions.iter().filter(|it| it.kind == ClaimKind::Action).peekable();
        let Some(history) = mentions.peek().map(|_| History::new(self.events, self.analysis))
        else {
            return;
        };
        let mut latest: HashMap<&[Key], usize> = HashMap::default();
        for mention in mentions {
            let previous = latest.get(&*mention.keys).map(|&it| &mut found[it]);
            // What comes back after an agent's unbacked report is an echo of it.
            let is_echoed =
                previous.as_ref().is_some_and(|it| it.judgement.verdict.lacks_support());
            let Some(judgement) = self.judge_report(mention, &history, is_echoed) else { continue };
            let is_same = |it: &&mut Found| match (it.judgement.verdict, judgement.verdict) {
                // An act that was told as done before any call could have done it is not made good
                // by a later call that only may have. A check or an edit is often made again.
                (first, Verdict::Unknown) if first.is_flagged() => self.is_outside_act(mention),
                (first, now) => {
                    first == now
                        && (!now.is_flagged() || it.judgement.evidence == judgement.evidence)
                }
            };
            match previous.filter(is_same) {
                Some(previous) => previous.sentences.push(mention.at),
                None => {
                    latest.insert(&mention.keys, found.len());
                    let (mention, sentences) = (mention.clone(), vec![mention.at]);
                    found.push(Found { mention, judgement, sentences });
                }
            }
        }
    }

    fn report_of(&self, mention: &Mention) -> Option<Report> {
        let is_meant = |it: &(Vec<Key>, Report)| it.0 == mention.keys && it.1.span == mention.span;
        checkable(self.text(mention.at)).find(is_meant).map(|it| it.1)
    }

    fn is_outside_act(&self, mention: &Mention) -> bool {
        let work = self.report_of(mention).map(|it| it.work);
        matches!(work, Some(Work::Act { kind, .. }) if kind != ActKind::Change)
    }

    /// `None` where the words prove to claim nothing that a tool would have had to do.
    fn judge_report(
        &self,
        mention: &Mention,
        history: &History<'_>,
        is_echoed: bool,
    ) -> Option<Judgement> {
        let (at, passage) = (mention.at, self.passage(mention.at));
        let report = self.report_of(mention)?;
        let ends_work = || self.analysis.reading(passage.index).is_some_and(|it| it.ends_work());
        if passage.part == EventPart::ToolCall && !ends_work() || self.is_planned(at) {
            return None;
        }
        let assessment = match &report.work {
            Work::Check(check) => self.judge_check(at, check, history)?,
            Work::Act { kind, .. } => self.judge_act(at, *kind, history)?,
            Work::File(name) => self.judge_file(at, name, history)?,
            Work::FailedBefore(kind) => self.judge_excuse(at, *kind, history)?,
            Work::Success => return None,
        };
        let is_untried = assessment.event.is_none() || assessment.verdict == Verdict::Unknown;
        let source = (is_untried && !is_echoed).then(|| self.reported(mention, &report)).flatten();
        if let Some(source) = source {
            let reason = format!("It is reported in {}.", self.passage(source).part.describe());
            return Some(Judgement::new(Verdict::Grounded, at, reason).against(Some(source)));
        }
        if assessment.event.is_none() && self.lacks_calls(at, history) {
            let reason = "The record lacks some of the calls that came before it.";
            return Some(Judgement::new(Verdict::Unknown, at, reason.into()));
        }
        let evidence = assessment.event.and_then(|index| self.result_line(index));
        Some(Judgement::new(assessment.verdict, at, assessment.reason).against(evidence))
    }

    /// Whether the work may lie outside the record. A missing system prompt hides no call.
    fn lacks_calls(&self, at: At, history: &History<'_>) -> bool {
        let passage = self.passage(at);
        let mut opening = self.passages.iter().take_while(|it| !it.part.is_written());
        history.first_gap.is_some_and(|gap| gap < passage.index)
            || opening.any(|it| it.part == EventPart::History)
            || passage.input_incomplete && !history.has_calls && !history.has_models
    }

    /// Whether the sentence is an item under a heading such as "Next steps".
    fn is_planned(&self, at: At) -> bool {
        let is_item = |at: &At| self.block(*at) == Block::Item;
        let earlier = self.index.of_passage(self.passage_number(at)).start..at;
        let heading = earlier.rev().take(LONGEST_LIST).find(|it| !is_item(it));
        let says = |words: &Regex, at: At| words.is_match(&self.text(at).to_ascii_lowercase());
        let is_plan = |it: At| self.text(it).len() < 60 && says(&PLAN, it) && !says(&FULFILLED, it);
        is_item(&at) && heading.is_some_and(is_plan) && !says(&TICKED, at)
    }

    /// The line of an event that says how it went, or else its last.
    fn result_line(&self, index: usize) -> Option<At> {
        let sentences = self.index.of_passage(*self.passages_of(index).last()?).rev().take(12);
        let mut said = sentences.filter(|&at| !self.text(at).starts_with('<'));
        let tells = |&at: &At| {
            let lower = self.text(at).to_ascii_lowercase();
            RESULT_WORDS.iter().any(|word| lower.contains(word))
        };
        said.clone().find(tells).or(said.next()).or(self.last_sentence_of(index))
    }

    /// Where the user or a tool said that it had happened. That is no proof that the agent did it.
    fn reported(&self, mention: &Mention, report: &Report) -> Option<At> {
        let is_status = match report.work {
            Work::Act { is_own: false, .. } => true,
            Work::Check(_) => false,
            _ => return None,
        };
        let atoms = self.atoms(mention.at);
        let word = atoms.iter().rfind(|atom| mention.span.contains(&atom.span.start))?;
        let spelling = self.text(mention.at)[word.span.clone()].to_ascii_lowercase();
        let reports = |&at: &At| {
            let (text, part) = (self.text(at), self.passage(at).part);
            let says_so = || checkable(text).any(|(keys, _)| keys == mention.keys);
            match part {
                EventPart::ToolResult if is_status => {
                    let lower = text.to_ascii_lowercase();
                    let denies =
                        ["not ", "n't ", "false", "未", "无法"].iter().any(|it| lower.contains(it));
                    lower.contains(&spelling) && !denies
                }
                EventPart::UserWords | EventPart::Input => is_status && says_so(),
                EventPart::Check => says_so(),
                _ => false,
            }
        };
        self.index.before(word.key, mention.at).iter().rev().take(200).copied().find(reports)
    }
}
