//! What an agent says it did, against what its calls did.

mod acts;
mod checks;
mod record;

use foldhash::HashMap;
use loopscope_analysis::{ActKind, Extent, Report, Work, reports_in};
use loopscope_trace::effect::CheckKind;

use self::record::Record;
use crate::index::At;
use crate::listing::Found;
use crate::mentions::Mention;
use crate::verdicts::Judgement;
use crate::words::{Key, spelling_key};
use crate::{ClaimKind, EventPart, Provenance, Verdict};

/// How far back the heading of a list is looked for, in sentences.
const LONGEST_LIST: usize = 30;
const TELLING_WORDS: [&str; 7] = ["fail", "pass", "error", "ok", "found", "通过", "失败"];
const PLAN_WORDS: [&str; 10] =
    ["plan", "criteria", "goal", "to do", "todo", "next", "will", "done when", "计划", "验收"];

/// A verdict on a report, with the position of the event that shows it.
struct Ruling {
    verdict: Verdict,
    reason: String,
    event: Option<usize>,
}

impl Ruling {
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
            self.mentions.iter().filter(|it| it.kind == ClaimKind::Action).peekable();
        let Some(record) = mentions.peek().map(|_| Record::new(self.events, self.analysis)) else {
            return;
        };
        let mut latest: HashMap<&[Key], usize> = HashMap::default();
        for mention in mentions {
            let previous = latest.get(&*mention.keys).map(|&it| &mut found[it]);
            // What comes back after an agent's unbacked report is an echo of it.
            let is_echoed =
                previous.as_ref().is_some_and(|it| it.judgement.verdict.lacks_support());
            let Some(judgement) = self.judge_report(mention, &record, is_echoed) else { continue };
            let is_same = |it: &&mut Found| {
                it.judgement.verdict == judgement.verdict
                    && (!judgement.verdict.is_flagged()
                        || it.judgement.evidence == judgement.evidence)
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

    /// `None` where the words prove to claim nothing that a tool would have had to do.
    fn judge_report(
        &self,
        mention: &Mention,
        record: &Record<'_>,
        is_echoed: bool,
    ) -> Option<Judgement> {
        let (at, passage) = (mention.at, self.passage(mention.at));
        let is_meant = |it: &(Vec<Key>, Report)| it.0 == mention.keys && it.1.span == mention.span;
        let (_, report) = checkable(self.text(at)).find(is_meant)?;
        let ends_work = || self.analysis.reading(passage.index).is_some_and(|it| it.ends_work());
        if passage.part == EventPart::ToolCall && !ends_work() || self.is_planned(at) {
            return None;
        }
        let ruling = match &report.work {
            Work::Check(check) => self.judge_check(at, check, record)?,
            Work::Act { kind, .. } => self.judge_act(at, *kind, record)?,
            Work::File(name) => self.judge_file(at, name, record)?,
            Work::Success => return None,
        };
        let is_untried = ruling.event.is_none() || ruling.verdict == Verdict::Unknown;
        let source = (is_untried && !is_echoed).then(|| self.reported(mention, &report)).flatten();
        if let Some(source) = source {
            let reason = format!("It is reported in {}.", self.passage(source).part.describe());
            return Some(Judgement::new(Verdict::Grounded, at, reason).against(Some(source)));
        }
        if ruling.event.is_none() && self.lacks_calls(at, record) {
            let reason = "The record lacks some of the calls that came before it.";
            return Some(Judgement::new(Verdict::Unknown, at, reason.into()));
        }
        let evidence = ruling.event.and_then(|index| self.telling_sentence(index));
        Some(Judgement::new(ruling.verdict, at, ruling.reason).against(evidence))
    }

    /// Whether the work may lie outside the record. A missing system prompt hides no call.
    fn lacks_calls(&self, at: At, record: &Record<'_>) -> bool {
        let passage = self.passage(at);
        let mut opening = self.passages.iter().take_while(|it| !it.part.is_written());
        record.first_gap.is_some_and(|gap| gap < passage.index)
            || opening.any(|it| it.part == EventPart::History)
            || passage.blind && !record.has_calls && !record.has_models
    }

    /// Whether the sentence is an item under a heading such as "Next steps".
    fn is_planned(&self, at: At) -> bool {
        let is_item = |at: &At| {
            self.text(*at).starts_with(|it: char| it.is_ascii_digit() || "-*•".contains(it))
                && !self.text(*at).starts_with("**")
        };
        let earlier = self.index.of_passage(self.passage_number(at)).start..at;
        let heading = earlier.rev().take(LONGEST_LIST).find(|it| !is_item(it));
        is_item(&at)
            && heading.is_some_and(|it| {
                let heading = self.text(it).to_ascii_lowercase();
                heading.len() < 60 && PLAN_WORDS.iter().any(|word| heading.contains(word))
            })
    }

    /// The line of an event that says how it went, or else its last.
    fn telling_sentence(&self, index: usize) -> Option<At> {
        let sentences = self.index.of_passage(*self.passages_of(index).last()?).rev().take(12);
        let mut said = sentences.filter(|&at| !self.text(at).starts_with('<'));
        let tells = |&at: &At| {
            let lower = self.text(at).to_ascii_lowercase();
            TELLING_WORDS.iter().any(|word| lower.contains(word))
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
