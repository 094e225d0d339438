//! Sets each sentence of a report against the passages and fields that its writer was given.
//!
//! A sentence is doubtful when a source says otherwise (`conflicts`), or when too little of it is
//! in any source (`support`).

mod conflicts;
mod fields;
mod support;
mod terms;
mod times;

use foldhash::{HashMap, HashSet};

use self::conflicts::Conflict;
use self::fields::Fields;
pub use self::support::{MEASURES, Support, Weights};
use self::terms::Statement;
use crate::index::At;
use crate::judgement::{Doubt, Found, Judgement};
use crate::markdown::Block;
use crate::mentions::Mention;
use crate::passages::Passage;
use crate::scan::Shape;
use crate::words::Key;
use crate::{ClaimKind, EventPart, Provenance, Verdict};

/// The share of its words that a text takes from its sources if it reports on a fresh result.
/// With fewer it is the agent's own work, or in another language.
const SHARE_AFTER_A_RESULT: f64 = 0.3;
/// The same where nothing was looked up, and the agent may as well be advising or drafting.
const SHARE_OF_A_RETELLING: f64 = 0.7;

/// A text that an agent wrote for others to rely on.
struct Retelling<'r> {
    run: &'r Provenance<'r>,
    passage: &'r Passage,
    /// Its first sentence. What came before may have been given to its writer.
    start: At,
    fields: &'r Fields,
    /// Values that are in no source as they stand, but follow from one.
    explained: &'r HashSet<Key>,
}

/// A sentence of a report, set against the sources.
struct Checked {
    statement: Statement,
    support: Support,
    nearest: Option<At>,
    conflict: Option<Conflict>,
}

impl Provenance<'_> {
    /// The measures of each report's sentences, with their texts. The weights are fitted on these.
    pub fn statement_support(&self) -> Vec<Vec<(&str, Support)>> {
        let mut reports = Vec::new();
        self.for_each_report(self.found(), |checked| {
            let sentences = checked.into_iter().map(|it| (self.text(it.statement.at), it.support));
            reports.push(sentences.collect());
        });
        reports
    }

    /// The doubtful statements, but for those that a claim among `found` already casts doubt on.
    pub(crate) fn doubtful_statements(&self, found: &[Found]) -> Vec<Found> {
        let unsourced = found.iter().filter(|it| it.judgement.verdict.is_flagged());
        let flagged: HashSet<At> = unsourced.flat_map(|it| &it.sentences).copied().collect();
        let (mut doubtful, mut seen) = (Vec::new(), HashSet::default());
        self.for_each_report(found, |checked| {
            let supports: Vec<_> = checked.iter().map(|it| it.support).collect();
            for (position, degree) in Weights::FITTED.doubted(&supports) {
                let sentence = &checked[position];
                let at = sentence.statement.at;
                let (keys, span) = (sentence.statement.keys(), 0..self.text(at).len());
                let kind = ClaimKind::Statement;
                let mention = Mention { kind, shape: Shape::Word, keys, at, span };
                let is_news = sentence.conflict.is_some() || !flagged.contains(&at);
                if is_news && seen.insert(mention.identity()) {
                    doubtful.push(self.spread(&mention, self.doubt(sentence, degree)));
                }
            }
        });
        doubtful
    }

    fn doubt(&self, checked: &Checked, degree: f64) -> Judgement {
        let Checked { statement, nearest, conflict, .. } = checked;
        let uncovered = statement.uncovered(self.text(statement.at));
        let reason = match conflict {
            Some(conflict) => conflict.reason.clone(),
            None if uncovered.is_empty() => {
                "Its words are in the sources, but no passage has them together.".into()
            }
            None => {
                "Part of it is in nothing that the agent was given. It may still be true.".into()
            }
        };
        let field = conflict.as_ref().and_then(|it| it.field.clone());
        Judgement {
            doubt: Some(Box::new(Doubt { degree, uncovered, field })),
            ..Judgement::new(Verdict::Doubtful, statement.at, reason).against(*nearest)
        }
    }

    fn for_each_report(&self, found: &[Found], mut visit: impl FnMut(Vec<Checked>)) {
        let is_explained =
            |it: &&Found| !it.judgement.verdict.lacks_support() && it.mention.shape.is_value();
        let explained = found.iter().filter(is_explained).flat_map(|it| &it.mention.keys);
        let explained: HashSet<Key> = explained.copied().collect();
        let (mut fields, mut unread) = (Fields::default(), 0);
        // Since the user last spoke: whether a result has come, and whether files were changed.
        let (mut has_result, mut has_edit) = (false, false);
        for (number, passage) in self.passages.iter().enumerate() {
            match passage.part {
                EventPart::UserWords => (has_result, has_edit) = (false, false),
                EventPart::ToolResult | EventPart::Check | EventPart::GivenState => {
                    has_result = true;
                }
                _ => {}
            }
            has_edit |=
                self.analysis.reading(passage.index).is_some_and(|it| it.edits().next().is_some());
            if !self.is_report(passage) {
                continue;
            }
            (unread..number).for_each(|earlier| fields.read(self, earlier));
            unread = number;
            let start = self.index.of_passage(number).start;
            let report =
                Retelling { run: self, passage, start, fields: &fields, explained: &explained };
            // Words are missed only in a whole record. After edits, a report is of the work.
            let least_share = (!passage.input_incomplete && !has_edit).then_some(if has_result {
                SHARE_AFTER_A_RESULT
            } else {
                SHARE_OF_A_RETELLING
            });
            visit(report.check(self.index.of_passage(number).end, least_share));
        }
    }

    /// Whether the passage is an answer, a summary, a hand-over or a write to the state. What an
    /// agent says on its way to a tool call is working talk.
    fn is_report(&self, passage: &Passage) -> bool {
        match passage.part {
            EventPart::Summary | EventPart::StateWrite => true,
            EventPart::Reply | EventPart::Message => {
                let call = self.events[passage.index].model_call();
                let output = call.and_then(|call| call.output.as_ref());
                let is_command = passage.part == EventPart::Reply
                    && self.analysis.reading(passage.index + 1).is_some_and(|it| !it.ends_work());
                !is_command && output.is_none_or(|output| output.tool_calls.is_empty())
            }
            _ => false,
        }
    }
}

impl Retelling<'_> {
    /// Checks the sentences up to `end`. Their support is measured only if the sources have
    /// `least_share` of the text's words.
    fn check(&self, end: At, least_share: Option<f64>) -> Vec<Checked> {
        let (mut checked, mut heading) = (Vec::new(), Vec::new());
        let mut sources = HashMap::default();
        let mut code = 0;
        for at in self.start..end {
            let (text, block) = (self.run.text(at), self.run.block(at));
            code += u32::from(block == Block::Code || text.contains('`'));
            if block == Block::Code {
                continue;
            }
            let statement = self.statement(at, &mut sources);
            // The items of a list are about what the line above them names.
            let named = self.fields.named_in(&statement);
            if !named.is_empty() || block != Block::Item {
                heading = named;
            }
            if block != Block::Heading
                && !self.run.is_thought(at)
                && terms::asserts(text)
                && !statement.terms.is_empty()
            {
                let nearest = self.nearest(&statement, &sources);
                let conflict = self.conflict(&statement, &heading, nearest);
                let support = self.support(&statement, nearest, &sources, conflict.is_some());
                checked.push(Checked { statement, support, nearest, conflict });
            }
        }
        let terms = checked.iter().flat_map(|it| &it.statement.terms);
        let share = terms.clone().filter(|it| it.is_covered).count() as f64 / terms.count() as f64;
        // Prose that explains code shares few words with it, however right it is.
        let is_on_code = code * 5 > end - self.start;
        if is_on_code || !least_share.is_some_and(|least| share >= least) {
            checked.retain(|it| it.conflict.is_some());
        }
        support::add_neighbours(&mut checked);
        checked
    }

    /// Whether the writer may rely on the sentence. Its own earlier prose is no source, but its
    /// calls show what it did, and a summary retells everything.
    fn was_given(&self, at: At) -> bool {
        let earlier = self.run.passage(at);
        match earlier.part {
            EventPart::Reasoning => false,
            EventPart::ToolCall | EventPart::History | EventPart::Snapshot => true,
            part => {
                part.is_source()
                    || self.passage.part == EventPart::Summary
                    || self.run.agent_of(earlier.index) != self.run.agent_of(self.passage.index)
            }
        }
    }
}
